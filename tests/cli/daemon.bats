#!/usr/bin/env bats
# Starting, configuring and stopping the daemon, and its database.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2154
load helpers

# mistake WORDS FLAG...: the daemon refuses with status 2 and one line that holds the words.
mistake() {
	run -2 hwtallyd -c "$dir/hwtally.conf" --check "${@:2}"
	contains "$output" "$1"
	[[ ${#lines[@]} == 1 ]]
}

# mistaken_file WORDS LINE...
mistaken_file() {
	printf '%s\n' "${@:2}" >"$dir/hwtally.conf"
	mistake "$1"
}

# A second daemon that shares nothing with the first, unless the flags say so.
second_daemon() {
	timeout 60 hwtallyd -c /dev/null --run-dir "$dir/run2" --db "$dir/second.db" "$@"
}

@test "a mistaken flag is named" {
	touch "$dir/hwtally.conf"
	mistake "did you mean '--interval'" --intervall=1s
	mistake '--db needs a value' --db
	mistake "unexpected argument 'start'" start
	mistake "--interval: [sample] interval: '1ms' is not between 10ms and 1m" --interval 1ms
	mistake "'1 parsec' is not a duration" --interval '1 parsec'
	mistake 'an event is missing' --event x=
	mistake 'SECTION.KEY=VALUE' --set interval=1s
	mistake "did you mean 'page-faults'" --event x=page-fautls
	mistake "no term 'evnt'" --event x=software/evnt=1/
	mistake "'7460' is not an address" --listen 7460
	mistake 'beyond loopback' --listen 0.0.0.0:7460
	mistake "$dir/absent.conf" -c "$dir/absent.conf"
}

@test "a mistake in a file comes with its line" {
	mistaken_file "hwtally.conf:3: unknown key 'intervall' in [sample]; did you mean 'interval'?" \
		'[sample]' '' 'intervall = 1s'
	mistaken_file "hwtally.conf:2: unknown section [stor]; did you mean 'store'?" '[stor]' 'x = 1'
	mistaken_file "hwtally.conf:1: the key 'flush' belongs under [store]" 'flush = 1s'
	mistaken_file "hwtally.conf:2: expected '[section]' or 'key = value'" '[sample]' 'interval 1s'
	mistaken_file "hwtally.conf:2: [store] max_size: 'big' is not a size" '[store]' 'max_size = big'
	mistaken_file "hwtally.conf:2: [store] flush: " '[store]' 'flush = 31s'
	mistaken_file "hwtally.conf:2: unknown event 'nonsense'" '[events]' 'x = nonsense'
	mistaken_file "hwtally.conf:3: [events] x: the name is used twice" '[events]' 'x = cs' 'x = faults'
	mistaken_file "hwtally.conf:2: metric 'm': expected ')'" '[metrics]' 'm = (cpu.busy + 1'
	mistaken_file "hwtally.conf:2: metric 'm': unknown event or metric 'cpu.bsy'; did you mean" \
		'[metrics]' 'm = cpu.ipc * cpu.bsy'
	mistaken_file 'refers to itself' '[metrics]' 'a = b' 'b = a'
	mistaken_file "hwtally.conf:2: there is a metric 'cpu.busy' already" '[metrics]' 'cpu.busy = cpu.ipc'
	printf '[sample]\ninterval = 1s\n' | iconv -t UTF-16 >"$dir/hwtally.conf"
	mistake 'save it as UTF-8'
}

@test "a retention that may mean something longer is refused, not cut to seconds or minutes" {
	mistaken_file "hwtally.conf:2: [store] keep_minutes: '90' needs a unit" '[store]' 'keep_minutes = 90'
	mistaken_file "'24' needs a unit" '[store]' 'keep_raw = 24'
	mistaken_file "'6M' could be minutes or months" '[store]' 'keep_minutes = 6M'
	hwtallyd -c /dev/null --check --set store.keep_raw=30m --set store.keep_minutes=1Y
}

@test "a file as people really save it means the same, and conf.d and flags come after it" {
	printf '\xef\xbb\xbf# A title\r\n\r\n[ Store ]\r\n  MAX_SIZE = "64 MiB"  # plenty\r\n' >"$dir/hwtally.conf"
	printf '[Events]\r\n\tone=page-faults ; why\r\n\ttwo = cs' >>"$dir/hwtally.conf"
	mkdir "$dir/conf.d"
	printf '[events]\ntwo = migrations\n[sample]\ninterval = 30s\n' >"$dir/conf.d/10-site.conf"
	echo nonsense >"$dir/conf.d/10-site.conf.bak"
	start_daemon
	api /v1/status | holds '.store.max_size == 67108864 and .interval == 0.1'
	api '/v1/metrics?metrics=event.*' |
		holds '[.metrics[].description] == ["The event page-faults", "The event migrations"]'
}

@test "--check writes nothing" {
	run -0 hwtallyd -c /dev/null --check --db "$dir/new/history.db" --run-dir "$dir/new"
	[[ ! -e $dir/new ]]
}

@test "defaults = no counts only the events" {
	need_perf
	start_daemon --set sample.defaults=no --event faults=page-faults
	api /v1/snapshot | holds '[.values[] | select(.value != null).metric] == ["event.faults"]'
}

@test "an ordinary user's files follow XDG, where the client finds them" {
	share_programs
	install -d -o 65534 "$dir/home"
	# In a network namespace of its own, since it takes the default port.
	background unshare -n sh -c 'ip link set lo up && exec "$@"' - \
		setpriv --reuid 65534 --regid 65534 --clear-groups env -i HOME="$dir/home" \
		XDG_RUNTIME_DIR="$dir/home/run" "$dir/bin/hwtallyd" --interval 100ms 2>"$dir/log"
	wait_until test -S "$dir/home/run/hwtally/api.sock"
	as_nobody env -u HWTALLY_URL XDG_RUNTIME_DIR="$dir/home/run" hwtally status --format json |
		holds ".store.path == \"$dir/home/.local/state/hwtally/hwtally.db\""
}

@test "a second daemon refuses the same database, folder or address" {
	start_daemon
	run -1 second_daemon --listen "unix:$dir/second.sock" --db "$dir/state/history.db"
	contains "$output" "$dir/state/history.db"
	contains "$output" another
	run -1 second_daemon --listen "unix:$dir/second.sock" --run-dir "$dir/run"
	contains "$output" 'another hwtallyd is running'
	run -1 second_daemon --listen "unix:$socket"
	contains "$output" 'is in use'
	run -1 second_daemon --listen "127.0.0.1:$port"
	contains "$output" 'is in use'
	api /healthz -f
}

@test "a newer or foreign database is refused and left untouched" {
	start_daemon
	stop_daemon
	sqlite3 "$dir/state/history.db" 'PRAGMA user_version = 999' ".backup $dir/newer.db"
	sqlite3 "$dir/foreign.db" 'CREATE TABLE diary (entry); INSERT INTO diary VALUES (1)'
	echo 'not a database, but dear to its owner' >"$dir/text.db"
	for name in newer foreign text; do
		before=$(cksum <"$dir/$name.db")
		run -1 second_daemon --listen "unix:$dir/second.sock" --db "$dir/$name.db"
		contains "$output" "$dir/$name.db"
		[[ $(cksum <"$dir/$name.db") == "$before" ]]
	done
}

@test "after SIGKILL it replaces its socket and goes on with the history" {
	start_daemon
	next_interval
	first=$(api '/v1/history?metrics=memory.used' | jq -r '.times[0]')
	kill -KILL "$daemon"
	wait "$daemon" || true
	killed=$(date -u +%FT%T.%6NZ)
	start_daemon --event minor=minor-faults
	api '/v1/history?metrics=memory.used' |
		holds --arg first "$first" --arg killed "$killed" '.times[0] == $first and .series[0].values[0] > 0
			and any([.times, .series[0].values] | transpose[]; .[0] > $killed and .[1] > 0)'
}

@test "a file in the socket's place is not deleted" {
	echo precious >"$dir/notes"
	run -1 second_daemon --listen "unix:$dir/notes"
	[[ $(<"$dir/notes") == precious ]]
}

@test "a window across a reload has the old series whole and the new one in part" {
	need_perf
	start_daemon
	workload faults 50000
	printf '[events]\nclock = cpu-clock\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait_until api /v1/value/event.clock -f
	api '/v1/snapshot?since=0&metrics=cpu.page_faults,event.clock' |
		holds ".values[0].value * .seconds >= 50000 and .values[0].coverage == 1 and
			.values[1].coverage < 1 and
			(.values[1].value / 1e9 / $(getconf _NPROCESSORS_ONLN) - 1 | fabs) < 0.02"
}

@test "no output depends on the locale" {
	need localedef
	localedef -i de_DE -f ISO-8859-1 "$dir/de_DE"
	# glibc leaks its copy of LOCPATH.
	launcher=(env LOCPATH="$dir" LC_ALL=de_DE ASAN_OPTIONS=detect_leaks=0)
	[[ $("${launcher[@]}" printf %.1f 1) == 1,0 ]]
	start_daemon --interval 0.1s --set 'metrics.half=0.5 * memory.used / memory.used'
	[[ $(api /v1/value/half) == 0.5 ]]
	api /metrics | grep -qx 'hwtally_custom_value{metric="half"} 0.5'
	api '/v1/history?metrics=half&format=csv' | grep -q ',0\.5.$'
}

@test "it opens nothing for writing outside its own paths, so no sysctl and no MSR" {
	need strace
	launcher=(env ASAN_OPTIONS=detect_leaks=0 strace -D -f -qq -o "$dir/calls" -e 'trace=open,openat,creat')
	start_daemon --event cycles=cycles
	api '/v1/history' -f >/dev/null
	stop_daemon
	sed -i '/LeakSanitizer/d' "$dir/log" # the opener's complains that it is traced
	grep -q "history.db.*O_RDWR" "$dir/calls"
	run ! grep -vE "\"($dir/|/dev/null|/dev/dri/|/dev/nvidia|/proc/self/task/[0-9]+/comm|.*\.gcda\")" <(grep -E 'O_WRONLY|O_RDWR|creat\(' "$dir/calls")
}
