#!/usr/bin/env bats
# The client without a real daemon: help, mistakes, and replies that only a stub gives on demand.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load client

setup() {
	common_setup
	cd "$dir" || return
}

# start_stub [CERTIFICATE KEY]
start_stub() {
	background python3 -IS "$BATS_TEST_DIRNAME/client_stub.py" . "$@" 2>log
	wait_until test -s port
	HWTALLY_URL=http${1:+s}://127.0.0.1:$(<port)
}

# reply STATUS TYPE BODY
reply() { printf 'HTTP/1.0 %s Stub\r\nContent-Type: %s\r\n\r\n%s' "$@" >reply; }

# snapshot SCOPE...: one with a value of 1 W for each scope.
snapshot() {
	jq -cn '{host: "n1", seq: 1, time: "2026-12-25T10:00:01.000000Z", seconds: 1, values:
		[$ARGS.positional[] | {metric: "m", scope: ., unit: "W", value: 1, coverage: 1}]}' --args "$@"
}

# Runs a command as an ordinary user, with a network and a /run of its own.
isolated() {
	unshare -rmn sh -c 'mount -t tmpfs none /run && ip link set lo up &&
		ip address add 192.0.2.1/32 dev lo && exec unshare --map-user=1000 "$@"' sh "$@"
}

need_isolation() {
	isolated true || missing 'it needs user namespaces and ip'
}

@test "the manual has every verb and option of --help" {
	hwtally --help >help
	mapfile -t verbs < <(sed -n '/^Verbs:/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p' help)
	((${#verbs[@]} >= 6))
	cat "$BATS_TEST_DIRNAME"/../../man/hwtally{,-*}.1.scd >manual 2>/dev/null || true
	for verb in "${verbs[@]}"; do
		grep -qE "\*(hwtally )?$verb\*" manual || { echo "no verb $verb"; false; }
		# shellcheck disable=SC2086 # a verb may be two words
		hwtally $verb --help >>help
	done
	sed -n 's/^  \(-.,\)\? *\(--[a-z-]*\).*/\2/p' help | sort -u | while read -r option; do
		grep -qF -- "*$option*" manual || { echo "no option $option"; false; }
	done
	[[ $(hwtally --version) == 'hwtally '[0-9]* ]]
}

@test "a mistake gets one sentence and status 2, before any daemon is asked" {
	fails_with 2 'name a verb' hwtally
	fails_with 2 "did you mean 'snapshot'?" hwtally snapshto
	fails_with 2 "did you mean 'gpu decode'?" hwtally gpu load.record
	fails_with 2 "did you mean '--interval'?" hwtally watch --intervall 1s
	fails_with 2 "did you mean '--format json'?" hwtally snapshot --json
	fails_with 2 "--interval: 'soon' is not a duration" hwtally watch --interval soon
	fails_with 2 '--count' hwtally watch --count 0
	fails_with 2 'get needs METRIC' hwtally get
	fails_with 2 '--long is a layout of CSV' hwtally snapshot --long --format json
	fails_with 2 "--from: 'tuesday' is not a time" hwtally history --from tuesday
	fails_with 2 'a clock change repeats' env TZ=CET-1CEST,M3.5.0,M10.5.0/3 \
		hwtally history --from '2026-10-25 02:30'
	fails_with 2 "--url: 'n1' is not a URL" hwtally --url n1 status
	fails_with 2 'HWTALLY_URL: ' env HWTALLY_URL=file:///dev/null hwtally status
	fails_with 2 "unknown verb '\\x1b[2J'" hwtally $'\e[2J'
}

@test "with no daemon, every verb says where it looked and how to start one" {
	for verb in snapshot 'get cpu.busy' watch history metrics status; do
		# shellcheck disable=SC2086
		fails_with 1 "no daemon answers at $HWTALLY_URL (No such file or directory); start one with" \
			hwtally $verb
	done
}

@test "without a URL, it tries the user's socket, the system's, and then loopback" {
	need_isolation
	fails_with 1 'no daemon' isolated env -u HWTALLY_URL XDG_RUNTIME_DIR="$PWD" hwtally status
	[[ $stderr == *"unix:$PWD/hwtally/api.sock "*'unix:/run/hwtally/api.sock '*'127.0.0.1:7460 (Connection refused)'* ]]
}

@test "a server that is not ours is a clear failure" {
	start_stub
	for code in 200 404 502; do
		reply "$code" text/html '<h1>It works</h1>'
		for verb in snapshot watch 'history --format csv' 'status --format json'; do
			# shellcheck disable=SC2086
			fails_with 1 "$HWTALLY_URL does not seem to be hwtallyd" hwtally $verb
		done
	done
	reply 200 application/json '{"status": "ok"}'
	for verb in snapshot history metrics status; do
		fails_with 1 'not one that hwtallyd would give' hwtally "$verb" --format json
	done
	echo 'SSH-2.0-OpenSSH_9.2' >reply
	fails_with 1 'does not seem to be hwtallyd' hwtally status
}

@test "the daemon's refusals keep their sentence, made printable" {
	start_stub
	reply 403 application/json '{"error": "not \u001b[2J for you", "code": "denied"}'
	fails_with 1 'not \x1b[2J for you' hwtally watch
	reply 400 application/json '{"error": "no such thing", "code": "unknown_metric"}'
	fails_with 2 'no such thing' hwtally snapshot
}

@test "get warns of a flagged value" {
	start_stub
	reply 200 application/json "$(snapshot node | jq '.values[0].flags = ["implausible"]')"
	run -0 --separate-stderr hwtally get m
	[[ $output == 1 && $stderr == *'m is flagged as implausible' ]]
}

@test "wide CSV warns once of a flagged value, and that of totals has a column for it" {
	start_stub
	local flagged
	flagged=$(snapshot node | jq -c '.values[0].flags = ["partial"]')
	reply 200 text/event-stream "$(printf 'data: %s\n\n' "$flagged" "$flagged")"$'\n\n'
	run -0 --separate-stderr hwtally watch --format csv --count 2
	[ "$stderr" = 'hwtally: warning: some values of m are flagged as partial' ]

	reply 200 application/json "$(jq -c '{host, times: [.time], seconds: [1],
		series: [.values[0] | .values = [1] | .coverage = [1]]}' <<<"$flagged")"
	hwtally history --total --format csv | csv_to_json | holds '.[0].flags == "partial"'
	run -0 --separate-stderr hwtally history --format csv
	[ "$stderr" = 'hwtally: warning: some values of m are flagged as partial' ]
}

@test "watch keeps its CSV whole and speaks up when series change, it skips, or the stream ends" {
	start_stub
	reply 200 text/event-stream "$(printf 'data: %s\n\n: beat\n\n' "$(snapshot cpu0 cpu1)" \
		"$(snapshot cpu1 cpu2 | jq -c '.skipped = 3')")"$'\n\ndata: {"cut'
	run -1 bash -c 'hwtally watch --format csv >out.csv'
	csv_to_json <out.csv | holds 'map([.["m<cpu0> [W]"], .["m<cpu1> [W]"]]) == [["1", "1"], ["", "1"]]'
	[[ $output == *'skipped 3 intervals'*'m<cpu2> [W] appeared'*'m<cpu0> [W] is gone'*'has stopped' ]]

	reply 200 text/event-stream $'event: error\ndata: {"error": "it is gone", "code": "x"}\n\n'
	fails_with 1 'it is gone' hwtally watch
}

@test "a local time is sent in UTC, and an offset as it is" {
	start_stub
	reply 200 text/csv ''
	TZ=CET-1 hwtally history --from '2026-12-25 10:00' --to -5m -m 'a&b=*' --long
	grep -F 'metrics=a%26b%3D%2A&from=2026-12-25T09%3A00%3A00.000000Z&to=-5m' requests
}

@test "bash completes verbs, options and choices of both programs" {
	[[ $(complete_line 'hwtally sn') == snapshot ]]
	[[ $(complete_line 'hwtally --url unix:/a:b wa') == watch ]]
	[[ $(complete_line 'hwtally watch --co') == --count ]]
	[[ $(complete_line 'hwtally snapshot --co') == '' ]]
	[[ $(complete_line 'hwtally history --by c') == 'core cpu' ]]
	[[ $(complete_line 'hwtally status --format=') == 'table json csv' ]]
	[[ $(complete_line 'hwtally snapshot --by j') == job ]]
	[[ $(complete_line 'hwtally --cl') == --cluster ]]
	[[ $(complete_line 'hwtally --hosts ') == '' ]]
	[[ $(complete_line 'hwtally --hosts n1 top --i') == --interval ]]
	[[ $(complete_line 'hwtallyd --r') == --run-dir ]]
}

@test "a token is sent as it was meant, however the file was saved" {
	start_stub
	reply 200 application/json "$(snapshot node)"
	printf '\xef\xbb\xbfs3cr3t+/= \r\n\r\n' >token
	run -0 hwtally get m --token-file token
	[[ $output == 1 ]]
	HWTALLY_TOKEN_FILE=token hwtally get m
	[[ $(grep -cx $'Authorization: Bearer s3cr3t+/=\r' requests) == 2 ]]
}

@test "a bad token file is named and never quoted" {
	printf 's3cr3t\nX-Other: header\n' >two-lines
	printf '\xff\xfes\0003\000' >utf-16
	: >empty
	for file in two-lines utf-16 empty absent; do
		fails_with 2 "$file" hwtally status --token-file "$file"
		[[ $stderr != *s3* ]]
	done
}

@test "a token over plain HTTP beyond loopback gets a warning" {
	need_isolation
	echo s3cr3t >token
	run -1 isolated hwtally status --token-file token --url http://192.0.2.1:1
	[[ $output == *'warning: the token goes to http://192.0.2.1:1 unencrypted'* ]]
	fails_with 1 'no daemon' isolated hwtally status --token-file token --url https://192.0.2.1:1
}

@test "https trusts only the certificates it is given" {
	need openssl
	for name in ours other; do
		openssl req -x509 -newkey ed25519 -nodes -subj "/CN=$name" -days 1 \
			-addext subjectAltName=IP:127.0.0.1 -keyout "$name.key" -out "$name.pem" 2>/dev/null
	done
	start_stub ours.pem ours.key
	reply 200 application/json "$(snapshot node)"
	[[ $(hwtally get m --ca-file ours.pem) == 1 ]]
	fails_with 1 'see --ca-file' hwtally get m
	fails_with 1 'cannot trust' env HWTALLY_CA_FILE=other.pem hwtally get m
	fails_with 2 '--ca-file: cannot read absent.pem' hwtally get m --ca-file absent.pem
}

@test "pause runs its command if there is no daemon, but not if the daemon refuses" {
	run -7 --separate-stderr hwtally pause -- sh -c 'echo ran; exit 7'
	[[ $output == ran && $stderr == *'nothing to pause' ]]
	fails_with 1 'no daemon' hwtally pause
	start_stub
	reply 403 application/json '{"error": "only root may pause", "code": "denied"}'
	fails_with 1 'only root may pause' hwtally pause -- echo ran
}

@test "resume leaves other users' pauses alone" {
	start_stub
	reply 200 application/json '{"pauses": [{"id": "theirs", "uid": 7}, {"id": "ours", "uid": null}]}'
	run -0 hwtally resume
	[[ $output == *'somebody else'* && $(grep DELETE requests) == 'DELETE /v1/pauses/ours '* ]]
	fails_with 2 'is not the id of a pause' hwtally resume ../status
}
