# bats file_tags=asan,tsan
# hwtally processes and /v1/processes, on real processes.
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers

fast=(--set processes.interval=100ms --set processes.top=32)

# is_listed PID [OPTION...]
is_listed() {
	hwtally processes --limit 500 --format json "${@:2}" |
		holds --argjson pid "$1" 'any(.processes[]; .pid == $pid)'
}

@test "a hog is named live, afterwards, by several hosts and from the file, and its command stays text" {
	start_daemon "${fast[@]}"
	api /v1/processes -f >/dev/null
	background python3 -c 'held = b"x" * (300 << 20)
while True: pass' $'=a,"b"\e[31m\xff<i>'
	hog=$!
	has_grown() {
		api '/v1/processes?sort=memory&limit=500' | holds --argjson pid "$hog" \
			'any(.processes[]; .pid == $pid and .rows[2].total > 300 * 1048576)'
	}
	wait_until has_grown
	api '/v1/processes?from=-1h&limit=500' >"$dir/json"
	ticks=$(awk '{ print $14 + $15 }' "/proc/$hog/stat")
	holds --argjson pid "$hog" --argjson most "$((ticks + 2))e-2" \
		'.processes[] | select(.pid == $pid).rows[0].cumulative | . > 0 and . <= $most' <"$dir/json"
	kill -KILL "$hog"
	has_gone() { ! is_listed "$hog"; }
	wait_until has_gone

	hwtally processes --from -1h --sort memory --limit 500 --format json >"$dir/json"
	holds --argjson pid "$hog" '.processes[] | select(.pid == $pid) |
		(.command | test("^[^ ]*python3.* -c ")) and .job == null and
		(.rows[0] | .metric == "cpu.used" and .flags == ["partial"] and .coverage < 1)' <"$dir/json"
	run -0 hwtally processes --from -1h --limit 500
	contains "$output" '+ means at least'
	[[ $output != *$'\e'* ]]
	hwtally processes --from -1h --limit 500 --format csv | python3 -c '
import csv, json, sys
commands = [row["command"] for row in csv.DictReader(sys.stdin) if row["pid"] == sys.argv[1]]
assert commands == [p["command"] for p in json.load(open(sys.argv[2]))["processes"] if p["pid"] == int(sys.argv[1])]
' "$hog" "$dir/json"
	stop_daemon
	is_listed "$hog" --db "$dir/state/history.db"
	start_daemon --set processes.top=0 --set access.jobs=anyone
	is_listed "$hog" --from -1h --hosts "127.0.0.1:$port"
	run -2 hwtally processes
	contains "$output" '[processes] top is 0'
}

@test "a user sees only their own processes, with their job" {
	share_programs
	start_daemon "${fast[@]}"
	background setpriv --reuid 65534 --regid 65534 --clear-groups "$dir/bin/hwtally" run -- \
		sh -c 'timeout 60 sha1sum /dev/zero; :' 2>/dev/null
	has_job() {
		as_nobody hwtally processes --format json "$@" | holds 'all(.processes[]; .uid == 65534) and
			any(.processes[]; .command == "sha1sum /dev/zero" and .job != null and
				.user == "nobody" and .rows[3].reason == "denied")'
	}
	wait_until has_job
	has_job --from -1m
	hwtally processes --limit 500 --from -1m --format json >"$dir/json"
	job=$(api /v1/jobs | jq -r '.jobs[0].job')
	kill "$(jq --arg job "$job" '.processes[] | select(.job == $job and .command == "sha1sum /dev/zero").pid' "$dir/json")"
	holds 'any(.processes[]; .uid == 0)' <"$dir/json"
}

@test "the right to see all jobs shows others' programs without their arguments" {
	start_daemon "${fast[@]}" --set access.jobs=anyone
	background python3 -c 'while True: pass' --password=hunter2
	wait_until is_listed $!
	api '/v1/processes?limit=500&from=-1m' | holds 'any(.processes[].command; contains("hunter2"))'
	for period in '' '&from=-1m'; do
		curl -sf "127.0.0.1:$port/v1/processes?limit=500$period" |
			holds '[.processes[].command] | length > 0 and all(contains(" ") | not)'
	done
}

@test "a spike of memory between two looks is a process's peak" {
	start_daemon --set processes.interval=1s --set processes.top=32
	background python3 -c 'import os, sys
while not os.path.exists(sys.argv[1]): pass
len(b"x" * (200 << 20))
while True: pass' "$dir/go"
	pid=$!
	wait_until is_listed $pid
	touch "$dir/go"
	has_peak() {
		api '/v1/processes?from=-1m&limit=500' | holds --argjson pid $pid \
			'any(.processes[]; .pid == $pid and .rows[2].total > 200 * 1048576)'
	}
	wait_until has_peak
}

@test "the I/O of the daemon's own user is counted" {
	share_programs
	start_daemon "${fast[@]}" --user nobody
	background setpriv --reuid 65534 --regid 65534 --clear-groups dd if=/dev/zero bs=64k >/dev/null
	has_io() {
		hwtally processes --sort io --format json | holds --argjson pid "$1" \
			'any(.processes[]; .pid == $pid and .rows[3].total > 1e6 and .rows[4].total > 1e6)'
	}
	wait_until has_io $!
}

@test "bad words are named, and a database of format 1 has no processes" {
	start_daemon --set store.path=none
	run -2 hwtally processes --sort disk
	contains "$output" 'sort: '
	run -2 hwtally processes --limit 0
	contains "$output" 'limit: '
	run -2 hwtally processes --from -1h
	contains "$output" 'keeps no history'
	hwtally processes --format json | holds '.seconds > 0 and (.processes | length > 0)'
	zcat "$root/tests/fixtures/format1/daemon.db.gz" >"$dir/old.db"
	run -0 hwtally processes --db "$dir/old.db" --from 2020-01-01
	contains "$output" 'No processes were recorded'
}
