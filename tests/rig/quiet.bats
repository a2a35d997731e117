#!/usr/bin/env bats
# What counting costs a CPU, on the machine with the fewest counters. The checks are in
# guest/quiet.sh, and tests/slow/quiet.bats runs all of them on every machine.

load helpers

setup() { rig_boot main --machine skylake-client quiet.sh 4 idle run; }

@test "an idle CPU gets at most 15 interrupts a second, and IPC is counted throughout" {
	rig_check main idle
}

@test "a run gets a quarter of perf stat's interrupts at most, and its events come first" {
	rig_check main run
}

@test "the quiet guest ends cleanly" { rig_passed main; }
