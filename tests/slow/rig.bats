#!/usr/bin/env bats
# Further checks of the simulated machines, for which CI has no time.

load ../rig/helpers

# judge MACHINE CHECK...: unmodified perf runs these checks of guest/simulator.sh.
judge() {
	rig_boot "$1" --machine "$1" simulator.sh "${@:2}"
	for check in "${@:2}"; do
		rig_check "$1" "sim_$check"
	done
	rig_passed "$1"
}

@test "Sierra Forest: perf reads the expected values, and has eight counters" {
	judge sierra-forest metrics counters
}

@test "Zen 4: perf reads the expected values, and FLOPs take two of six counters" {
	judge zen4-server metrics counters
}

@test "perf's formulas give the expected parts of the backend" {
	for machine in skylake-client-nosmt icelake-server sapphire-rapids; do
		judge "$machine" memory_bound
	done
}

@test "Zen 4 without amd_umc: the fabric gives the same memory traffic" {
	rig_boot fabric --machine zen4-server --module 'simpmu without=amd_umc' cpu.sh
	rig_passed fabric
	rig_compare_saved fabric zen4-server live 'memory.*'
	rig_compare_saved fabric zen4-server stored-again 'memory.*'
}

@test "Skylake with SMT: topdown_detail gives the parts of the backend for each core" {
	rig_boot smt --machine skylake-client cpu.sh precision
	rig_passed smt
	rig_compare_saved smt skylake-client precision '.*'
}
