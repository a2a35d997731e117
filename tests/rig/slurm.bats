#!/usr/bin/env bats
# Jobs under real Slurm with cgroup v2, on a machine whose CPUs each count at a rate of their own.
load helpers

setup() {
	local slurm status=0
	[[ $(stat -c %A "$RIG/../..") == *x ]] ||
		rig_missing "the guest's users cannot enter the checkout; chmod o+x lets them"
	slurm=$("$RIG/slurm-packages" 2>&1) || status=$?
	((status != 77)) || rig_missing "$slurm"
	((status == 0))
	rig_boot main --machine icelake-server --systemd --limit 900 --share "$slurm" --env "SLURM=$slurm" slurm.sh
}

@test "at paranoid 3, an ordinary user's run gets its FLOPs through the daemon" { rig_check main user_run; }
@test "a cgroup that shares its CPUs gets its own FLOPs, whatever its name" { rig_check main shared_cgroup; }
@test "a user sees only their own job, and pauses only its CPUs" { rig_check main privacy; }
@test "two users' jobs get their own FLOPs, and share the socket's values" { rig_check main side_by_side; }
@test "two jobs get their own GPUs and Xid errors, whatever the order of gres.conf" { rig_check main own_gpus; }
@test "a job of several steps is one job, with its exit status" { rig_check main steps; }
@test "a job that takes the whole node gets its counters too, and its unused GPUs as idle" { rig_check main whole_node; }
@test "a job that timed out or was cancelled is told from one that completed" { rig_check main outcomes; }
@test "the guest ends cleanly" { rig_passed main; }
