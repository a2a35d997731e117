# The rig's own promises. Some checks here must fail: rig.bats looks at that.
# shellcheck shell=bash

folders() {
	[ -r "$HWTALLY_SRC/tests/rig/run" ]
	assert_fails touch "$HWTALLY_SRC/written-by-the-guest"
	assert_fails touch /usr/written-by-the-guest
	assert_equal "$(jq -n 6*7 | awk '{ print $1 }')" 42
	echo "$1 $GREETING" >/out/note
}

stops_early() {
	false
	true
}

check folders folders "$1"
check module assert_equal "$(</sys/module/loop/parameters/max_loop)" 3
check device grep -q 1b360005 /proc/bus/pci/devices
check near assert_near 1.01e9 '2e9 / 2' 2
check stops_early
check far assert_near 1.03e9 1e9 2
check null assert_between null -1 1
check empty assert_between '' -1 1

# compare PATTERN READING...: against Zen 3's table, in which socket 0 draws 180 W and has no DRAM domain.
compare() {
	printf '%s\n' "${@:2}" | RIG_MACHINE=zen3 assert_expected "$1" socket0 2
}

tables() {
	compare 'power.*' 'power.package socket0 183' 'power.dram socket0 unsupported'
	assert_fails compare 'power.*' 'power.package socket0 184' 'power.dram socket0 unsupported'
	assert_fails compare 'power.*' 'power.package socket0 denied' 'power.dram socket0 unsupported'
	assert_fails compare 'power.*' 'power.package socket0 180' 'power.dram socket0 0'
	assert_fails compare 'power.*' 'power.package socket0 180'
	assert_fails compare misspelt 'power.package socket0 180'
}
check tables
