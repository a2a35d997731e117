#!/usr/bin/env bats
# doctor, selftest and events under Debian's kernel.

load helpers

x86() { rig_boot x86 --machine skylake-client-nosmt --module 'simpmu without=power' diagnose.sh; }
arm() { rig_boot arm --arm64 diagnose-arm64.sh; }

@test "doctor tells an ordinary user about paranoid level 3" { x86 && rig_check x86 unprivileged; }
@test "doctor does not advise CAP_PERFMON to one who has it" { x86 && rig_check x86 perfmon; }
@test "each remedy for a denial works" { x86 && rig_check x86 remedies_work; }
@test "doctor reports the machine's settings and changes none" { x86 && rig_check x86 changes_nothing; }
@test "doctor gives an ordinary user the daemon's view and warnings" { x86 && rig_check x86 daemon_view; }
@test "events lists the kernel's aliases and this CPU's table" { x86 && rig_check x86 events; }
@test "selftest fails on counters that do not follow the work" { x86 && rig_check x86 wrong_counts; }
@test "the x86 guest ends cleanly" { x86 && rig_passed x86; }

@test "aarch64: the daemon counts a known loop's instructions within 1 %" { arm && rig_check arm selftest; }
@test "the aarch64 guest ends cleanly" { arm && rig_passed arm; }
