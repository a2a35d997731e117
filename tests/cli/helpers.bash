# What the tests on the real kernel share. A file calls "load helpers" and gets a scratch folder in
# $dir for each test, the programs on its PATH, and daemons that end with the test. A file with
# the line "# bats file_tags=asan,tsan" also runs against the builds with those sanitizers.
bats_require_minimum_version 1.5.0

root=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
build=${HWTALLY_BUILD:-$root/build/main}
PATH=$build:$build/tests/tools:$root/build/tools/jq/bin:$PATH:$root/build/tools/usr/bin

common_setup() {
	# Not the test's own folder: a socket's path is short, and other users must reach it.
	dir=$(mktemp -d /tmp/hwtally-test.XXXXXX)
	chmod 755 "$dir"
	socket=$dir/api.sock
	export HWTALLY_URL=unix:$socket
	export HWTALLY_WAIT=1m # under the load of other tests, the default would pass the daemon by
	unset HWTALLY_TOKEN_FILE HWTALLY_CA_FILE JOURNAL_STREAM NOTIFY_SOCKET
	started=()
	launcher=()
}

common_teardown() {
	local pid log=
	for pid in "${started[@]}"; do
		# Only if it is stopped: SIGCONT would hang LeakSanitizer in a program that is just ending.
		! grep -qs '^State:.T' "/proc/$pid/status" || kill -CONT "$pid"
		kill -TERM "$pid" 2>/dev/null
		wait "$pid" 2>/dev/null
	done
	[[ ! -s $dir/log ]] || log=$(head -n 200 "$dir/log")
	rm -rf "$dir"
	echo "$log"
	[[ $log != *Sanitizer* && $log != *'runtime error'* ]]
}

setup() { common_setup; }
teardown() { common_teardown; }

# missing REASON: skips the test, except in CI, where it fails.
missing() {
	[[ ${CI:-} == true ]] || skip "$1"
	echo "$1" >&2
	return 1
}

need() { command -v "$1" >/dev/null || missing "$1 is not installed"; }
need_root() { ((EUID == 0)) || missing 'it needs root'; }

need_perf() {
	((EUID == 0 || $(cat /proc/sys/kernel/perf_event_paranoid) <= 0)) ||
		missing 'it needs permission to count on every CPU'
}

# wait_until COMMAND...: for up to a minute.
wait_until() {
	local end=$((SECONDS + 60))
	until "$@" &>/dev/null; do
		((SECONDS < end)) || { echo "timed out: $*" >&2 && return 1; }
		sleep 0.05
	done
}

# background COMMAND...: its pid is $!, and it ends with the test.
background() {
	"$@" 3>&- &
	started+=($!)
}

# api PATH [CURL OPTION...]: asks the daemon over its Unix socket. tcp does so over loopback.
api() { curl -sS --noproxy '*' -m 60 --unix-socket "$socket" "${@:2}" "http://localhost$1"; }
tcp() { curl -sS --noproxy '*' -m 60 "${@:2}" "http://127.0.0.1:$port$1"; }

# code api|tcp PATH [CURL OPTION...]: prints the HTTP status, and leaves the body in $dir/body.
code() { "$@" -o "$dir/body" -w '%{http_code}'; }

daemon_is_up() { api /healthz -f || ! kill -0 "$daemon"; }

# launch_daemon [FLAG...]: starts one on scratch paths, at 100 ms, behind the words in $launcher.
launch_daemon() {
	touch "$dir/hwtally.conf"
	background "${launcher[@]}" hwtallyd -c "$dir/hwtally.conf" --run-dir "$dir/run" \
		--db "$dir/state/history.db" --listen "unix:$socket" --listen 127.0.0.1:0 \
		--interval 100ms "$@" 2>"$dir/log"
	daemon=$!
}

# start_daemon [FLAG...]: the same, and waits for its first interval. Sets $daemon and $port.
start_daemon() {
	launch_daemon "$@"
	wait_until daemon_is_up
	kill -0 "$daemon"
	port=$(sed -n 's/.*listening on 127.0.0.1://p' "$dir/log" | head -n 1)
}

stop_daemon() {
	kill -TERM "$daemon"
	wait "$daemon"
}

# Returns once an interval that began after now has ended.
next_interval() { api "/v1/snapshot?after=$(($(api /v1/status | jq .seq) + 1))" -f >/dev/null; }

# as_nobody COMMAND...: also for a checkout in a folder that is closed to others.
as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups env PATH="$dir/bin:$PATH" "$@"; }
share_programs() {
	need_root
	mkdir -p "$dir/bin"
	find "$build" -maxdepth 1 -type f -name 'hwtally*' -executable -exec cp {} "$dir/bin" \;
}

# holds 'JQ CONDITION': about the JSON on stdin, which is shown if it does not hold.
holds() {
	local json
	json=$(cat)
	[[ -n $json ]] && jq -e "$@" <<<"$json" >/dev/null && return
	printf 'not true: %s\nof: %.3000s\n' "$*" "$json" >&2
	return 1
}

# status_is 'JQ CONDITION': about the daemon's status.
status_is() { api /v1/status | holds "$1"; }

# contains TEXT PART
contains() {
	[[ $1 == *"$2"* ]] && return
	printf '"%s" is not in:\n%s\n' "$2" "$1" >&2
	return 1
}
