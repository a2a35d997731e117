#!/usr/bin/env bats
# doctor, selftest and events under Debian's kernel.

load helpers

setup() { rig_boot main --machine skylake-client-nosmt --module 'simpmu without=power' diagnose.sh; }

@test "doctor tells an ordinary user about paranoid level 3" { rig_check main unprivileged; }
@test "doctor does not advise CAP_PERFMON to one who has it" { rig_check main perfmon; }
@test "each remedy for a denial works" { rig_check main remedies_work; }
@test "doctor reports the machine's settings and changes none" { rig_check main changes_nothing; }
@test "doctor gives an ordinary user the daemon's view and warnings" { rig_check main daemon_view; }
@test "events lists the kernel's aliases and this CPU's table" { rig_check main events; }
@test "hardware events are spelled as perf spells them" { rig_check main perf_spellings; }
@test "a group counts whole or not at all, as in perf" { rig_check main perf_groups; }
@test "selftest fails on counters that do not follow the work" { rig_check main wrong_counts; }
@test "the guest ends cleanly" { rig_passed main; }
