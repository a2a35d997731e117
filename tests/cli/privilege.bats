#!/usr/bin/env bats
# The daemon as a service: its privileges, its opener, reloads, and what it tells systemd.
# shellcheck disable=SC2154,SC2034,SC2030,SC2031,SC2016 # helpers.bash's variables, and jq's

load helpers

setup() {
	common_setup
	need_root
}

# fields PID NAME...: the different values that its threads have for these.
fields() {
	local IFS='|'
	cat "/proc/$1"/task/*/status | sed -nE "s/^(${*:2}):\s*//p" | tr '\t ' '\n' | sort -u | xargs
}

opener() { pgrep -P "$daemon"; }
has_ended() { [[ ! -e /proc/$1 || $(fields "$1" State) == *Z* ]]; }
counts() { api '/v1/snapshot?metrics=cpu.page_faults' | holds '.values[0].value >= 0'; }
logged() { wait_until grep -q "$1" "$dir/log"; }

stand_in_for_systemd() {
	background python3 "$BATS_TEST_DIRNAME/privilege_manager.py" listen "$1" >"$dir/told"
	wait_until grep -q listening "$dir/told"
	launcher=(env "NOTIFY_SOCKET=$1")
}

@test "under --user, no thread has a capability or uid 0, and the opener holds next to nothing" {
	start_daemon --user nobody --db "$dir/a/b/history.db" 7<"$dir"
	api /v1/history -f >/dev/null # starts one more thread
	counts
	[[ $(fields "$daemon" CapInh CapPrm CapEff CapBnd CapAmb) == 0000000000000000 ]]
	[[ $(fields "$daemon" Uid) == 65534 && $(fields "$daemon" Gid Groups) == "$(id -G nobody)" ]]
	[[ $(fields "$daemon" NoNewPrivs) == 1 && $(fields "$(opener)" NoNewPrivs) == 1 ]]
	(((0x$(fields "$(opener)" CapPrm) & ~(1 << 21 | 1 << 38)) == 0))
	[[ $(cd "/proc/$(opener)/fd" && echo *) == '0 1 2' ]]
	[[ -z $(find "$dir/a" "$dir/run" ! -user nobody) ]]
	run ! grep 'as root' "$dir/log"
}

@test "left as root, it still drops every capability, and warns" {
	start_daemon
	counts
	[[ $(fields "$daemon" CapInh CapPrm CapEff CapBnd CapAmb) == 0000000000000000 ]]
	logged 'warning: serving HTTP as root.*--user'
}

@test "an ordinary user can read none of the database's files, whatever the umask and folder" {
	mkdir -m 755 "$dir/state"
	umask 0
	start_daemon
	[[ -e $dir/state/history.db-wal ]]
	for file in "$dir"/state/*; do
		run -1 as_nobody cat "$file"
		contains "$output" 'Permission denied'
	done
}

@test "a wrong --user, or a folder that is not that user's, is named" {
	run -2 hwtallyd -c /dev/null --check --user no-such-user
	contains "$output" "there is no user 'no-such-user'"
	share_programs
	run -2 as_nobody hwtallyd -c /dev/null --check --user root
	contains "$output" 'only root can'
	mkdir "$dir/state"
	launch_daemon --user 65534
	wait "$daemon" || (($? == 1))
	logged 'as uid 65534 without capabilities: .*history.db: Permission denied'
	[[ $(stat -c %u "$dir/state") == 0 ]]
}

@test "CAP_PERFMON alone goes to the opener, and without a capability there is none" {
	(($(cat /proc/sys/kernel/perf_event_paranoid) <= 2)) || skip 'the guest tests this level'
	share_programs
	chown 65534 "$dir"
	launcher=(setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +perfmon
		--ambient-caps +perfmon env "PATH=$dir/bin")
	start_daemon
	counts
	[[ $(fields "$daemon" CapInh CapPrm CapEff CapAmb) == 0000000000000000 ]]
	[[ $(fields "$(opener)" CapEff) == 0000004000000000 ]]
	stop_daemon
	launcher=(setpriv --reuid 65534 --regid 65534 --clear-groups env "PATH=$dir/bin")
	start_daemon
	run -1 opener
}

@test "the daemon fails when its opener dies, and the opener ends with the daemon" {
	start_daemon --user nobody
	kill -KILL "$(opener)"
	wait "$daemon" && false
	logged 'hwtally-opener has ended (Killed)'
	start_daemon --user nobody
	child=$(opener)
	kill -KILL "$daemon"
	wait_until has_ended "$child"
	run -1 hwtally-opener </dev/null
	contains "$output" 'a part of hwtallyd'
}

@test "run_on holds every thread and the opener, while all CPUs are counted" {
	cpu=$(fields $$ Cpus_allowed_list | grep -o '[0-9]*$')
	start_daemon --set "sample.run_on=$cpu,60000"
	api /v1/history -f >/dev/null
	[[ $(fields "$daemon" Cpus_allowed_list) == "$cpu" ]]
	[[ $(fields "$(opener)" Cpus_allowed_list) == "$cpu" ]]
	api '/v1/snapshot?metrics=cpu.page_faults&by=cpu' |
		holds "[.values[].value | numbers] | length == $(getconf _NPROCESSORS_ONLN)"
	run -2 hwtallyd -c /dev/null --check --set sample.run_on=60000-60001
	contains "$output" 'run_on: no CPU of 60000-60001 is online'
}

@test "path = none serves live values, writes no database, and says why there is no history" {
	start_daemon --set store.path=none
	counts
	[[ $(code api /v1/history) == 404 && ! -e $dir/state ]]
	holds '.code == "no_history"' <"$dir/body"
}

@test "a database on a network file system is refused with the reason" {
	need strace
	# strace makes statfs() give the number of NFS.
	run -1 timeout 60 strace -o /dev/null -e inject=statfs:poke_exit=@arg2=69690000 \
		hwtallyd -c /dev/null --run-dir "$dir/run" --listen "unix:$socket" --db "$dir/history.db"
	contains "$output" 'network file system (NFS)'
	[[ ! -e $dir/history.db ]]
}

@test "a bad reload keeps the old configuration, and a good one loses no sample" {
	stand_in_for_systemd "$dir/notify"
	start_daemon --set store.flush=100ms --event faults=page-faults
	background api '/v1/stream?metrics=event.faults' -N -o "$dir/stream"
	wait_until grep -q '^data:' "$dir/stream"
	printf '[events]\nnew = minor-faults\n[store]\nflush = soon\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	logged 'keeping the old configuration: .*hwtally.conf:4:'
	[[ $(code api /v1/value/event.new) == 400 ]]
	printf '[events]\nnew = minor-faults\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait_until api /v1/value/event.new -f
	next_interval
	stop_daemon

	sed -n 's/^data: //p' "$dir/stream" | holds -s 'map(select(.seq)) | all(.values[0].value != null)'
	# Every interval is stored with a value, and together they cover the time from first to last.
	hwtally history --db "$dir/state/history.db" -m event.faults --format json | holds '
		def seconds: (.[:19] + "Z" | fromdate) + ("0" + .[19:-1] | tonumber);
		((.times[-1] | seconds) - (.times[0] | seconds)) as $time | .series[0] |
		all(.values[]; . != null) and ((.seconds[1:] | add) - $time | fabs) < 0.05'
	wait_until grep -q STOPPING "$dir/told"
	[[ $(cut -d' ' -f1 "$dir/told" | xargs) == \
		'listening READY=1 RELOADING=1 READY=1 RELOADING=1 READY=1 STOPPING=1' ]]
	grep 'STATUS=keeping the old configuration' "$dir/told"
}

@test "after --user, a reload still reads the system's files, and not those under HOME" {
	mkdir -p "$dir/.config/hwtally"
	echo nonsense >"$dir/.config/hwtally/hwtally.conf"
	background env HOME="$dir" hwtallyd --user nobody --run-dir "$dir/run" --db none \
		--listen "unix:$socket" 2>"$dir/log"
	daemon=$!
	logged listening
	kill -HUP "$daemon"
	logged 'reloaded the configuration'
}

@test "the watchdog is fed, and values are live, only while sampling advances" {
	stand_in_for_systemd "@$dir"
	launcher+=(WATCHDOG_USEC=150000)
	start_daemon
	fed() { grep -c WATCHDOG=1 "$dir/told"; }
	fed_more_than() { (($(fed) > $1)); }
	is_stalled() { [[ $(api /healthz) == *stalled* ]]; }
	wait_until fed_more_than 1
	thread=$(grep -lx sampler "/proc/$daemon"/task/*/comm | cut -d/ -f5)
	background python3 "$BATS_TEST_DIRNAME/privilege_manager.py" hold "$thread"
	holder=$!
	wait_until is_stalled
	sleep 0.3 # lets a last datagram arrive
	before=$(fed)
	sleep 0.5 # ten turns, in which nothing may happen
	after=$(fed)
	for route in /v1/snapshot /v1/value/memory.used /metrics '/v1/snapshot?after=99999&timeout=1m'; do
		[[ $(api "$route" -w '%{http_code}') == *'"code":"stalled"'*503 ]]
	done
	api /v1/status | holds '.notes | any(test("stalled"))'
	kill "$holder"
	wait_until api /v1/value/memory.used -f
	api /v1/status | holds '.notes | all(test("stalled") | not)'
	((after <= before + 1))
	wait_until fed_more_than $((after + 1))
}

@test "log lines have priorities only where stderr is the journal" {
	touch "$dir/journal"
	export JOURNAL_STREAM
	JOURNAL_STREAM=$(stat -c %d:%i "$dir/journal")
	hwtallyd --nonsense 2>"$dir/journal" || grep '^<3>unknown option' "$dir/journal"
	run -2 hwtallyd --nonsense
	[[ $output == 'hwtallyd: unknown option'* ]]
}

@test "the unit scores 2.5 or better, as docs/security.md says" {
	need systemd-analyze
	run -0 systemd-analyze security --offline=true --threshold=25 "$build/systemd/hwtallyd.service"
	score=$(grep -o 'Overall exposure.*: [0-9.]*' <<<"$output" | grep -o '[0-9.]*$')
	[[ $(systemd-analyze --version) != 'systemd 252 '* ]] || grep "unit $score\." "$root/docs/security.md"
}

@test "make install keeps a configuration, and each line of the default one is valid" {
	make -s -C "$build" install-data-local DESTDIR="$dir/root"
	file=$(find "$dir/root" -path '*/hwtally/hwtally.conf')
	hwtallyd -c "$file" --check
	sed -E '/token|tls/d; s/^#([a-z_]+ = )/\1/' "$file" >"$dir/all.conf"
	hwtallyd -c "$dir/all.conf" --check
	echo '# mine' >"$file"
	make -s -C "$build" install-data-local uninstall-local DESTDIR="$dir/root"
	[[ $(<"$file") == '# mine' ]]
}
