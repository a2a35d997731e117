#!/usr/bin/env bats
# pause, resume and the token, against the real daemon.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load client

setup() {
	common_setup
	cd "$dir" || return
	(umask 077 && printf '\xef\xbb\xbf0123456789abcdef\r\n' >token)
	start_daemon --set http.token_file="$dir/token"
}

pauses_are() { api /v1/pauses | holds ".pauses | $1"; }

# A jq filter for the length of a pause in seconds.
seconds='([.until, .from] | map(.[:19] + "Z" | fromdate) | .[0] - .[1])'

@test "pause prints an id, and resume ends that one or all" {
	first=$(hwtally pause)
	second=$(hwtally pause --for 5m)
	pauses_are "map([.id, $seconds]) == [[\"$first\", 3600], [\"$second\", 300]]"
	contains "$(hwtally status)" "$second of uid $EUID, until"
	hwtally resume "$first"
	pauses_are "map(.id) == [\"$second\"]"
	fails_with 2 "$first" hwtally resume "$first"
	hwtally pause
	hwtally resume
	pauses_are 'length == 0'
	contains "$(hwtally resume 2>&1)" 'were not paused'
}

@test "a command runs under a short pause that ends with it, and keeps its streams and status" {
	hwtally pause hwtally status --format json | holds ".pauses | map($seconds) == [60]"
	hwtally pause --for 20s -- hwtally status --format json | holds ".pauses | map($seconds) == [20]"
	[[ $(hwtally pause -- cat <<<'in and out') == 'in and out' ]]
	[[ $(hwtally pause -- ls /proc/self/fd) == "$(ls /proc/self/fd)" ]]
	run -42 hwtally pause -- sh -c 'exit 42'
	run -137 hwtally pause -- sh -c 'kill -KILL $$'
	run -126 hwtally pause -- ./token
	run -127 hwtally pause -- ./absent
	contains "$output" 'cannot run ./absent'
	pauses_are 'length == 0'
}

@test "a command that outlasts --for is warned of, however soon it ends" {
	hwtally pause --for 100ms -- sh -c \
		'for _ in $(seq 50); do [ -s said ] && break; sleep 0.1; done' 2>said
	contains "$(<said)" 'the time given with --for is up'
}

@test "a command's pause is renewed without a gap, and signals are passed on" {
	background hwtally pause -- bash -c \
		'trap "exit 9" TERM; touch ready; while [[ -e ready ]]; do sleep 0.1; done'
	client=$!
	wait_until test -e ready
	first=$(api /v1/pauses | jq .pauses[0].id)
	renewed() {
		sleep 0.5
		api /v1/pauses | tee -a seen | holds ".pauses | length == 1 and .[0].id != $first"
	}
	wait_until renewed
	holds 'all(.pauses | length >= 1)' -s <seen
	kill -TERM "$client"
	status=0
	wait "$client" || status=$?
	[[ $status == 9 ]]
	pauses_are 'length == 0'
}

@test "over TCP, pausing takes the token, and resume ends only the token's pauses" {
	local_id=$(hwtally pause)
	export HWTALLY_URL=http://127.0.0.1:$port
	fails_with 1 'for operators' hwtally pause
	echo wrong >wrong
	fails_with 1 'not a bearer token' hwtally pause --token-file wrong
	hwtally pause --token-file token
	pauses_are 'length == 2'
	HWTALLY_TOKEN_FILE=token hwtally resume
	pauses_are "map(.id) == [\"$local_id\"]"
}
