# The aarch64 guest: the kernel's real PMU driver counts a known loop, and the cross-build runs.
# shellcheck shell=bash

known_loop() {
	local count
	[ -d /sys/bus/event_source/devices/armv8_pmuv3 ] || [ -d /sys/bus/event_source/devices/armv8_pmuv3_0 ]
	perf stat -x, -e instructions -o counts.csv known-loop 500000000
	IFS=, read -r count _ < <(grep instructions counts.csv)
	echo "$count" >/out/instructions
	assert_near "$count" 500000000 1
}

programs() {
	assert_contains "$(hwtally --version)" hwtally
}

check known_loop
check programs
