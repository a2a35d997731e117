# The aarch64 guest: perf and the daemon count known loops with the kernel's real PMU driver.
# shellcheck shell=bash

known_loop() {
	local count
	[ -d /sys/bus/event_source/devices/armv8_pmuv3 ] || [ -d /sys/bus/event_source/devices/armv8_pmuv3_0 ]
	perf stat -x, -e instructions -o counts.csv known-loop 500000000
	IFS=, read -r count _ < <(grep instructions counts.csv)
	echo "$count" >/out/instructions
	assert_near "$count" 500000000 1
}

# assert_counted REPORT METRIC PERCENT
assert_counted() {
	local verdict measured low high
	read -r verdict measured low high < <(jq -r --arg metric "$2" \
		'.checks[] | select(.metric == $metric) | "\(.verdict) \(.measured) \(.low) \(.high)"' "$1")
	assert_equal "$verdict" passed "the verdict on $2"
	assert_near "$measured" "$low" "$3" "$2"
	assert_near "$measured" "$high" "$3" "$2"
}

selftest() {
	hwtally selftest --url unix:/run/hwtally/api.sock --duration 200ms --format json >/out/selftest.json
	assert_counted /out/selftest.json cpu.instructions 1
	assert_counted /out/selftest.json cpu.cycles 10
	assert_counted /out/selftest.json cpu.page_faults 3
	assert_counted /out/selftest.json cpu.context_switches 3
}

check known_loop
hwtallyd --interval 100ms &
wait_until test -S /run/hwtally/api.sock
check selftest
