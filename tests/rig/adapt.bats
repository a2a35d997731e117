#!/usr/bin/env bats
# Control loops on simulated hardware. The checks are in guest/adapt.sh.

load helpers

setup() {
	rig_boot main --machine skylake-client --module simi915 --qemu '-device pci-testdev,addr=02.0' adapt.sh
}

@test "multiplexed events are stored the same with and without a 1 ms stream" {
	rig_check main alone
	rig_check main beside_a_stream
}

@test "the shell example reacts when gpu.eu_stall rises and falls" { rig_check main stall_example; }

@test "a batch job's peak has its /dev/shm and not its cache, under cgroup v2" { rig_check main peak_v2; }

@test "the control loops' guest ends cleanly" { rig_passed main; }
