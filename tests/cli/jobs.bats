#!/usr/bin/env bats
# Jobs on the real kernel: registered runs, and batch jobs in a folder that is laid out like cgroups.
# bats file_tags=asan,tsan
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers

row='def row(m): .rows[] | select(.metric == m); '

# register QUERY COMMAND [LAUNCHER...]: sets $job. The command starts at "release".
register() {
	rm -f "$dir/go" "$dir/registered"
	mkfifo "$dir/go"
	exec 7<>"$dir/go"
	"${@:3}" /usr/bin/python3 -c "$(<"$BATS_TEST_DIRNAME/jobs_child.py")" "$socket" "$1" "$2" \
		<"$dir/go" >"$dir/registered" 3>&- 7>&- &
	runner=$!
	started+=("$runner")
	wait_until grep -q '}$' "$dir/registered"
	job=$(jq -r .job "$dir/registered")
}

release() { echo >&7 && wait "$runner"; }
teardown() { exec 7>&- && common_teardown; }

nobody_api() { as_nobody curl -sS --noproxy '*' -m 60 --unix-socket "$socket" "${@:2}" "http://localhost$1"; }
job_holds() { api "/v1/jobs/$1" | holds "$row$2"; }

# slurm_job ID CPUS: its one process is this test.
slurm_job() {
	local job=$dir/making
	mkdir -p "$job/step_0/user" "$dir/cgroup/system.slice/slurmstepd.scope"
	echo "$2" >"$job/cpuset.cpus.effective"
	printf 'usage_usec 1\nuser_usec 2500000\nsystem_usec 500000\n' >"$job/cpu.stat"
	echo 3145728 | tee "$job/memory.peak" >"$job/memory.current"
	echo 'anon 1048576' >"$job/memory.stat"
	echo $$ >"$job/step_0/user/cgroup.procs"
	mv "$job" "$dir/cgroup/system.slice/slurmstepd.scope/job_$1"
}

start_with_tree() {
	mkdir -p "$dir/cgroup" "$dir/reports"
	start_daemon --set "jobs.cgroup_root=$dir/cgroup" --set "jobs.report_dir=$dir/reports"
}

# slurm prolog|epilog ID UID [VARIABLE=VALUE...]
slurm() { env -i HWTALLY_SOCKET="$socket" SLURM_JOB_ID="$2" SLURM_JOB_UID="$3" "${@:4}" "$root/systemd/slurm-$1"; }

@test "a run counts its own children, streams to its end, and is in the history" {
	need_perf
	start_daemon --set jobs.track=none
	register 'command=a,%22b%22%0A%1B%FF&events=minor%3Dminor-faults%0Agone%3Dno_such_pmu/event=1/' \
		"perl -e '\$x = 1 x 40e6'"
	api "/v1/stream?scope=job:$job&metrics=event.minor" -N >"$dir/stream" 3>&- &
	stream=$!
	wait_until grep -q ^data "$dir/stream"
	api /metrics >"$dir/metrics"
	grep -F "hwtally_job_info{jobid=\"$job\",kind=\"run\"" "$dir/metrics"
	grep -F "hwtally_job_cpu_page_faults_total{jobid=\"$job\"}" "$dir/metrics"
	need promtool
	promtool check metrics <"$dir/metrics"
	release
	api "/v1/jobs/$job?end=yes&exit_status=3&user_time=1.5s&peak_memory=77" -X POST >"$dir/report"
	holds "$row"'.state == "finished" and .exit_status == 3 and .command == "a,\"b\"\n\u001b\ufffd"
		and .attribution == "task" and row("time.user").total == 1.5 and row("memory.peak").total == 77
		and row("event.minor").cumulative > 100 and row("event.gone").reason == "unsupported"
		and (row("cpu.page_faults").cumulative / row("event.minor").cumulative | . > 0.9 and . < 1.1)' <"$dir/report"
	wait "$stream"
	contains "$(tail -n 2 "$dir/stream")" job_ended
	faults=$(jq "$row"'row("event.minor").cumulative' "$dir/report")
	next_interval
	api "/v1/history?scope=job:$job&metrics=event.minor&total=yes" |
		holds --argjson n "$faults" '.series[0] | .count / $n | . > 0.95 and . < 1.01'
	[[ $(code api "/v1/snapshot?scope=job:$job") == 410 ]]
	stop_daemon
	hwtally history --db "$dir/state/history.db" --by job -m event.minor --total --format json |
		holds --arg scope "job:$job" '.series[0] | .scope == $scope and .count > 100'
}

@test "a run is counted exactly, and knows itself as job:self" {
	need_perf
	start_daemon --set jobs.track=none
	register interval=100ms "curl -s --noproxy '*' --unix-socket $socket -o $dir/self http://localhost/v1/jobs/self"
	api "/v1/stream?scope=job:$job&metrics=cpu.page_faults" -N >"$dir/stream" 3>&- &
	stream=$!
	wait_until grep -q ^data "$dir/stream"
	api "/v1/value/cpu.context_switches?scope=job:$job" -f
	release
	holds --arg job "$job" '.job == $job' <"$dir/self"
	api "/v1/jobs/$job?end=yes" -X POST | holds "$row"'row("cpu.page_faults").cumulative > 100'
	wait "$stream"
	sed -n 's/^data: //p' "$dir/stream" | holds -s '[.[] | select(.values) | .seconds * (.values[0].value // 0)] | add > 100'
	[[ $(code api /v1/jobs/self) == 404 ]]
}

@test "a run whose process is gone has no current value, and ends those who wait for one" {
	need_perf
	start_daemon --set jobs.track=none
	register '' true
	background code api "/v1/snapshot?scope=job:$job&after=999999&timeout=50s" >"$dir/code"
	waiter=$!
	background api '/v1/stream?by=job&metrics=cpu.page_faults' -N >"$dir/stream"
	wait_until grep -q '"value":[0-9]' "$dir/stream"
	release
	wait "$waiter"
	[[ $(<"$dir/code") == 410 ]]
	grep -q '"reason":"idle"' "$dir/stream"
}

@test "users register, see and end only what is their own" {
	need_root
	start_daemon --set jobs.track=none
	theirs=not-yours
	api "/v1/jobs/$theirs?uid=1" -X POST -f
	register '' true as_nobody
	[[ $(code nobody_api "/v1/jobs?pid=$$" -X POST) == 403 ]]
	for path in "/v1/jobs/$theirs" /v1/{snapshot,stream,history,value/cpu.busy}"?scope=job:$theirs"; do
		api "/v1/snapshot?scope=job:$theirs" -f >/dev/null
		nobody_api "$path" | holds '.code == "unknown_job"'
	done
	nobody_api "/v1/jobs/$theirs?end=yes" -X POST | holds '.code == "unknown_job"'
	next_interval
	for path in /v1/jobs /metrics /v1/{snapshot,history}'?by=job'; do
		contains "$(api "$path")" "$theirs"
		reply=$(nobody_api "$path")
		[[ $reply == *"$job"* && $reply != *"$theirs"* ]]
	done
	[[ $(tcp /metrics) != *jobid* ]]
	nobody_api "/v1/pauses?scope=job:$job" -X POST | holds '.code == "forbidden"'
	release
	nobody_api "/v1/jobs/$job?end=yes" -X POST | holds '.state == "finished" and .user == "nobody"'
}

@test "with fast = owner, a user reads finely what is their own, and nothing else" {
	need_root
	start_daemon --set jobs.track=none --set access.fast=owner
	register interval=20ms true as_nobody
	[[ $(code nobody_api "/v1/snapshot?scope=job:$job&interval=20ms") == 200 ]]
	[[ $(code nobody_api "/v1/snapshot?scope=job:$job&window=20ms") == 200 ]]
	for query in interval=20ms window=20ms 'scope=cpu0&interval=20ms'; do
		[[ $(code nobody_api "/v1/snapshot?$query") == 403 ]]
	done
	[[ $(code tcp "/v1/snapshot?scope=job:$job&interval=20ms") == 403 ]]
	setpriv --reuid 64001 --regid 64001 --clear-groups curl -sS --noproxy '*' --unix-socket "$socket" \
		"http://localhost/v1/snapshot?scope=job:$job&interval=20ms" | holds '.code == "unknown_job"'
	release

	stop_daemon
	start_daemon --set jobs.track=none --set access.fast=operator
	register interval=20ms true as_nobody
	holds '.code == "forbidden"' <"$dir/registered"
	release
}

@test "a batch job is found at once, survives a restart, and leaves a report with its owner" {
	need_root
	start_with_tree
	slurm prolog 4711 65534 SLURM_JOB_COMMENT=hwtally-pause
	slurm_job 4711 0
	wait_until job_holds 4711 'row("cpu.page_faults").total != null'
	nobody_api /v1/pauses | holds '.pauses == []'
	api /v1/pauses | holds '.pauses[0].job == "4711"'
	nobody_api /v1/pauses?scope=job:4711 -X POST | holds '.job == "4711"'
	has_usage() {
		api /metrics >"$dir/page" &&
			[[ $(grep -cE '^hwtally_job_(memory_used_bytes|cpu_used_seconds_total)\{jobid="4711"' "$dir/page") == 2 ]]
	}
	wait_until has_usage
	# Its total is kept in whole KiB times milliseconds.
	awk '$1 == "hwtally_job_memory_used_bytes{jobid=\"4711\"}" { print $2 }' "$dir/page" |
		holds '. / 1048576 - 1 | fabs < 0.001'
	before=$(api /v1/jobs/4711)
	stop_daemon
	start_with_tree
	slurm epilog 4711 65534 SLURM_JOB_EXIT_CODE2=0:9
	file=$dir/reports/4711.$(hostname).json
	[[ $(stat -c %u:%a "$file") == 65534:600 ]]
	holds --argjson before "$before" "$row"'.start == $before.start and .exit_status == 137
		and .attribution == "cpus" and .cpus == "0" and row("time.user").total == 2.5
		and row("memory.peak").total == 1048576 and row("memory.peak_with_cache").total == 3145728
		and row("cpu.page_faults").seconds > 0.9' <"$file"
	api /v1/pauses | holds '.pauses == []'
	api '/v1/history?scope=job:4711&metrics=cpu.busy,memory.used&total=yes' |
		holds '.series | (.[0].values[0] | type) == "number" and (.[1].values[0] / 1048576 - 1 | fabs) < 1e-3 and .[1].flags == null'
	slurm prolog 4711 1
	api /v1/jobs | holds '[.jobs[] | [.uid, .state]] == [[1, "running"], [65534, "finished"]]'
}

@test "the prolog and epilog succeed without a daemon, and soon with a stuck one" {
	slurm prolog 1 0
	slurm epilog 1 0
	start_with_tree
	kill -STOP "$daemon"
	SECONDS=0
	slurm prolog 1 0
	((SECONDS < 30))
}

@test "lists are filtered and sorted, mistakes are named, and replies match their description" {
	start_with_tree
	for id in 9 10 11; do slurm prolog $id $id; done
	slurm epilog 10 10 SLURM_JOB_EXIT_CODE2=2:0
	ids() { api "/v1/jobs?$1" | jq -r '[.jobs[].job] | join(" ")'; }
	[[ $(ids '') == '11 10 9' && $(ids 'sort=job&limit=2') == '9 10' ]]
	[[ $(ids state=running) == '11 9' && $(ids user=10) == 10 && $(ids kind=run) == '' ]]
	for query in jobs\?{sort=x,limit=0,state=x,from=x} 'snapshot?scope='{job:9%2Ccpu0,job:,job:a%22}; do
		[[ $(code api "/v1/$query") == 400 ]]
	done
	[[ $(code api '/v1/jobs?pid=1&events=x' -X POST) == 400 ]]
	{ echo GET /v1/jobs && api /v1/jobs -i; } >"$dir/reply.1"
	{ echo 'GET /v1/jobs/{id}' && api /v1/jobs/10 -i; } >"$dir/reply.2"
	{ echo GET /v1/snapshot && api '/v1/snapshot?by=job' -i; } >"$dir/reply.3"
	"$root/tests/tools/check_openapi.py" "$root/schema/openapi.yaml" "$dir"/reply.*
}
