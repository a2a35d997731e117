#!/usr/bin/env bats
# That a job's figures outlast a crowd of jobs, a killed daemon and an upgrade.
# bats file_tags=asan,tsan
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers

row='def row(m): .rows[] | select(.metric == m); '
scope=cgroup/system.slice/slurmstepd.scope

sql() { sqlite3 -readonly "$dir/state/history.db" "$1"; }
stored() { (($(sql "SELECT count(*) FROM jobs WHERE $2") >= $1)); }

# pass_jobs N: announces and ends so many.
pass_jobs() { api "/v1/jobs/[1-$1]?{uid=1,end=yes}" -X POST -f >/dev/null; }

@test "a burst of jobs is stored whole, without waiting for the next flush" {
	need sqlite3
	start_daemon --set jobs.track=none --set store.flush=30s
	SECONDS=0
	pass_jobs 300 # 256 that wait ask for a flush
	wait_until stored 1 true
	((SECONDS < 25))
	pass_jobs 1200
	api /v1/status | holds '.store.dropped_jobs == 0'
	stop_daemon
	stored 1500 'stop_us IS NOT NULL'
	run -1 grep dropped "$dir/log"
}

@test "reports that a full disk costs are counted in the log" {
	start_daemon --set jobs.track=none --set store.flush=30s
	prlimit --pid "$daemon" --fsize=4096
	pass_jobs 1500
	stop_daemon
	sed -n 's/.*dropped the reports of \([0-9]*\) jobs.*/\1/p' "$dir/log" | holds -s 'add == 1500'
}

@test "a search for jobs that is cut short says so, once" {
	mkdir -p "$dir/cgroup/kubepods.slice"/kubepods-{a,b}.slice/"$(printf 'kubepods-%d.slice/' {1..9})"
	start_daemon --set "jobs.cgroup_root=$dir/cgroup"
	[[ $(grep -c 'jobs below the cgroup kubepods.slice/.* are not found' "$dir/log") == 1 ]]
}

start_with_job() {
	mkdir -p "$dir/$scope/job_7/step_0/user"
	echo 0 >"$dir/$scope/job_7/cpuset.cpus.effective"
	printf 'user_usec 2500000\nsystem_usec 500000\n' >"$dir/$scope/job_7/cpu.stat"
	echo $$ >"$dir/$scope/job_7/step_0/user/cgroup.procs"
	start_daemon --set "jobs.cgroup_root=$dir/cgroup" --set "store.flush=$1"
}

has_cpus() { api /v1/jobs/7 | holds --arg cpus "$1" '.cpus == $cpus'; }

@test "a job whose cpuset is written gets no more counts of its old CPUs" {
	mkdir -p "$dir/$scope/job_7"
	echo 0 >"$dir/$scope/job_7/cpuset.cpus"
	start_with_job 30s
	wait_until has_cpus 0
	SECONDS=0
	echo 1 >"$dir/$scope/job_7/cpuset.cpus.effective"
	echo 1 >"$dir/$scope/job_7/cpuset.cpus"
	wait_until has_cpus 1
	((SECONDS < 30))
}

# The job's counters, as {series: value}.
counters() {
	api /metrics | jq -Rn '[inputs | select(test("^hwtally_job_.*_total{")) | split(" ") |
		{(.[0]): (.[1] | tonumber)}] | add // {}'
}

switches='hwtally_job_cpu_context_switches_total{jobid="7"}'
has_counted() { counters | holds --arg series "$switches" '.[$series] > 0'; }
kill_daemon() { kill -KILL "$daemon" && ! wait "$daemon"; }

@test "a scraped job's counters do not fall when the daemon is killed" {
	need_perf
	need sqlite3
	start_with_job 30s
	api /v1/history -f >/dev/null # has the job saved, before it has counted much
	stored 1 true
	wait_until has_counted
	api "/v1/snapshot?after=$(($(api /v1/status | jq .seq) + 20))" -f >/dev/null
	before=$(counters)
	kill_daemon
	start_with_job 30s
	counters | holds --argjson before "$before" '. as $now | $before | to_entries |
		all($now[.key] >= .value)'
	[[ $(stat -c %a "$dir/run/jobs.json") == 600 ]]

	# An end that only a scrape has seen is kept too.
	api '/v1/jobs/7?end=yes&exit_status=3' -X POST -f >"$dir/report"
	next_interval
	counters >/dev/null
	kill_daemon
	rm -r "${dir:?}/$scope/job_7"
	start_daemon --set "jobs.cgroup_root=$dir/cgroup"
	api /v1/jobs/7 | holds --slurpfile report "$dir/report" '[., $report[0] | [.stop, .exit_status]] | .[0] == .[1]'
}

@test "counters that may have fallen are left out, with the reason" {
	need_perf
	need sqlite3
	start_with_job 1s
	wait_until has_counted
	wait_until stored 1 "state ->> 'checkpointed'"
	kill_daemon
	rm "$dir/run/jobs.json"
	start_with_job 1s
	counters | holds '. == {}'
	stop_daemon
	start_with_job 1s
	api /metrics >"$dir/metrics"
	grep -Fx 'hwtally_job_counters_lost{jobid="7"} 1' "$dir/metrics"
	grep -F 'hwtally_job_wall_seconds{jobid="7"}' "$dir/metrics"
	api /v1/jobs/7 | holds "$row"'row("time.user").total == 2.5'
}

# The first release wrote the database: two containers that have ended, and job 1 of another boot.
@test "the first release's peaks are shown, sorted and pushed as peaks with the cache" {
	mkdir "$dir/state"
	gunzip <"$root/tests/fixtures/format1/jobs.db.gz" >"$dir/state/history.db"
	start_daemon --set jobs.track=none
	for _ in memory database; do
		api '/v1/jobs?sort=memory.peak_with_cache' | holds "$row"'.jobs |
			map(row("memory.peak_with_cache").total) == [5e6, 7e6, 9e6] and
			all(row("memory.peak") | .total == null and .reason != null) and
			(.[2] | .state == "finished" and row("time.wall").flags == ["estimated"])'
		api '/v1/totals?from=0' -f >"$dir/totals"
		holds '[.points[].jobs[].summary | to_entries[] |
			select(.key | startswith("hwtally_job_memory_peak_with_cache_bytes")).value] |
			contains([5e6, 7e6])' <"$dir/totals"
		run -1 grep memory_peak_bytes "$dir/totals"
		stop_daemon
		start_daemon --set jobs.track=none
	done
}
