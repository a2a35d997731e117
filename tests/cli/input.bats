#!/usr/bin/env bats
# Files as people save and type them, and input past a limit.
# shellcheck disable=SC2154
load helpers

# capped COMMAND...: with 256 MiB of address space and 5 s of CPU time.
capped() { (ulimit -v 262144 -t 5 && exec "$@"); }

# refused WORDS: the configuration on stdin is a mistake, named in one line that holds the words.
refused() {
	cat >"$dir/hwtally.conf"
	run -2 capped hwtallyd -c "$dir/hwtally.conf" --check
	contains "$output" "$1"
	[[ ${#lines[@]} == 1 ]]
}

# site_refused WORDS: the same for a site's file of metrics.
site_refused() {
	mkdir -p "$dir/metrics.d"
	cat >"$dir/metrics.d/site.ini"
	refused "$1" <<<$'[sample]\nmetrics_dir = '"$dir/metrics.d"
}

# repeat COUNT TEXT
repeat() { seq "$1" | sed "s|.*|$2|" | tr -d '\n'; }

@test "a path or an address that only looks right is refused" {
	refused "write '~/history.db' out in full" <<<$'[store]\npath = ~/history.db'
	refused 'are not expanded' <<<$'[jobs]\nreport_dir = /scratch/$USER'
	refused 'are not expanded' <<<$'[http]\nlisten = unix:${XDG_RUNTIME_DIR}/api.sock'
	refused 'not a plain pair' <<<$'[store]\npath = "/data/run #1.db"'
	refused 'not a plain pair' <<<$'[store]\npath = \xe2\x80\x9c/data/a.db\xe2\x80\x9d'
	refused 'needs commas' <<<$'[http]\nlisten = unix:/run/a.sock 127.0.0.1:7460'
	refused 'needs a line of its own' <<<'[access] fast = anyone'
}

@test "quotes, old line ends and a long token mean what they say" {
	need_perf
	token=$(repeat 4000 ab)
	printf '\xef\xbb\xbf%s \r\n' "$token" >"$dir/token"
	mkdir "$dir/metrics.d"
	name=site.$(repeat 43 x)
	printf '%s\r' '# Faults' '[group g]' "f = 'page-faults'" "[metric $name]" 'unit = "1/s"' \
		'formula = "2 * f"' >"$dir/metrics.d/site.ini"
	printf '%s\r' '# Ours' '[sample]' "metrics_dir = '$dir/metrics.d'" '[http]' \
		"token_file = '$dir/token'" '[events]' "all-faults = 'page-faults'" '[metrics]' \
		"same = 'all-faults'" "twice = '2 * same'" >"$dir/hwtally.conf"
	start_daemon --listen "UNIX: $dir/second.sock" --set 'store.max_size="8 MiB"'
	api /v1/status | holds '.store.max_size == 8388608'
	[[ -S $dir/second.sock ]]
	workload faults 100
	hwtally --url "127.0.0.1:$port" --token-file "$dir/token" snapshot --format json \
		--window 1m -m "same,twice,$name" |
		holds '[.values[].unit] == ["1/s", "1/s", "1/s"] and all(.values[]; .value > 0)'
	[[ $(code tcp /v1/status -H "Authorization: Bearer ${token%b}") == 401 ]]
}

@test "a site's metric cannot spoil the Prometheus page" {
	metric() { printf '[metric %s]\nunit = %s\nformula = cpu.ipc\n' "$1" "${2:-ratio}"; }
	site_refused 'site.ini:2: the line is not UTF-8' < <(metric site.a $'\xb5s')
	site_refused 'site.a.b and site.a_b would have one name' < <(metric site.a.b && metric site.a_b)
	site_refused 'cpu.page.faults and cpu.page_faults' < <(metric cpu.page.faults)
}

@test "a configuration past a limit is refused at once" {
	refused 'larger than 16 MiB' < <(yes '# comment' | head -c 17M)
	refused ':2: the line is longer than 4096 bytes' <<<$'[metrics]\n'"m = $(repeat 2000 ' + a')"
	refused 'more than 256 events' < <(echo '[events]' && seq -f 'e%g = cs' 100000)
	refused 'up to 63 more' <<<$'[events]\n'"$(repeat 65 e) = cs"
	refused '1 to 512 characters' <<<$'[events]\n'"e = $(repeat 513 e)"
	refused 'more than 16 addresses' <<<$'[http]\n'"listen = $(repeat 17 '127.0.0.1:&,')"
	refused 'at most 64 patterns' <<<$'[jobs]\n'"track = $(repeat 65 '/&,')"
	refused 'more than 32 levels' <<<$'[metrics]\n'"m = $(repeat 4000 '(')"
	refused 'more than 1024 numbers, names and operators' < <(
		echo '[metrics]'
		for i in {30..1}; do echo "m$i = m$((i - 1)) + m$((i - 1))"; done
		echo 'm0 = cpu.busy'
	)
	repeat 8193 x >"$dir/token"
	refused '1 to 8192' <<<$'[http]\n'"token_file = $dir/token"
	site_refused 'more than 2000 entries' < <(echo '[formulas]' && seq -f 'f%g = cpu.ipc' 100000)
	site_refused 'at most 32 events' <<<$'[group g]\n'"e = r{$(seq -s ' ' 33)}"
	run -2 capped hwtallyd -c /dev/zero --check
	contains "$output" 'holds NUL bytes'
}

@test "the largest configuration fits under the same caps" {
	{
		echo '[events]' && seq -f 'e%g = cs' 256
		echo '[metrics]' && seq -f "m%g = e1$(repeat 64 ' + e&')" 256
	} >"$dir/hwtally.conf"
	capped hwtallyd -c "$dir/hwtally.conf" --check
}

@test "a client's input past a limit is refused at once" {
	run -2 capped hwtally snapshot --hosts "unix:$dir/n[1-999999999]-[1-999999999]"
	contains "$output" 'more than 4096 hosts'
	run -2 capped hwtally snapshot --token-file /dev/zero
	contains "$output" 'holds NUL bytes'
	truncate -s 1T "$dir/huge.json"
	run -1 capped hwtally report "$dir/huge.json"
	contains "$output" 'too large'
	yes '[' | head -c 1M >"$dir/deep.json"
	run -1 capped hwtally report "$dir/deep.json"
	contains "$output" depth
}

@test "an event that an ordinary user may not count is denied, and is not 0" {
	(($(cat /proc/sys/kernel/perf_event_paranoid) == 2)) || skip 'paranoid is not 2 here'
	share_programs
	as_nobody hwtally run --format json -e a=cs,b=page-faults:k,c=page-faults sleep 0.01 2>&1 |
		holds '[.rows[] | select(.metric | startswith("event.")) | .reason] ==
			["denied", "denied", null]'
}

@test "a client whose connection is closed unread, as past a user's 32, asks again" {
	start_daemon
	cat >"$dir/gate.py" <<-'END'
		import os, socket, sys
		gate, daemon = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
		gate.bind(sys.argv[1] + ".new")
		gate.listen()
		os.rename(sys.argv[1] + ".new", sys.argv[1])
		for wanted in 0, 1, 9999:
		    with gate.accept()[0] as client:
		        client.recv(wanted)
		with gate.accept()[0] as client:
		    daemon.connect(sys.argv[2])
		    daemon.sendall(client.recv(9999).replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
		    client.sendall(daemon.makefile("rb").read())
	END
	background python3 "$dir/gate.py" "$dir/gate.sock" "$socket"
	wait_until test -S "$dir/gate.sock"
	hwtally --url "unix:$dir/gate.sock" status --format json | holds '.interval == 0.1'
}
