#!/usr/bin/env bats
# A run's own CPUs and memory in use: live, in its timeline, in the history and in Prometheus.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

setup() {
	report_setup
	need_perf
}

# Holds that many MiB, says so, and then evaluates its second argument until the file "stop" is there.
holder='import os, sys, time
held = b"x" * (int(sys.argv[1]) << 20)
open("holding" + sys.argv[1], "w").close()
while not os.path.exists("stop"): eval(sys.argv[2])'

work='sum(range(100000))'
mib=1048576
is_about='def about($mib): . >= $mib * 1048576 and . < ($mib + 20) * 1048576; '

# Of each row of a timeline: its seconds, CPUs and bytes.
timeline() {
	csv_to_json | jq 'map({seconds: .seconds, cpus: .["cpu.used<job> [CPUs]"],
		bytes: .["memory.used<job> [B]"]} | map_values(tonumber? // null))'
}

# The timeline's rows add up to the report's CPU time, and to its mean memory.
timeline_agrees() {
	timeline <t.csv | holds --slurpfile report r.json "$is_about"'
		($report[0].rows | map({(.metric): .}) | add) as $rows |
		($rows["time.user"].total + $rows["time.system"].total) as $used |
		(map(.seconds * .bytes) | add / $report[0].wallclock) as $mean |
		(map(.seconds * .cpus) | add / $used - 1 | fabs) < 0.05 and (.[-2].bytes | about(100)) and
		($rows["cpu.used"].cumulative / $used - 1 | fabs) < 1e-6 and
		($rows["memory.used"] | (.total / $mean - 1 | fabs) < 0.2 and .total <= $rows["memory.peak"].total and
			all(.flags[]?; . != "shared"))'
}

seconds_stored() {
	api "/v1/history?metrics=memory.used&scope=job:$1" | jq -e '[.series[0].values[] | numbers | select(. > 1e8)] | length > 3'
}

# bats test_tags=alone
@test "a run has its own memory and CPUs everywhere, whatever its neighbour holds" {
	start_daemon --set store.flush=200ms --set sample.interval=500ms
	hwtally run -o hog.json python3 -c "$holder" 500 'time.sleep(0.1)' &
	hog=$!
	hwtally run -o r.json --timeline t.csv python3 -c "$holder" 100 "$work" &
	busy=$!
	wait_until test -e holding100
	wait_until test -e holding500
	id=$(hwtally jobs --format json | jq -r '.jobs[] | select(.command | contains(" 100 ")).job')
	wait_until seconds_stored "$id"
	hwtally snapshot --scope "job:$id" -m memory.used,cpu.used --format json >live.json
	hwtally jobs --state running --sort -time.user --format json >running.json
	api /metrics >page
	touch stop
	wait $hog $busy

	holds "$is_about"'.values | (.[0].value | about(100)) and .[1].value > 0.05 and .[1].value < 1.1 and
		all(.flags == null)' <live.json
	holds --arg id "$id" "$is_about"'.jobs[0] | .job == $id and
		(.rows | map({(.metric): .total}) | add | .["time.user"] > 0.2 and (.["memory.peak"] | about(100)))' \
		<running.json
	awk -v id="$id" '$1 == "hwtally_job_memory_used_bytes{jobid=\"" id "\"}" { print $2 }' page |
		holds ". >= 100 * $mib and . < 120 * $mib"
	awk -v id="$id" '$1 == "hwtally_job_cpu_used_seconds_total{jobid=\"" id "\"}" { print $2 }' page |
		holds '. > 0.2'
	hwtally history --scope "job:$id" -m memory.used,cpu.busy --format json | holds "$is_about"'
		(.series[0].values | map(numbers) | max | about(100)) and .series[1].reason == "unsupported"'
	timeline_agrees
}

# bats test_tags=alone
@test "so it has without a daemon" {
	(wait_until test -e holding100 && sleep 1.5; touch stop) &
	hwtally run -o r.json --timeline t.csv --interval 200ms python3 -c "$holder" 100 "$work"
	timeline_agrees
}

# A row has no value if the client's look came late. The next row's value then covers the wait too.
@test "the history and the timeline have the CPU time of a privileged program" {
	need_root
	start_daemon --set store.flush=200ms
	install -o 65534 -m 4755 "$(command -v sha256sum)" gains
	for url in "$HWTALLY_URL" "unix:$dir/nothing"; do
		HWTALLY_URL=$url run -124 hwtally run -o r.json --timeline t.csv timeout 1.5 ./gains /dev/zero
		timeline <t.csv | holds --argjson used "$(row cpu.used <r.json | jq .cumulative)" \
			'$used > 0.05 and (reduce .[] as $row ({sum: 0, wait: 0}; .wait += $row.seconds |
				if $row.cpus then {sum: (.sum + .wait * $row.cpus), wait: 0} else . end) | .sum) > 0.7 * $used'
	done
	id=$(hwtally jobs --format json | jq -r '.jobs[0].job')
	total() { api "/v1/history?metrics=cpu.used&scope=job:$id&total=yes"; }
	has_end() { total | holds --arg stop "$(api "/v1/jobs/$id" | jq -r .stop)" '.times[0] >= $stop'; }
	wait_until has_end
	stop_daemon
	hwtally history --db "$dir/state/history.db" -m cpu.used --scope "job:$id" --total --format json >total.json
	start_daemon
	holds --argjson used "$(api "/v1/jobs/$id" | row cpu.used | jq .cumulative)" \
		'.series[0].count / $used - 1 | fabs < 0.03' <total.json
}

@test "the time in which the client was stopped is not in the mean" {
	hwtally run -o r.json sh -c 'sleep 0.5; kill -STOP $PPID; sleep 3; kill -CONT $PPID; sleep 0.5'
	row memory.used <r.json | holds '.coverage < 0.6'
}
