#!/usr/bin/env bats
# The database under the real daemon: the files of format 1, damage, and a disk that stalls.
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers

fixtures=$root/tests/fixtures/format1
near='def near($b): if type == "number" and ($b | type) == "number"
	then (. - $b | fabs) <= 1e-9 * ($b | fabs) else . == $b end; '

unpack() {
	db=$dir/state/history.db
	rm -rf "$dir/state" && mkdir "$dir/state"
	gunzip <"$fixtures/$1.db.gz" >"$db"
}

# gives_answers NAME: those on stdin, in order. Later versions may add fields to them.
gives_answers() {
	holds -s --slurpfile all "$fixtures/$1.answers" --arg routes "$2" "$near"'
		def has_all($part): . as $whole | $part |
			if type == "object" then all(keys[]; . as $key | $whole[$key] | has_all($part[$key]))
			elif type == "array" then length == ($whole | length)
				and all(keys[]; . as $i | $whole[$i] | has_all($part[$i]))
			else near($whole) end;
		length > 3 and has_all([$all[] | select(.route | startswith($routes)).answer])'
}

ask_daemon() { jq -r .route "$fixtures/$1.answers" | while read -r route; do api "$route"; done; }

ask_file() {
	jq -r '.route | select(startswith("/v1/history"))' "$fixtures/$1.answers" |
		sed -e 's/.*?/--/; s/&/ --/g; s/=yes//' | xargs -L1 hwtally history --db "$db" --format json
}

@test "databases of format 1 give their answers, as files and under a daemon that adds to them" {
	for name in daemon wide; do
		unpack $name
		ask_file $name | gives_answers $name /v1/history
		start_daemon
		ask_daemon $name | gives_answers $name /
		api /v1/status | holds '.store | .stored > 0 and .error == null and .damage == null'
		stop_daemon
	done
}

# decodes_like ANSWER: the page faults of its one CPU, as each interval, minute and sum has them.
decodes_like() {
	/usr/bin/python3 "$BATS_TEST_DIRNAME/store_decode.py" "$db" cpu.page_faults >"$dir/records"
	holds -s --argjson answer "$1" "$near"'
		def count: [.[].rows[].count] | add;
		map(select(.tier == 0)) as $raw | $answer.series[0] as $series |
		[$answer.seconds | keys[] | select($answer.seconds[.] > 0)] as $points |
		($raw | length > 60 and length == ($points | length)) and
		all($points | keys[]; $points[.] as $i | $raw[.] |
			(.end_us / 1e6 | floor | todate[:19]) == $answer.times[$i][:19] and
			(.rows[$series.scope] | .reason == $series.reasons[$i] and
				(.reason or (.count / .seconds | near($series.values[$i]))))) and
		all(.[] | select(.tier > 0); . as $record |
			$raw[.seq - 1:.seq - 1 + .intervals] | count | near([$record] | count))' <"$dir/records"
}

@test "a decoder written from the manual finds the same counts" {
	need sqlite3
	unpack daemon
	sqlite3 "$db" 'SELECT count(DISTINCT in_journal) FROM batches WHERE tier = 0' | holds '. == 2'
	decodes_like "$(jq -s '.[0].answer' "$fixtures/daemon.answers")"
	holds -s --slurpfile all "$fixtures/daemon.answers" '[.[] | select(.job).rows[].count] | add |
		. > 100 and . == ($all[] | select(.route | test("job:run.*total")).answer.series[0].count)' \
		<"$dir/records"

	# And in what is written today.
	rm "$db"
	start_daemon --set store.keep_raw=1s --set store.flush=300ms --set sample.interval=100ms
	hwtally run -o "$dir/run.json" sh -c 'workload faults 1000; sleep 2; workload faults 1000'
	stop_daemon
	sqlite3 "$db" 'SELECT count(*) FROM job_minutes' | holds '. > 0'
	/usr/bin/python3 "$BATS_TEST_DIRNAME/store_decode.py" "$db" cpu.page_faults |
		holds -s --slurpfile run "$dir/run.json" '[.[] | select(.job).rows[].count] | add |
			. > 2000 and . == ($run[0].rows[] | select(.metric == "cpu.page_faults").cumulative)'
	rm "$db"
	wide_history "$db"
	decodes_like "$(jq -s '.[0].answer' "$fixtures/wide.answers")"
	holds -s '(map(.tier) | unique) == [0, 1, 2, 3] and
		(map(select(.tier == 1))[-1] | [.rows[].members]) == [31, 32]' <"$dir/records"
}

@test "the client reads and shows local times across both changes of summer time" {
	unpack wide
	# The history runs from 10:00 to 11:00 UTC on day 359, and these zones change at 10:30.
	local_times() {
		TZ=$1 hwtally history --db "$db" -m power.package --step 20m --from "2026-12-25 $2" \
			--to "2026-12-25 $3" | awk '/^2026/ { printf "%s %s %s, ", $2, $3, $4 }'
	}
	run -0 local_times WIN-1SUM,J359/11:30,J365 11:00 13:00
	[[ $output == '11:20:00 WIN 150'*', 12:40:00 SUM 150'*', 13:00:00 SUM 150'* ]]
	run -0 local_times WIN-1SUM,J1,J359/12:30 11:00 12:30
	[[ $output == '12:20:00 SUM 150'*', 11:40:00 WIN 150'*', 12:00:00 WIN 150'* ]]
}

@test "a damaged database is set aside, whether the start or a query finds it" {
	need sqlite3
	unpack daemon
	truncate -s 100000 "$db"
	before=$(cksum <"$db")
	start_daemon
	[[ $(cksum <"$db.damaged-1") == "$before" ]]
	contains "$(hwtally status)" "$db.damaged-1"
	api /v1/history | holds '.times | length > 0'
	stop_daemon

	unpack daemon
	start_daemon
	status_is '.store.damage == null'
	page=$(sqlite3 -readonly "$db" "SELECT rootpage FROM sqlite_master WHERE name = 'chunks'")
	dd if=/dev/zero of="$db" bs=16384 seek=$((page - 1)) count=1 conv=notrunc status=none
	[[ $(code api '/v1/history?from=0&to=2100-01-01T00:00:00Z') == 500 ]]
	holds '.error | contains("is damaged")' <"$dir/body"
	wait_until status_is '.store.damage | contains("history.db.damaged-1")'
	next_interval
	api '/v1/history?from=0' | holds '.times | length > 0'
	status_is '.store | .dropped == 0 and .error == null'
	[[ $(grep -c 'set aside' "$dir/log") == 1 ]]
}

kill_daemon() {
	kill -KILL "$daemon"
	wait "$daemon" || true
}
intervals_in_file() {
	hwtally history --db "$db" -m memory.used --format json | jq '[.seconds[] | select(. > 0)] | length'
}

@test "a kill after the log has been deleted loses nothing, and the daemon says what happened" {
	db=$dir/state/history.db
	for files in -wal -shm '-*'; do
		rm -rf "$dir/state"
		start_daemon --set store.flush=100ms
		wait_until status_is '.store.stored > 2'
		# shellcheck disable=SC2086 # a pattern
		rm "$db"$files
		wait_until grep -q 'was deleted or replaced.*nothing is lost' "$dir/log"
		next_interval
		stored=$(api /v1/history?metrics=memory.used | jq '[.seconds[] | select(. > 0)] | length')
		kill_daemon
		((stored > 3 && $(intervals_in_file) >= stored))
	done

	rm "$db-wal"
	run -1 hwtally history --db "$db"
	contains "$output" "ln -f $db-spare $db-wal"
	start_daemon
	grep -q 'history.db-wal was deleted or replaced; it is put back' "$dir/log"
	(($(intervals_in_file) >= stored))
}

@test "sampling and serving go on while the disk stalls" {
	need strace
	need_root
	seconds=${SOAK_STALL_S:-11}
	start_daemon --interval 1s --set store.flush=1s
	wait_until status_is '.store.stored > 1'
	api /v1/status >"$dir/before"
	thread=$(grep -lx store /proc/"$daemon"/task/*/comm | cut -d/ -f5)
	background strace -qq -o /dev/null -p "$thread" -e trace=pwrite64 -e inject=pwrite64:delay_enter=600s
	tracer=$!
	until status_is "(.store.error // \"0\" | scan(\"[0-9]+\") | tonumber) >= $seconds" 2>/dev/null; do
		api /healthz -f >/dev/null
		((SECONDS < 5 * seconds + 60))
		sleep 2
	done
	api /v1/status >"$dir/during"
	kill -KILL "$tracer"
	jq -rs '"# \(.[1].seq - .[0].seq) intervals, \(.[1].late_ticks - .[0].late_ticks) late; " +
		"memory grew by \((.[1].resident_bytes - .[0].resident_bytes) / 1024) KiB"' \
		"$dir"/{before,during} >&3

	# On CI's crowded machine a tick can be late for other reasons.
	cat "$dir"/{before,during} | holds -s --argjson n "$seconds" --arg soak "${SOAK_STALL_S:-}" '
		.[1].seq - .[0].seq > $n / 2 and .[1].resident_bytes - .[0].resident_bytes < 2e6 and
		($soak == "" or .[1].late_ticks == .[0].late_ticks)'
	wait_until status_is '.store | .error == null and .dropped == 0'
	api '/v1/history?metrics=memory.used' | holds "(.seconds | add) > $seconds and all(.series[0].values[]; . > 0)"
}
