# Intel's unmodified tools judge the simulated i915, and a probe sees that it refuses what i915 does.
# shellcheck shell=bash
# shellcheck source=tests/rig/guest/gpu-lib.sh
source "$HWTALLY_SRC/tests/rig/guest/gpu-lib.sh"

top() {
	local busy mhz copy video seen
	read -r busy _ _ _ mhz copy video <<<"${gpu_steady[$1]}"
	gpu_top "$1" >"$1.tsv"
	read -ra seen <"$1.tsv"
	assert_between "${seen[0]}" "$busy - 1" "$busy + 1" busy
	assert_between "${seen[1]}" "$copy - 1" "$copy + 1" copy
	assert_between "${seen[2]}" "$video - 1" "$video + 1" video
	assert_between "${seen[3]}" "99 - $busy" "101 - $busy" RC6
	assert_near "${seen[4]}" "$mhz * $busy / 100" 2 'the frequency, with sleep as 0 MHz'
}

gpu_set_up skl tgl dg2
gpu_each top
gpu_each gpu_record
check probe python3 -B -S "$HWTALLY_SRC/tests/rig/guest/gpu-probe.py"
