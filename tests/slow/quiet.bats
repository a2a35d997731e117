#!/usr/bin/env bats
# Interrupts and coverage on every simulated machine. The checks are in tests/rig/guest/quiet.sh,
# and their figures are printed.

load ../rig/helpers

# all_checks MACHINE [SECONDS]
all_checks() {
	rig_boot "$1" --machine "$1" quiet.sh "${2:-8}" idle batch_job watchdog cgroup_jobs run run_in_run \
		other_tools perf_stat flops_detail many_events run_alone
	rig_booted "$1"
	sed 's/^/# /' "$(rig_out "$1")/figures" >&3
	rig_passed "$1"
}

@test "Skylake client" { all_checks skylake-client; }
@test "Skylake client without SMT" { all_checks skylake-client-nosmt; }
@test "Skylake server" { all_checks skylake-server 20; }
@test "Ice Lake" { all_checks icelake-server; }
@test "Sapphire Rapids" { all_checks sapphire-rapids; }
@test "Alder Lake" { all_checks alder-lake; }
@test "Sierra Forest" { all_checks sierra-forest; }
@test "Zen 3" { all_checks zen3; }
@test "Zen 4 server" { all_checks zen4-server; }
