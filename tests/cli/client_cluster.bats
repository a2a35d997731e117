#!/usr/bin/env bats
# --cluster against real engines, which scrape one real daemon while another pushes to them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load client
load client_fleet
load engine

ask() { engine_flush && hwtally --cluster "$engine" "$@"; }
seen() { ask "${@:2}" --format json | holds "$words$1"; }

# Its name would pick both nodes if it were taken for a pattern.
pushed='n.'
metrics=cpu.page_faults,cpu.busy,per_switch,difference,memory.used
node_flags=(--set access.jobs=anyone --set 'metrics.per_switch=cpu.page_faults / cpu.context_switches'
	--set 'metrics.difference=2 * cpu.page_faults - cpu.migrations')

push() { on_node 2 push --once --interval 1s --label "instance=$pushed" --state "$dir/push.state" "$engine_write"; }

# The node's own totals of its first so many seconds.
own_totals() {
	local to
	to=$(node "$1" '/v1/history?metrics=cpu.busy' | jq -er --argjson wanted "$2" '
		.times[[foreach .seconds[] as $s (0; . + $s)] | map(. > $wanted - 0.05) | index(true) // error]') &&
		on_node "$1" history -m "$metrics" --total --to "$to" --format json
}

# totals_agree N HOST: counts are the same, and so are ratios, which no mean of gauges would be.
# Rates differ a little where the node's CPUs were read some milliseconds apart.
totals_agree() {
	local theirs
	theirs=$(ask history --hosts "$2" -m "$metrics" --total --format json)
	wait_until own_totals "$1" "$(jq '.series[0].seconds[0]' <<<"$theirs")"
	holds --arg host "$2" --argjson own "$(own_totals "$1" "$(jq '.series[0].seconds[0]' <<<"$theirs")")" "$words"'
		.hosts == [$host] and .series[0].count > 0 and .series[0].count == $own.series[0].count
		and ([.series, $own.series] | transpose | all(.[0].unit == .[1].unit
			and .[0].additive == .[1].additive and near(.[0].values[0]; .[1].values[0];
				if .[0].metric == "memory.used" then 0.3 else 0.005 end)))' <<<"$theirs"
}

reports_agree() {
	ask report 4711 --format json | holds --argjson own "$(hwtally report 4711 --format json \
		--hosts "unix:$dir/n[1-2]/api.sock")" "$words"'
		def same(m): near(row(m).total; $own | row(m).total; 0.001);
		(.hosts | length) == 2 and .state == "finished" and .user == $own.user and .n_cpus == 2
		and .outcome == $own.outcome and .signal == $own.signal
		and row("time.user").total == 8 and same("time.wall") and same("cpu.busy")
		and same("cpu.page_faults") and same("difference") and (.incomplete | not)
		and ([., $own] | map([.rows[] | [.metric, .reason]] | sort) | .[0] == .[1])
		and near(row("cpu.page_faults").cumulative; $own | row("cpu.page_faults").cumulative; 0.001)'
}

# Node 3 has a past in which it was a large machine with every kind of counter, but with no
# sensors. The node lists the metrics of what it has today, which the engine cannot know.
hardware_agrees() {
	local minute=$((EPOCHSECONDS / 60 * 60))
	local question=(history --from $((minute - 240)) --to $((minute - 120)) --step 1m --format json)
	mkdir "$dir/n3"
	(cd "$root" && simulated_node "$dir/n3/history.db" 6)
	launch_node 3
	wait_until node 3 /healthz
	on_node 3 push --once --label instance=n3 --state "$dir/n3/push.state" "$engine_write"
	wait_until slowly engine_has 'last_over_time(hwtally_cpu_ipc{instance="n3"}[1h])'
	optional=$(awk -F '[][]' '/^\[/ { name = $2 } /^absent/ { print name }' "$root/schema/catalog.ini")
	ask "${question[@]}" --hosts n3 | holds --arg optional "$optional" --argjson own "$(on_node 3 "${question[@]}")" "$words"'
		def past: .series | map(select((.metric | IN($optional | split("\n")[])) and .reason == "unsupported" | not));
		.times == $own.times and ([.series[] | select(.reason == null)] | length) > 25
		and any(.series[]; .metric == "power.gpu" and .reason == null)
		and ([., $own | past] | transpose | all(.[0].metric == .[1].metric
			and .[0].reasons == .[1].reasons and (map(.values) | transpose
				| all(.[0] == .[1] or near(.[0]; .[1]; 1e-6)))))'
}

agrees_with_the_nodes() {
	launch_node 1 "${node_flags[@]}"
	launch_node 2 "${node_flags[@]}"
	scrape_config "$1" "n1=127.0.0.1:$port"
	batch_job 1 4711 3
	batch_job 2 4711 5
	start_engine "$1"
	wait_until slowly engine_has 'count_over_time(hwtally_job_info[1m]) > 2'
	wait_until node 2 /v1/jobs/4711

	# Push has only the CPU time of the job's start, and says so.
	pushed_running() { push && engine_has 'last_over_time(hwtally_job_wall_seconds[1m]) - last_over_time(hwtally_job_reported_seconds[1m]) > 1.1'; }
	wait_until slowly pushed_running
	seen '.state == "running" and .incomplete and .findings == [] and (row("time.user")
		| .reason == "waiting" or .coverage < 1)' report 4711 --hosts "$pushed"
	seen '.state == "running" and (.incomplete | not) and row("time.user").total == 3' report 4711 --hosts n1
	end_batch_job 1 4711
	end_batch_job 2 4711
	wait_until slowly engine_has hwtally_job_stop_time_seconds
	pushed_end() { push && engine_has 'count(last_over_time(hwtally_job_stop_time_seconds[1h])) == 2'; }
	wait_until slowly pushed_end

	totals_agree 1 n1
	totals_agree 2 "$pushed"
	reports_agree
	seen '[.jobs[] | [.host, row("time.user").total]] == [["n.", 5], ["n1", 3]]' jobs --sort -time.user
	seen 'all(.jobs[]; .outcome == "signalled" and .signal == "SIGKILL")' jobs
	seen '.jobs == []' jobs --state running
	fails_with 1 "no host has a job '47.1'" ask report 47.1
	seen '.step == 2 and [.series[].host] == ["n.", "n1"] and all(.series[].values; map(numbers) | length > 0)' \
		history -m cpu.busy --step 2s

	push
	unsupported=$(node 1 /v1/metrics | jq -er 'first(.metrics[] | select(.reason == "unsupported") | .metric)')
	seen '.failed == [] and [.values[] | [.host, .value > 0, .reason]] == [["n.", true, null],
		["n.", false, "unsupported"], ["n1", true, null], ["n1", false, "unsupported"]]' \
		snapshot -m "cpu.page_faults,$unsupported" --window 3s
	run -1 --separate-stderr ask get memory.used --hosts n1,n9
	[[ $output =~ ^n1\ [0-9.]+$ && $stderr == *'n9: the engine has no samples of it'* ]]
	fails_with 2 "did you mean 'per_switch'" ask get per_swich
	seen '[.series[].metric] == ["per_switch", "difference"]' history --hosts n1 -m 'per_s*, ?ifference' --total

	# The scraped counters begin again at 0, and the total is that of both runs.
	kill -TERM "${nodes[1]}"
	wait "${nodes[1]}"
	wait_until slowly engine_has 'up == 0'
	last() { promql 'last_over_time(hwtally_cpu_page_faults_total{instance="n1"}[1h])' | jq -r '.[0].value[1]'; }
	before=$(last)
	launch_node 1 "${node_flags[@]}"
	wait_until slowly engine_has 'changes(hwtally_start_time_seconds[1h]) > 0 and on () hwtally_seconds_total{instance="n1"} > 1 and on () up == 1'
	kill -TERM "${nodes[1]}"
	wait "${nodes[1]}"
	wait_until slowly engine_has 'up == 0'
	seen ".series[0].count == $before + $(last)" history --hosts n1 -m cpu.page_faults --total

	hardware_agrees
}

@test "Prometheus gives the nodes' own answers" { agrees_with_the_nodes prometheus; }
@test "VictoriaMetrics gives the nodes' own answers" { agrees_with_the_nodes victoria-metrics; }

@test "an engine's gaps are named, and a requeued job is not mixed with its first run" {
	start_engine victoria-metrics
	now=$EPOCHSECONDS
	# sample SECONDS_AGO HOST LABELS FAMILY=VALUE...
	sample() {
		local each
		for each in "${@:4}"; do
			echo "hwtally_${each%=*}{instance=\"$2\",gpu=\"a100\"${3:+,$3}} ${each#*=} $((now - $1))000"
		done
	}
	fails_with 1 'has no samples of hwtally from' ask jobs
	{
		# A node that pushes every 5 minutes, just before its next sample arrives.
		sample 880 n1 '' seconds_total=300 memory_used_bytes=1
		sample 580 n1 '' seconds_total=600 memory_used_bytes=2
		for ago in 22 12; do sample $ago n2 '' seconds_total=$((100 - ago)) memory_used_bytes=3; done
		for ago in 11 1; do sample $ago n4 '' seconds_total=$((100 - ago)) memory_used_bytes=4; done
		sample 3000 n1 'jobid="7"' job_start_time_seconds=$((now - 4000)) job_wall_seconds=1000 \
			job_stop_time_seconds=$((now - 3000)) job_exit_status=9 job_system_seconds_total=8
		sample 3000 n1 'jobid="7",metric="cpu.ipc"' job_mean=3
		sample 3000 n1 'jobid="7",kind="slurm"' job_info=0
		sample 60 n1 'jobid="7"' job_start_time_seconds=$((now - 460)) job_wall_seconds=400 job_cpus=4 \
			job_reported_seconds=300 job_user_seconds_total=600 job_energy_gpu_joules_total=800
		sample 60 n1 'jobid="7",metric="power.gpu"' job_mean=5
		sample 60 n1 'jobid="7",kind="slurm"' job_info=1
	} | curl -fsS --noproxy '*' --data-binary @- "$engine/api/v1/import/prometheus"
	wait_until slowly engine_has 'last_over_time(hwtally_job_info[1h])'
	wait_until slowly engine_has 'sum(count_over_time(hwtally_memory_used_bytes[1h])) == 6'
	seen '.values[0].value == 2' snapshot --hosts n1 -m memory.used
	seen '[.series[].reasons[-1]] == ["offline", "waiting", null]' history -m memory.used --step 10s

	run -1 --separate-stderr ask report 7 --hosts 'n[1-3]' --format json
	holds "$words"'.hosts == ["n1"] and .state == "running" and .wallclock == 400 and .incomplete
		and (row("time.user") | [.total, .coverage]) == [600, 0.75]
		and [row("time.system", "cpu.ipc").total] == [null, null]
		and [row("energy.gpu", "power.gpu").total] == [800, 5] and .findings == []
		and [.notes[] | select(contains("no report"))]
			== ["n3 gave no report: the engine has no samples of it from that time"]' <<<"$output"
	run -1 --separate-stderr ask jobs --hosts 'n[1-3]' -m cpu.ipc --format json
	holds '.hosts == ["n1", "n2"] and [.failed[].host] == ["n3"] and .jobs[0].rows[0].total == null' <<<"$output"
}

@test "old samples are not shown as new, and each failure of an engine is named" {
	cd "$dir"
	background python3 -IS "$BATS_TEST_DIRNAME/client_stub.py" . 2>log
	wait_until test -s port
	cluster=(--cluster "127.0.0.1:$(<port)")
	reply() { printf 'HTTP/1.0 %s Stub\r\nContent-Type: application/json\r\n\r\n%s' "$@" >reply; }

	reply 200 "$(jq -n '{data: {result: [{new: 0, old: 200} | to_entries[] | . as $host
		| ("seconds_total", "memory_used_bytes") | {metric: {__name__: "hwtally_\(.)", instance: $host.key},
		values: [[now - $host.value - 60, "60"], [now - $host.value, "120"]] | map(.[0] |= floor)}]}}')"
	echo a-token-for-the-daemons-only >token
	HWTALLY_TOKEN_FILE=token run -3 --separate-stderr hwtally "${cluster[@]}" get memory.used
	[[ $output == 'new 120' && $stderr == *'old: the engine has no recent interval of it' ]]
	run ! grep -i authorization requests
	hwtally "${cluster[@]}" snapshot -m memory.used --token-file token --long |
		csv_to_json | holds 'map([.host, .value, .reason]) == [["new", "120", ""], ["old", "", "offline"]]'
	grep -q 'Bearer a-token' requests

	reply 200 "$(jq -n '{data: {result: [{info: 1, start_time_seconds: (now - 7200), wall_seconds: 60} | to_entries[]
		| {metric: {__name__: "hwtally_job_\(.key)", instance: "n1", jobid: "7", kind: "slurm"}, value: [0, "\(.value)"]}]}}')"
	hwtally "${cluster[@]}" report 7 --format json |
		holds '.state == "finished" and .incomplete and (.notes[0] | contains("never got the end"))'

	reply 422 '{"status": "error", "errorType": "execution", "error": "too many samples"}'
	fails_with 1 'cannot answer: too many samples' hwtally "${cluster[@]}" history
	# A page that is too large is asked for again, shorter.
	reply 200 ''
	truncate -s 257M reply
	fails_with 1 'is over 256 MiB' hwtally "${cluster[@]}" history
	[[ $(grep -o '%5B[0-9]*ms' requests | tail -2 | xargs) == '%5B300001ms %5B120001ms' ]]
	reply 404 '<html>'
	fails_with 1 'does not seem to be the base URL of Prometheus' hwtally "${cluster[@]}" jobs
	reply 200 '{"data": {"result": []}}'
	fails_with 1 'has no samples of hwtally from' hwtally "${cluster[@]}" snapshot
	fails_with 2 '--scope needs the nodes themselves' hwtally "${cluster[@]}" snapshot --scope cpu0
	kill -TERM "${started[0]}"
	wait "${started[0]}" || true
	fails_with 1 'no engine answers at' hwtally "${cluster[@]}" snapshot
}

# Push sends each interval's count, and a counter cannot fall back to a report that has less.
@test "a job's report has what it did in its last fraction of a second" {
	need_perf
	launch_node 1
	batch_job 1 4711 3
	switches() { node 1 /v1/jobs/4711 | jq -e "$words"'row("cpu.context_switches").cumulative'; }
	wait_until switches
	after() { node 1 "/v1/snapshot?metrics=cpu.busy&after=$1" | jq .seq; }
	now=$(after 0)
	now=$(after $((now / 5 * 5 + 4)))
	taskset -c 0 workload switches 100000
	after "$(($(after 0) + 1))"
	end_batch_job 1 4711
	switches | holds '. >= 100000'
}
