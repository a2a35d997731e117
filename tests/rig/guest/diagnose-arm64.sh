# The daemon's counts of known loops, under the kernel's own Arm PMU driver.
# shellcheck shell=bash

# assert_counted REPORT METRIC PERCENT
assert_counted() {
	local verdict measured expected
	read -r verdict measured expected < <(jq -r --arg metric "$2" \
		'.checks[] | select(.metric == $metric) | "\(.verdict) \(.measured) \(.low)"' "$1")
	assert_equal "$verdict" passed "the verdict on $2"
	assert_near "$measured" "$expected" "$3" "$2"
}

selftest() {
	hwtally selftest --url unix:/run/hwtally/api.sock --duration 200ms --format json >/out/selftest.json
	assert_counted /out/selftest.json cpu.instructions 1
	assert_counted /out/selftest.json cpu.cycles 5
	assert_counted /out/selftest.json cpu.page_faults 1
	assert_counted /out/selftest.json cpu.context_switches 1
}

hwtallyd --interval 100ms &
wait_until test -S /run/hwtally/api.sock
check selftest
