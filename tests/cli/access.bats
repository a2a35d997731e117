#!/usr/bin/env bats
# Who may see what: docs/security.md against a running daemon.
# shellcheck disable=SC2154,SC2034,SC2016 # helpers.bash's variables, and jq's

# bats file_tags=asan

load helpers

token=operator-token-0123456789
read_token=reader-token-0123456789

setup() {
	common_setup
	need_root
	export PYTHONDONTWRITEBYTECODE=1
	echo $token >"$dir/token"
	echo $read_token >"$dir/read-token"
	chown 65534 "$dir/token" "$dir/read-token"
	chmod 600 "$dir/token" "$dir/read-token"
	tokens=(--set "http.token_file=$dir/token" --set "http.read_token_file=$dir/read-token")
}

# Starts one with a network and an /etc/group of its own, which also listens beyond loopback.
start_exposed() {
	need ip
	unshare --net --mount true || missing 'it needs namespaces'
	echo hwtally:x:64000: >"$dir/group"
	launcher=(unshare --net --mount sh -ec 'ip link set lo up; ip address add 192.0.2.1 dev lo
		mount --bind "$0" /etc/group; exec "$@"' "$dir/group")
	start_daemon --user nobody --listen 192.0.2.1:7460 "${tokens[@]}"
	next_interval
}

# walk [OPTION...]: with the page in $page and the routes in $routes, if they are set.
walk() {
	nsenter --net --target "$daemon" python3 "$BATS_TEST_DIRNAME/access_walk.py" \
		"${page:-$root/docs/security.md}" "${routes:-$root/daemon/http/routes/table.c}" \
		"$socket" $token $read_token "$port" "$@"
}

reloads_are() { (($(grep -c 'reloaded the\|keeping the old' "$dir/log") == $1)); }

# reload N: for the Nth time.
reload() {
	kill -HUP "$daemon"
	wait_until reloads_are "$1"
}

bearing() { code tcp "${2:-/v1/status}" -H "Authorization: Bearer $1"; }

@test "every route follows the table for every caller, also as [access] changes" {
	start_exposed
	walk
	printf '[access]\nfast = anyone\n' >"$dir/hwtally.conf"
	reload 1
	walk --opened fast
	printf '[access]\npause = anyone\nanonymous = yes\n' >"$dir/hwtally.conf"
	reload 2
	walk --opened pause --anonymous
	contains "$(<"$dir/log")" 'tokens reach 192.0.2.1:7460 unencrypted'
	run ! grep -i -e "${token%?}" -e $read_token "$dir/log"
}

@test "the walk fails for a route without a rule, and for a rule that is not kept" {
	start_exposed
	echo '{ "GET", "/v1/new", RIGHT_READ, route_new },' | cat "$root/daemon/http/routes/table.c" - >"$dir/routes"
	routes=$dir/routes run -1 walk
	contains "$output" 'GET /v1/new has no rule'
	echo '{ "GET", "/metrics", RIGHT_READ, route_prometheus },' >"$dir/routes"
	echo '| `GET /metrics` | 401 | 403 | yes | yes | |' >"$dir/page"
	page=$dir/page routes=$dir/routes run -1 walk
	contains "$output" 'GET /metrics gave 200, not 403, to anyone'
}

@test "a listener beyond loopback needs a token or anonymous = yes" {
	for address in 0.0.0.0:7460 '[::]:7460' 192.0.2.1:7460; do
		run -2 hwtallyd -c /dev/null --check --listen "$address"
		contains "$output" "$address is beyond loopback"
	done
	hwtallyd -c /dev/null --check --listen 0.0.0.0:7460 --set access.anonymous=yes
	hwtallyd -c /dev/null --check --listen 0.0.0.0:7460 --set "http.read_token_file=$dir/token"
	run -2 hwtallyd -c /dev/null --check "${tokens[@]}" --set "http.read_token_file=$dir/token"
	contains "$output" 'the same token'
	echo "$token and more" >"$dir/token"
	run -2 hwtallyd -c /dev/null --check "${tokens[@]}"
	[[ $output == *'must hold just the token'* && $output != *$token* ]]
}

@test "with pause = anyone, a user cannot end another's pause" {
	start_daemon --set access.pause=anyone
	id=$(api /v1/pauses -X POST | jq -r .id)
	[[ $(code tcp "/v1/pauses/$id" -X DELETE) == 403 ]]
	run -0 as_nobody curl -s --unix-socket "$socket" -X DELETE "http://localhost/v1/pauses/$id"
	contains "$output" "somebody else's"
	id=$(tcp /v1/pauses -X POST | jq -r .id)
	[[ $(code api "/v1/pauses/$id" -X DELETE) == 200 ]]
}

@test "with pause = anyone, one user cannot take every pause, nor can all users take root's" {
	start_daemon --set access.pause=anyone "${tokens[@]}"
	granted() { "$@" -X POST | jq -s 'map(select(.id)) | length'; }
	user() {
		setpriv --reuid "$1" --regid "$1" --clear-groups \
			curl -s --unix-socket "$socket" 'http://localhost/v1/pauses#[1-70]' "${@:2}"
	}
	[[ $(granted user 64001) == 64 && $(granted tcp '/v1/pauses#[1-70]') == 64 ]]
	[[ $(granted user 64002) == 64 && $(granted user 64003) == 0 ]]
	[[ $(code api /v1/pauses -X POST) == 201 ]]
	[[ $(code tcp /v1/pauses -X POST -H "Authorization: Bearer $token") == 201 ]]
}

@test "a reload rotates a token and ends its streams, but keeps one that only root can read" {
	chown 0 "$dir/read-token"
	start_daemon --user nobody "${tokens[@]}"
	background tcp /v1/stream -N -H "Authorization: Bearer $token" -o "$dir/stream"
	wait_until grep -q '^data:' "$dir/stream"
	printf 'rotated-0123456789\r\n' >"$dir/token"
	reload 1
	[[ $(bearing $token) == 401 && $(bearing rotated-0123456789) == 200 ]]
	[[ $(bearing $read_token) == 200 ]]
	contains "$(<"$dir/log")" 'so the token stays as it was'
	wait_until grep -q '"unauthorized"' "$dir/stream"
}

@test "TLS: the client needs the CA, sends its token, and plain HTTP gets nothing" {
	need openssl
	for name in node other; do
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
			-addext subjectAltName=IP:127.0.0.1 -keyout "$dir/$name.key" -out "$dir/$name.pem" 2>/dev/null
	done
	run -2 hwtallyd -c /dev/null --check --set "http.tls_cert=$dir/node.pem" \
		--set "http.tls_key=$dir/other.key"
	contains "$output" 'not a PEM certificate and its unencrypted key'

	start_daemon --user nobody "${tokens[@]}" --set "http.tls_cert=$dir/node.pem" \
		--set "http.tls_key=$dir/node.key"
	get=(hwtally --url "https://127.0.0.1:$port" get memory.used --window 50ms)
	run -0 "${get[@]}" --ca-file "$dir/node.pem" --token-file "$dir/read-token"
	run -1 "${get[@]}" --ca-file "$dir/node.pem"
	contains "$output" 'for operators'
	run -1 "${get[@]}" --ca-file "$dir/other.pem" --token-file "$dir/read-token"
	contains "$output" certificate
	run ! tcp /healthz
}

@test "at an interval of 10 ms, others see only tenths of a second on every route" {
	need_perf
	start_daemon --interval 10ms --set store.flush=100ms
	query=metrics=cpu.context_switches
	wait_until tcp '/v1/snapshot?after=100' -f

	# A window that starts at a late tick is short by less than two intervals.
	tcp "/v1/snapshot?$query#[1-40]" --rate 100/s >"$dir/snapshots"
	holds -s 'all(.seconds > 0.08 and .seq % 10 == 0)' <"$dir/snapshots"
	seq=$(tail -n 1 "$dir/snapshots" | jq .seq)
	tcp "/v1/snapshot?$query&since=[$((seq - 9))-$((seq + 9))]" >"$dir/since"
	holds -s 'map(select(.seq)) | length >= 10 and all(.seconds > 0.08 and .seq % 10 == 0)' <"$dir/since"
	tcp "/v1/snapshot?$query&after=$seq" | holds '.seq % 10 == 0'
	tcp "/v1/stream?$query" -N 2>/dev/null | sed -n 's/^data: //p;6q' | holds -s 'length > 0 and all(.seconds > 0.08)'
	tcp /v1/value/cpu.context_switches -o /dev/null -w '%header{hwtally-seconds}' | holds '. > 0.08'
	[[ $(code tcp "/v1/stream?$query&interval=10ms") == 403 ]]
	api "/v1/snapshot?$query#[1-40]" --rate 100/s | holds -s 'any(.seconds < 0.05)'

	# The total can change only as often as a tenth ends.
	before=$(api /v1/status | jq .seq)
	totals=$(tcp "/metrics?$query#[1-60]" --rate 100/s | grep '^hwtally_cpu_context' | sort -u | wc -l)
	((totals >= 1 && totals <= ($(api /v1/status | jq .seq) - before) / 10 + 2))

	tcp "/v1/history?$query&from=-10s" | holds '.times | length > 0 and length <= 101 and all(endswith("00000Z"))'
	api "/v1/history?$query&from=-10s" | holds '.times | any(endswith("00000Z") | not)'
	[[ $(code tcp "/v1/history?$query&from=-50ms&total=yes") == 403 ]]
}

@test "a page of another site can neither read nor post, even through DNS rebinding" {
	start_daemon --set access.pause=anyone "${tokens[@]}"
	for header in 'Origin: https://example.org' 'Origin: null' "Origin: http://127.0.0.1:1$port" \
		'Sec-Fetch-Site: cross-site' 'Sec-Fetch-Site: same-site' "Host: example.org:$port" \
		"Host: localhost.example.org:$port" "Host: 127.0.0.1.example.org:$port"; do
		echo "$header"
		[[ $(code tcp /v1/snapshot -H "$header") == 403 ]]
		[[ $(code tcp /v1/pauses -X POST -H "$header") == 403 ]]
	done
	[[ $(code tcp /v1/pauses -X POST -H "Host: example.org:$port" -H "Origin: http://example.org:$port" \
		-H 'Sec-Fetch-Site: same-origin') == 403 ]]
	api /v1/pauses | holds '.pauses == []'
	run -0 tcp /v1/pauses -i -X OPTIONS -H 'Origin: https://example.org'
	[[ ${output,,} != *access-control* ]]

	for host in "localhost:$port" "[::1]:$port" "$(api /v1/status | jq -r .host)"; do
		[[ $(code tcp /v1/snapshot -H "Host: $host" -H "Origin: http://$host") == 200 ]]
	done
	[[ $(code tcp /v1/snapshot -H 'Host: example.org' -H "Authorization: Bearer $read_token") == 200 ]]
}

@test "users who take all that the limits allow do not lock out root" {
	start_daemon "${tokens[@]}" --set access.fast=anyone
	python3 "$BATS_TEST_DIRNAME/access_crowd.py" "$socket" "$port" $token
}

@test "a large request is refused, and the next is served" {
	start_daemon
	long=$(printf '%20000s' '' | tr ' ' x)
	[[ $(code tcp "/v1/snapshot?metrics=$long") == 414 ]]
	[[ $(code tcp /v1/snapshot -H "Long: $long") == 431 ]]
	[[ $(code api /v1/pauses -d x) == 413 ]]
	[[ $(code tcp /healthz) == 200 ]]
}
