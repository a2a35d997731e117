# The daemon's counts of known loops, under the kernel's own Arm PMU driver.
# shellcheck shell=bash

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

hwtallyd --interval 100ms &
wait_until test -S /run/hwtally/api.sock
check selftest
