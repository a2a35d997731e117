#!/usr/bin/env bats
# The simulated i915, judged by Intel's unmodified tools. The checks are in guest/gpu-simulator.sh.

load helpers
load gpu

setup() { gpu_boot gpu-simulator.sh; }

@test "intel_gpu_top reads the scripted engine time, sleep and frequency" { gpu_check_each top; }

@test "i915-perf-reader decodes what i915-perf-recorder took to the scripted load" {
	gpu_check_each gpu_record
	gpu_check_recordings
}

@test "it refuses, loses, wraps and unbinds as i915 does" { rig_check gpu probe; }

@test "the simulator's guest ends cleanly" { rig_passed gpu; }
