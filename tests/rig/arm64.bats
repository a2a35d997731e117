#!/usr/bin/env bats
# The aarch64 guest, in which the kernel's real PMU driver runs.

load helpers

setup() { rig_boot main --arm64 arm64.sh; }

@test "aarch64: perf counts a known loop within 1 %" { rig_check main known_loop; }
@test "aarch64: so does the daemon, by selftest" { rig_check main selftest; }
@test "the aarch64 guest ends cleanly" { rig_passed main; }
