#!/usr/bin/env bats
# Situations that broke other monitoring tools, and that belong to no one part of this one.
# shellcheck disable=SC2016,SC2154 # jq's variables; the helpers set dir and daemon

load helpers

# make_cgroup PATH CPUS: its one process is this test.
make_cgroup() {
	mkdir -p "$dir/making/step_0/user" "$(dirname "$dir/cgroup/$1")"
	echo "$2" >"$dir/making/cpuset.cpus.effective"
	echo $$ >"$dir/making/step_0/user/cgroup.procs"
	mv "$dir/making" "$dir/cgroup/$1"
}

@test "the daemon raises its soft limit on open files to the hard one" {
	launcher=(prlimit --nofile=64:1000)
	start_daemon
	grep -E '^Max open files +1000 +1000 ' "/proc/$daemon/limits"
}

@test "without libpfm4's tables, perf's names still count, and doctor says what is missing" {
	need_perf
	echo 'no library' >"$dir/libpfm.so.4"
	launcher=(env "LD_LIBRARY_PATH=$dir")
	start_daemon --event minor=minor-faults
	api '/v1/snapshot?metrics=event.minor' | holds '.values[0].value >= 0'
	"${launcher[@]}" hwtally doctor | grep -E 'libpfm4 table +none for this CPU'
	"${launcher[@]}" hwtally events minor-f | grep ^minor-faults
	run ! "${launcher[@]}" hwtally encode skl::INST_RETIRED
	contains "$output" 'libpfm.so.4 cannot be loaded'
}

@test "promtool accepts cgroups with escapes in their names, and those beyond the cap are counted" {
	need promtool
	make_cgroup 'a.slice/system-ceph\x2dosd.slice' 0
	make_cgroup 'b.slice/system-ceph\x2dosd.slice' 0
	start_daemon --set "jobs.cgroup_root=$dir/cgroup" --set 'jobs.track=/*/system-*' \
		--set jobs.max_counted=0
	untracked() { api /metrics >"$dir/page" && grep -x 'hwtally_jobs_untracked 2' "$dir/page"; }
	wait_until untracked
	promtool check metrics <"$dir/page"
	[[ $(grep '^hwtally_job_info.*system-ceph' "$dir/page" | sort -u | wc -l) == 2 ]]
}

@test "two jobs each hold a pause, which ends with its own job, also across a restart" {
	start() { start_daemon --set "jobs.cgroup_root=$dir/cgroup"; }
	paused() { api /v1/pauses | holds "[.pauses[].job] | sort == $1"; }
	mkdir "$dir/cgroup"
	start
	for job in 1 2; do
		env -i HWTALLY_SOCKET="$socket" SLURM_JOB_ID=$job SLURM_JOB_UID=0 \
			SLURM_JOB_COMMENT=hwtally-pause "$root/systemd/slurm-prolog"
	done
	stop_daemon
	start
	paused '["1", "2"]'
	api '/v1/jobs/1?end=yes' -X POST -f
	wait_until paused '["2"]'
	api '/v1/jobs/2?end=yes' -X POST -f
	wait_until paused '[]'
}

@test "SIGINT leaves watch's JSON as lines that each parse alone" {
	start_daemon
	background hwtally watch --by cpu --format json >"$dir/out"
	wait_until awk 'END { exit NR < 2 }' "$dir/out"
	kill -INT $!
	wait $!
	holds -nR '[inputs | fromjson] | length >= 2 and all(.seconds > 0.01)' <"$dir/out"
}
