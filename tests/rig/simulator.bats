#!/usr/bin/env bats
# The simulated PMUs, judged by unmodified perf. The checks are in guest/simulator.sh.

load helpers

# judge MACHINE CHECK...
judge() {
	local machine=$1 check options=()
	[[ $machine != skylake-client-nosmt ]] || options=(--module 'simpmu without=power,aperf,mperf')
	rig_boot "$machine" --machine "$machine" "${options[@]}" simulator.sh
	for check in "${@:2}"; do
		rig_check "$machine" "sim_$check"
	done
	rig_passed "$machine"
}

@test "each machine's expected values follow from its rates" {
	for folder in "$RIG"/machines/*/; do
		"$RIG/machines/expect.py" "$(basename "$folder")" | diff "$folder/expected.tsv" -
	done
}

@test "Skylake client: perf reads the expected values" { judge skylake-client metrics topdown; }

@test "Skylake client: four general counters, and three fixed ones" {
	judge skylake-client counters fixed_counters
}

@test "Skylake client: groups take turns" { judge skylake-client multiplexing; }

@test "Skylake client: the watchdog starves a full group" { judge skylake-client starvation; }

@test "Skylake client: rates can be changed, and an unknown event counts nothing" {
	judge skylake-client rates rate_change
}

@test "Skylake client: uncore, power and msr refuse filters and unknown events" {
	judge skylake-client refusals
}

@test "Skylake client without SMT: eight general counters, and top-down" {
	judge skylake-client-nosmt counters topdown
}

@test "PMUs and aliases can be left out" { judge skylake-client-nosmt without; }

@test "Skylake server: perf reads the expected values" { judge skylake-server metrics topdown; }

@test "Skylake server: uncore events outlive their CPU" { judge skylake-server hotplug; }

@test "Ice Lake: perf reads the expected values, and memory traffic twice" {
	judge icelake-server metrics topdown free_running
}

@test "Ice Lake: top-down needs slots to lead, and no general counter" {
	judge icelake-server slots_must_lead counters
}

@test "Sapphire Rapids: the expected values, and events that fit only four counters" {
	judge sapphire-rapids metrics topdown counters
}

@test "Alder Lake: the expected values, and each kind of core counts for itself" {
	judge alder-lake metrics topdown hybrid
}

@test "Zen 3: the expected values, and FLOPs take two of six counters" { judge zen3 metrics counters; }
