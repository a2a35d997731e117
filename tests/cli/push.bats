#!/usr/bin/env bats
# hwtally push, from a real daemon to real engines.
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers
load engine

faults=hwtally_cpu_page_faults_total

samples() { promql "$1[1h]" | jq -c '.[0].values // [] | map([.[0], (.[1] | tonumber)])'; }
has_reached() { samples "$faults" | holds ".[-1][0] >= $1"; }

# The engine's newest total is the node's at that time, and no sample would make rate() see a reset.
matches_node() {
	local series total
	series=$(samples "$faults")
	total=$(api "/v1/history?metrics=cpu.page_faults&total=yes&to=$(jq '.[-1][0] + 0.001' <<<"$series")" |
		jq '.series[0].count')
	holds --argjson total "$total" '.[0][1] == 0 and map(.[1]) == (map(.[1]) | sort) and
		$total > 0 and (.[-1][1] / $total - 1 | fabs) < 1e-4' <<<"$series"
}

start_gate() {
	rm -f "$dir/gate.port"
	background python3 "$BATS_TEST_DIRNAME/push_gate.py" "$dir" "$engine_write" "$@"
	wait_until test -s "$dir/gate.port"
	gate=127.0.0.1:$(<"$dir/gate.port")/api/v1/write
}

mood() { echo "$*" >"$dir/gate.mood"; }
push_once() { hwtally push --once --interval 1s --state "$dir/push.json" "$@"; }
has_news() { api "/v1/totals?step=1s&after=$(jq -r '.cursor // ""' "$dir/push.json")" | holds ".points | length >= $1"; }

@test "a minute without the engines is filled in, with a job and a restart of the daemon in it" {
	need_perf
	start_daemon --interval 500ms --set jobs.track=none
	engines=(prometheus victoria-metrics)
	for name in "${engines[@]}"; do
		start_engine "$name"
		background hwtally push --interval 1s --state "$dir/$name.json" --label cluster='a "b"' \
			"$engine_write" 2>"$dir/$name.log"
		wait_until slowly engine_has "$faults{instance=\"$(uname -n)\", job=\"hwtally\", cluster='a \"b\"'}"
		stop_engine
	done
	down=$EPOCHSECONDS
	hwtally run -o "$dir/report" -- perl -e '$x = 1 x 20e6; sleep 3; $y = 1 x 20e6; sleep 3; exit 7' || true
	job=$(api /v1/jobs | jq -c '.jobs[0]')
	job_faults=$(api "/v1/jobs/$(jq -r .job <<<"$job")?metrics=cpu.page_faults" | jq '.rows[0].cumulative')
	stop_daemon
	start_daemon --interval 500ms --set jobs.track=none
	sleep $((down + 60 - EPOCHSECONDS))

	for name in "${engines[@]}"; do
		start_engine "$name"
		wait_until slowly has_reached $((down + 59))
		matches_node
		samples "$faults" | holds "map(select(.[0] > $down and .[0] < $down + 60)) | length >= 30"
		# VictoriaMetrics rounds the last digits.
		samples hwtally_job_cpu_page_faults_total | holds --argjson total "$job_faults" \
			'map(.[1] | select(. >= 0)) | .[0] == 0 and . == sort and
			(.[-1] / $total - 1 | fabs) < 1e-9 and any(. > 0.3 * $total and . < 0.8 * $total)'
		samples hwtally_job_exit_status | holds '.[0][1] == 7'
		run ! engine_has hwtally_job_info
		# Every name of a scrape is there, but for the daemon's start. An idle disk has no latency.
		diff <(api /metrics | grep -o '^hwtally_[a-z_]*' | grep -v '_job_\|start_time\|coverage\|latency' | sort -u) \
			<(promql '{instance=~".+"}' | jq -r '.[].metric.__name__' | grep -v '_push_\|coverage\|latency' | sort -u)
		stop_engine
		grep 'cannot write to.*trying again' "$dir/$name.log"
		grep 'pushing again' "$dir/$name.log"
	done
}

@test "push killed after the engine has taken a page counts it once" {
	need_perf
	start_daemon --set jobs.track=none
	for name in victoria-metrics prometheus; do
		# Without a window for late samples, Prometheus rejects a page that it has had.
		mkdir "$dir/$name" && touch "$dir/$name/config.yml"
		start_engine "$name"
		start_gate
		rm -f "$dir/push.json" "$dir/gate.held" "$dir/gate.mood"
		push_once "http://$gate"
		wait_until slowly has_news 2
		mood hold
		background hwtally push --interval 1s --state "$dir/push.json" "http://$gate"
		wait_until test -e "$dir/gate.held"
		run -1 push_once "$engine_write"
		contains "$output" 'another push is using'
		kill -KILL "${started[-1]}"
		wait "${started[-1]}" || true

		now=$EPOCHSECONDS
		wait_until slowly has_news 4
		run push_once "$engine_write"
		[[ $status == 0 || ($name == prometheus && $output == *'out of order'*) ]]
		wait_until slowly has_reached $((now - 1))
		matches_node
		stop_engine
	done
}

@test "credentials, TLS, and an engine that will not have it" {
	need_perf
	start_daemon --set jobs.track=none
	start_engine victoria-metrics
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gate \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$dir/key" -out "$dir/cert" 2>/dev/null
	cat "$dir/cert" "$dir/key" >"$dir/both"
	start_gate --tls "$dir/both"
	tls=(--write-ca-file "$dir/cert" --write-cert-file "$dir/cert" --write-key-file "$dir/key")
	fails() {
		run -1 push_once "${@:2}"
		contains "$output" "$1"
		[[ $output != *sesame* && $output != *$'\e'* ]]
		holds '.cursor == null' <"$dir/push.json"
	}
	fails 'cannot trust' "https://$gate"
	fails 'cannot write to' --write-ca-file "$dir/cert" "https://$gate"
	fails 'answered 400' "$engine/api/v1/wrong"
	wait_until slowly has_news 4
	for trouble in 'login:a web page' 'answer 503:503 (not' 'answer 429:429' 'demand nobody:401'; do
		mood "${trouble%:*}"
		fails "${trouble#*:}" "${tls[@]}" "https://me:sesame@$gate?key=sesame"
	done

	# The size of a request for one point, by trying.
	for ((size = 500; size < 9000; size += size / 10)); do
		mood limit "$size"
		! push_once "${tls[@]}" "https://$gate" || break
	done
	((size > 500 && size < 9000))

	printf '\xef\xbb\xbfopen sesame\r\n' >"$dir/password"
	mood "demand Basic $(printf 'a@b:open sesame' | base64)|X-Scope-OrgID: hpc"
	push_once "${tls[@]}" --write-password-file "$dir/password" --write-header 'X-Scope-OrgID: hpc' \
		"https://a%40b@$gate"
	echo sesame >"$dir/token"
	mood 'demand Bearer sesame'
	push_once "${tls[@]}" --write-token-file "$dir/token" "https://$gate"

	wait_until slowly has_news 1
	mood answer 400
	run -1 push_once "${tls[@]}" "https://$gate"
	contains "$output" 'are left out, since'
	wait_until slowly has_news 1
	push_once "$engine_write"
	wait_until slowly engine_has 'hwtally_push_rejected_samples_total > 0'
	matches_node
}

@test "mistakes are named at once, and a damaged state is left alone" {
	url=http://127.0.0.1:1/api/v1/write
	refuses() {
		run "-$1" hwtally push --state "$dir/push.json" "${@:3}"
		contains "$output" "$2"
	}
	refuses 2 'must be like' metrics:8428
	refuses 2 /api/v1/write http://127.0.0.1:1
	refuses 2 'whole seconds' --interval 1500ms "$url"
	refuses 2 'three times' --backfill 20s "$url"
	refuses 2 NAME=VALUE --label rack "$url"
	refuses 2 'one line' --write-header $'A: b\r\nC: d' "$url"
	refuses 2 'cannot set content-encoding' --write-header 'content-encoding: gzip' "$url"
	refuses 2 'cannot set User-Agent' --write-header 'User-Agent: other' "$url"
	refuses 2 'needs a user' --write-password-file "$dir/none" "$url"
	refuses 2 'No such file' --write-token-file "$dir/none" "$url"
	refuses 2 'is not a file' --state "$dir" "$url"
	echo '{"format": 1, "cursor"' | tee "$dir/before" >"$dir/push.json"
	refuses 1 damaged "$url"
	cmp "$dir/before" "$dir/push.json"
	echo '{"format": 2}' >"$dir/push.json"
	refuses 1 'format 2' "$url"
}

@test "any address of loopback is kept from a proxy, and is not warned of as unencrypted" {
	start_daemon --listen 127.0.0.2:0
	place=$(sed -n 's/.*listening on \(127.0.0.2:\)/\1/p' "$dir/log")
	# The daemon is no engine, but its refusal shows that the request came.
	http_proxy=unsupported://$place no_proxy='' NO_PROXY='' run -1 push_once "http://me:secret@$place/api/v1/write"
	contains "$output" "$place/api/v1/write answered 4"
	[[ $output != *unencrypted* ]]
}

@test "the unit is hardened" {
	need systemd-analyze
	systemd-analyze security --offline=true --threshold=20 "$build/systemd/hwtally-push.service"
}
