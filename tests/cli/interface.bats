#!/usr/bin/env bats
# Nothing that a script or program may rely on goes missing: tests/fixtures/interface lists it.
# shellcheck disable=SC2154
load helpers

interface() { "$BATS_TEST_DIRNAME/interface.py" "$@"; }

@test "the programs still have every name that is recorded" {
	need_perf
	cd "$dir"
	start_daemon --event minor=minor-faults --event absent=no_such_pmu/event=1/ \
		--set 'metrics.sum=minor + minor' --set 'metrics.ratio=(1 + minor) / (2 + minor)'
	run interface "$build" "$root/tests/fixtures/interface"
	# New names are no failure, but should be seen.
	[[ $status != 0 || -z $output ]] || printf '# %s\n' "${lines[@]}" >&3
	[[ $status == 0 ]] || { echo "$output" && false; }
}

@test "a missing name fails, even while recording, and a new one is recorded" {
	cd "$dir"
	mkdir recorded
	echo 'symbol hwtally_gone@@HWTALLY_1' >recorded/library.txt
	HWTALLY_RECORD='' run -1 interface "$build" recorded
	contains "$output" 'library.txt: missing: symbol hwtally_gone@@HWTALLY_1'
	contains "$output" HWTALLY_RECORD=yes
	HWTALLY_RECORD=yes run -1 interface "$build" recorded
	grep -qx 'symbol hwtally_open@@HWTALLY_1' recorded/library.txt
	grep -q hwtally_gone recorded/library.txt
}
