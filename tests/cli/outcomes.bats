#!/usr/bin/env bats
# How a job ended, and how certain its figures are, in "hwtally jobs", /metrics, push and --cluster.
# bats file_tags=asan
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers
load client
load engine

end_job() {
	api "/v1/jobs/$1?uid=0" -X POST -f >/dev/null
	api "/v1/jobs/$1?end=yes&$2" -X POST -f >/dev/null
}

# A stored job 4711 that timed out on the first of two hosts, with each kind of caveat.
start_with_timeout() {
	mkdir "$dir/state"
	(cd "$root" && simulated_node "$dir/state/history.db" 1 '{"job": "4711", "kind": "slurm", "attribution": "cpus",
		"start": "2026-01-01T10:00:00Z", "stop": "2026-01-01T10:01:00Z", "wallclock": 60, "cpus": "0",
		"hosts": ["n1"], "outcome": "timeout", "signal": "SIGTERM", "exit_status": 143, "allocated_hosts": "n[1-2]", "rows": [
		{"metric": "time.wall", "unit": "s", "total": 60, "coverage": 1, "flags": ["estimated"]},
		{"metric": "time.user", "unit": "s", "total": 9, "coverage": 0.75},
		{"metric": "memory.peak", "unit": "B", "total": 1024, "coverage": 1, "flags": ["estimated"]},
		{"metric": "memory.peak_with_cache", "unit": "B", "total": 4096, "coverage": 1},
		{"metric": "cpu.flops_per_byte", "unit": "FLOP/B", "total": 2, "coverage": 0.5, "flags": ["shared", "partial"]}]}')
	start_daemon --set "jobs.cgroup_root=$dir/none"
}

ask() { engine_flush && hwtally --cluster "$engine" "$@" --format json; }

# panel TITLE: the result of its query in the example's Grafana dashboard.
panel() {
	promql "$(jq -r --arg title "$1" '.panels[] | select(.title == $title).targets[0].expr
		| sub("\\$node"; ".+") | sub("\\$__range"; "1h")' "$root/examples/cluster/grafana.json")"
}

@test "a list has each job's outcome and signal, and marks its uncertain figures" {
	start_with_timeout
	end_job 5 exit_status=0
	run -0 hwtally jobs
	[[ $output =~ \ 0\ +unknown && $output != *time.wall* ]]
	[[ $output =~ 60[.0]*\ s\ ?!.*\ 143\ +timeout\ \(SIGTERM\).*9[.0]*\ s\ ?~.*KiB\ ?! ]]
	contains "$output" 'flagged as estimated'
	hwtally jobs --format csv -m 'time.user,cpu.flops_per_byte' | csv_to_json | holds '.[1]
		| (keys_unsorted[9:] | map(sub(" .*"; ""))) == ["exit_status", "time.user", "cpu.flops_per_byte",
			"command", "outcome", "signal", "coverage", "flags"]
		and [.outcome, .signal, .coverage] == ["timeout", "SIGTERM", "time.user=0.75 cpu.flops_per_byte=0.5"]
		and .flags == "time.wall=estimated cpu.flops_per_byte=shared cpu.flops_per_byte=partial"'
	hwtally jobs --format json -m time.user |
		holds '[.jobs[].outcome] == ["unknown", "timeout"] and [.jobs[1].rows[].metric] == ["time.user"]'
}

@test "/metrics has an exit status of 0 for no job that is known to have failed" {
	start_daemon --set "jobs.cgroup_root=$dir/none"
	end_job 1 'outcome=completed&exit_status=0'
	end_job 2 'outcome=timeout&exit_status=0'
	end_job 3 'outcome=cancelled&exit_status=143&signal=15'
	end_job 4 outcome=unknown
	next_interval
	diff <(api /metrics | grep -E '^hwtally_job_(outcome|exit_status)' | sort) - <<-END
		hwtally_job_exit_status{jobid="1"} 0
		hwtally_job_exit_status{jobid="3"} 143
		hwtally_job_outcome{jobid="1",outcome="completed"} 1
		hwtally_job_outcome{jobid="2",outcome="timeout"} 1
		hwtally_job_outcome{jobid="3",outcome="cancelled",signal="SIGTERM"} 1
	END
}

@test "push brings the outcome, the caveats and the hosts to --cluster, also an outcome that is told late" {
	start_with_timeout
	start_engine prometheus
	push() { hwtally push --once --interval 1s --state "$dir/push.json" --label instance=n1 "$engine_write"; }
	pushed() { push && ask jobs | holds "$1"; }
	end_job 5 ''
	wait_until slowly pushed '[.jobs[].outcome] == ["unknown", "timeout"]'
	api '/v1/jobs/5?end=yes&outcome=completed&exit_status=0' -X POST -f >/dev/null
	wait_until slowly pushed '.jobs[0] | .outcome == "completed" and .exit_status == 0'

	metrics=time.wall,time.user,memory.peak,memory.peak_with_cache,cpu.flops_per_byte
	ask jobs -m $metrics | holds --argjson own "$(api /v1/jobs/4711)" '[.jobs[1], $own]
		| map([.outcome, .signal, .exit_status, .allocated_hosts, (.rows[] | [.metric, .total, .coverage, .flags])])
		| .[0] == .[1]'
	run --separate-stderr ask report 4711
	holds '.outcome == "timeout" and .incomplete and any(.notes[]; contains("n2"))' <<<"$output"
	panel 'Jobs that ended without success' | holds 'map(.metric) == [{jobid: "4711", outcome: "timeout", signal: "SIGTERM"}]'
}

@test "--cluster mixes no two jobs or releases, and drops an estimate that a measurement has replaced" {
	start_engine victoria-metrics
	now=$EPOCHSECONDS
	# sample SECONDS_AGO LABELS FAMILY=VALUE...
	sample() {
		local each
		for each in "${@:3}"; do echo "hwtally_${each%=*}{instance=\"n1\",$2} ${each#*=} $((now - $1))000"; done
	}
	# ended LABELS SECONDS_AGO FAMILY=VALUE...: a job of 10 s.
	ended() {
		sample "$2" "$1,kind=\"slurm\"" job_info=0
		sample "$2" "$1" job_start_time_seconds=$((now - $2 - 10)) job_stop_time_seconds=$((now - $2)) job_wall_seconds=10 "${@:3}"
	}
	{
		# From the first release.
		ended 'jobid="1"' 50 job_exit_status=0 job_memory_peak_bytes=8
		ended 'jobid="2"' 50 job_exit_status=9
		# A scraper has seen only the beginning of what was pushed.
		sample 55 'jobid="3",job="scraped",kind="slurm"' job_info=1
		sample 55 'jobid="3",job="scraped"' job_start_time_seconds=$((now - 60)) job_wall_seconds=5 job_user_seconds_total=1
		ended 'jobid="3",job="pushed"' 50 job_user_seconds_total=2
		sample 55 'jobid="3",job="pushed",metric="time.user"' job_estimated=1 job_figure_coverage=0.5
		sample 50 'jobid="3",job="pushed",metric="time.user"' job_estimated=0 job_figure_coverage=1
		# Of two clusters.
		ended 'jobid="4",cluster="a"' 50
		ended 'jobid="4",cluster="b"' 500 job_user_seconds_total=7 job_exit_status=9
		ended 'jobid="5"' 50 job_counters_lost=1
		sample 55 'jobid="5"' job_user_seconds_total=1
		sample 5 'metric="cpu.flops"' partial=1 implausible=1
	} | curl -fsS --noproxy '*' --data-binary @- "$engine/api/v1/import/prometheus"
	wait_until slowly engine_has hwtally_partial
	ask jobs --sort job -m 'time.user,memory.peak*' | holds '.jobs
		| map([.outcome, .incomplete, .rows[].total]) == [["unknown", null, null, null, 8],
			["failed", null, null, null, null], ["unknown", null, 2, null, null], ["unknown", true, null, null, null],
			["unknown", null, null, null, null]]
		and .[4].rows[0].reason == "lost"
		and (.[2].rows[0] | [.coverage, .flags]) == [1, null]'
	panel 'Nodes on which a metric is flagged' | holds 'map(.metric.flag) | sort == ["implausible", "partial"]'
}
