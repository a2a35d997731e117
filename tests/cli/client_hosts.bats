#!/usr/bin/env bats
# --hosts against real daemons on loopback addresses.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load client
load client_fleet

has_past() { node "$1" '/v1/history?metrics=cpu.busy' | holds '.times | length >= 7'; }

@test "sixteen daemons, one of them stopped, answer within the timeout" {
	for n in {1..16}; do launch_node "$n" --interval 1s --set store.path=none; done
	for n in {1..16}; do wait_until node "$n" /healthz; done
	hosts="127.0.0.[1-16]:$port"
	hwtally snapshot --hosts "$hosts" -m memory.used --timeout 1m --format json |
		holds --arg hosts "$hosts" '.failed == [] and ([.values[].host] | unique | length) == 16'

	kill -STOP "${nodes[7]}"
	SECONDS=0
	run -1 --separate-stderr hwtally --hosts "$hosts" snapshot -m memory.used,cpu.busy \
		--timeout 3s --format json
	((SECONDS < 10)) # which is how long a single daemon gets
	[[ $stderr == "hwtally: 127.0.0.7:$port: no answer within 3s" ]]
	holds --arg stopped "127.0.0.7:$port" '(.hosts | length) == 15
		and [.failed[] | [.host, .reason]] == [[$stopped, "timeout"]]
		and ([.values[] | select(.metric == "memory.used" and .value > 0)] | length) == 15
		and [.values[] | select(.host == $stopped) | [.value, .reason]]
			== [[null, "timeout"], [null, "timeout"]]' <<<"$output"

	# More hosts than the usual limit on open files: here, many ways to one daemon.
	for n in {1..300}; do ln "$dir/n1/api.sock" "$dir/$n.sock"; done
	ulimit -Sn 256
	hwtally get memory.used --hosts "unix:$dir/[1-300].sock" --timeout 1m >"$dir/out"
	[[ $(grep -c '^unix:.*sock [0-9]' "$dir/out") == 300 ]]
}

@test "each verb and format tells the hosts apart, and shows one that is not there" {
	launch_node 1 --set access.jobs=anyone --set 'metrics.twice=2 * cpu.page_faults'
	launch_node 2 --set access.jobs=anyone
	batch_job 1 4711 3
	batch_job 2 4711 5
	batch_job 2 4712 4
	wait_until has_past 1
	wait_until has_past 2
	wait_until node 2 /v1/jobs/4712
	wait_until node 2 /v1/jobs/4711
	wait_until node 1 /v1/jobs/4711
	a=127.0.0.1:$port b=127.0.0.2:$port gone=127.0.0.3:$port
	ask() { hwtally --hosts "127.0.0.[1-3]:$port" --timeout 1m "$@"; }
	named=(--arg a "$a" --arg b "$b" --arg gone "$gone")

	run -1 --separate-stderr ask snapshot
	contains "${lines[0]}" '2 of 3 hosts, '
	[[ ${lines[1]} == HOST*cpu.busy* && ${lines[2]} == "$a "*%* && ${lines[4]} == "$gone "*unreachable ]]
	[[ $stderr == "hwtally: $gone: Connection refused" ]]
	run -1 --separate-stderr ask get memory.used
	[[ ${#lines[@]} == 2 && ${lines[1]} =~ ^$b\ [0-9.]+$ ]]
	run -1 --separate-stderr ask snapshot -m memory.used --format csv
	csv_to_json <<<"$output" | holds "${named[@]}" \
		'map([.host, .["memory.used<node> [B]"] != ""]) == [[$a, true], [$b, true], [$gone, false]]'
	run -1 --separate-stderr ask snapshot -m twice --long
	csv_to_json <<<"$output" | holds 'map(.reason) == ["", "refused", "unreachable"]'
	contains "$stderr" "$b: unknown metric 'twice'"
	fails_with 2 "did you mean 'cpu.busy'" ask snapshot -m cpu.bussy
	fails_with 1 "no host answered; $gone: Connection refused" hwtally get cpu.busy --hosts "$gone"

	range=(-m cpu.page_faults --from "$(date -d -1min +%s)" --to "$(node 2 '/v1/history?metrics=cpu.busy' | jq -r '.times[-3]')")
	run -1 --separate-stderr ask history "${range[@]}" --step 1s --format json
	holds "${named[@]}" --argjson own "$(on_node 2 history "${range[@]}" --step 1s --format json)" '
		(.times | length) as $n | (.times | index($own.times[0])) as $first
		| [.series[] | [.host, (.values | length)]] == [[$a, $n], [$b, $n], [$gone, $n]]
		and .series[1].values[$first:$first + ($own.times | length)] == $own.series[0].values
		and (.series[2].reasons | unique) == ["unreachable"]' <<<"$output"
	run -1 --separate-stderr ask history "${range[@]}" --step 1s --long
	diff <(grep ",$b,.*,,.$" <<<"$output" | cut -d, -f1,2,4-) \
		<(on_node 2 history "${range[@]}" --step 1s --long | grep ',,.$' | cut -d, -f1,2,4-)
	run -1 --separate-stderr ask history "${range[@]}"
	[[ ${lines[0]} == TIME*HOST*cpu.page_faults && ${lines[3]} == *"$gone "*unreachable ]]
	run -1 --separate-stderr ask history "${range[@]}" --total --format csv
	csv_to_json <<<"$output" | holds "${named[@]}" \
		--argjson own "$(on_node 2 history "${range[@]}" --total --format json)" \
		'map(.host) == [$a, $b, $gone] and (.[1].count | tonumber) == $own.series[0].count'

	run -1 --separate-stderr ask jobs --sort -time.user --limit 2 --format json
	holds "${named[@]}" '[.jobs[] | [.host, .job]] == [[$b, "4711"], [$b, "4712"]]' <<<"$output"
	run -1 --separate-stderr ask jobs
	contains "$output" 'Hosts that did not answer, so that their jobs are missing: 1'
	run -1 --separate-stderr ask report 4711 --format json
	holds "${named[@]}" "$words"'.hosts == [$a, $b] and .incomplete and .n_cpus == 2
		and (row("time.user") | [.total, .min, .max]) == [8, 3, 5]
		and .notes == ["\($gone) gave no report: Connection refused"]' <<<"$output"
	hwtally report 4712 --hosts "$a,$b" --format json | holds "${named[@]}" '.hosts == [$b] and (.incomplete | not)'
	fails_with 1 "no host has a job '9' that you may see; $gone gave no report" ask report 9
}

@test "a daemon that goes by two names counts once in a report" {
	for n in 1 2; do
		launch_node $n --set access.jobs=anyone
		batch_job $n 4711 $n
		wait_until node $n /v1/jobs/4711
	done
	run -0 --separate-stderr hwtally report 4711 --format json --timeout 1m \
		--hosts "127.0.0.[1-2]:$port,unix:$dir/n1/api.sock"
	holds "$words"'.tasks == 2 and row("time.user").total == 3 and (.incomplete | not)' <<<"$output"
	contains "$stderr" 'n1/api.sock is a daemon that --hosts has named already'
	hwtally jobs --format json --timeout 1m --hosts "127.0.0.[1-2]:$port,unix:$dir/n1/api.sock" |
		holds '.jobs | length == 2'
}

@test "every host gets the token, and has its certificate checked" {
	need openssl
	openssl req -x509 -newkey ed25519 -nodes -subj /CN=nodes -days 1 -out "$dir/nodes.pem" \
		-addext subjectAltName=IP:127.0.0.1,IP:127.0.0.2 -keyout "$dir/nodes.key" 2>/dev/null
	(umask 077 && echo 0123456789abcdef0123456789abcdef >"$dir/token")
	(umask 077 && echo another-token-0123456789abcdef >"$dir/other")
	tls=(--set "http.tls_cert=$dir/nodes.pem" --set "http.tls_key=$dir/nodes.key")
	launch_node 1 "${tls[@]}" --set "http.token_file=$dir/token"
	launch_node 2 "${tls[@]}" --set "http.token_file=$dir/other"
	launch_node 3 "${tls[@]}" --set "http.token_file=$dir/token"
	wait_until node 2 /healthz
	wait_until node 3 /healthz
	run -1 --separate-stderr hwtally get memory.used --hosts "https://127.0.0.[1-3]:$port" \
		--ca-file "$dir/nodes.pem" --token-file <(cat "$dir/token") --timeout 1m --format json
	holds '[.values[].reason] == [null, "denied", "failed"]' <<<"$output"
	contains "$stderr" "cannot trust https://127.0.0.3:$port"
}

@test "what cannot go with --hosts is refused" {
	hosts=(--hosts 127.0.0.1:1)
	fails_with 2 "unknown option '--hosts' for status; it is for snapshot, get, " hwtally "${hosts[@]}" status
	fails_with 2 "unknown option '--cluster' for watch; it is for " hwtally watch --cluster 127.0.0.1:1
	fails_with 2 'either --hosts or --url' hwtally snapshot "${hosts[@]}" --url 127.0.0.1:1
	fails_with 2 "--db is one node's" hwtally history "${hosts[@]}" --db x
	fails_with 2 "'a/b.json' is not the id of a job" hwtally report "${hosts[@]}" a/b.json
	fails_with 2 '--timeout is for --hosts and --cluster' hwtally jobs --timeout 1s
	fails_with 2 "--hosts: '127.0.0.[2-1]' has a range that runs backwards" hwtally history --hosts '127.0.0.[2-1]'
}
