#!/usr/bin/env bats
# "hwtally top" in tmux, against real daemons.
# bats file_tags=asan
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and those of the pane's shell
load helpers
load client

export LC_ALL=C.UTF-8 # for tmux, and for patterns such as ■+

terminal() { tmux -S "$dir/tmux" -f /dev/null "$@"; }
screen() { terminal capture-pane -p "$@"; }
keys() { terminal send-keys "$@"; }
has() { [[ $(screen "${@:2}") =~ $1 ]]; }
lacks() { [[ ! $(screen "${@:2}") =~ $1 ]] || { screen "${@:2}" && false; }; }
shows() { wait_until has "$@" || { screen "${@:2}" && false; }; }

teardown() {
	terminal kill-server 2>/dev/null || true
	common_teardown
}

# start_top [VARIABLE=VALUE...] hwtally top ...: at 80x24. The pane's shell notes how it ended.
start_top() {
	rm -f "$dir/after"
	terminal has-session 2>/dev/null || terminal new-session -d -x 80 -y 24 sleep 600 3>&-
	terminal respawn-pane -k -c "$dir" bash -c 'trap : INT; stty -g >before
		(echo $BASHPID >pid; exec env -u NO_COLOR TERM=screen-256color "$@" 2>error)
		echo $? >status; stty -g >after; exec sleep 600' bash "$@"
}

is_restored() { [[ $(terminal display -p '#{alternate_on}#{cursor_flag}') == 01 ]]; }

# ends_with STATUS [WORDS]: and leaves the terminal as it was.
ends_with() {
	wait_until test -s "$dir/after"
	contains "$(<"$dir/error")" "${2:-}"
	[[ $# == 2 || ! -s $dir/error ]] || { cat "$dir/error" && false; }
	[[ $(<"$dir/status") == "$1" ]]
	cmp "$dir/before" "$dir/after"
	wait_until is_restored
}

# A metric whose value is known.
start_with_answer() { start_daemon --set "metrics.answer=0 * cpu.busy + $1"; }

@test "top shows the node and its jobs, and follows the keys and the terminal" {
	need tmux
	start_with_answer 42
	wait_until api '/v1/snapshot?after=12' -f
	stop_daemon
	start_with_answer 7
	background hwtally run -o /dev/null -- sh -c 'exec sleep 600' $'\e]2;owned\a'
	background hwtally run -o /dev/null -- sleep 601

	start_top env --block-signal=WINCH COLUMNS=80 LINES=24 hwtally top -m answer,cpu.busy,memory.used,gpu.eu_active
	shows '▸ answer +7 '
	shows 'min 7 +max 42' # which only the history knows
	shows 'map answer by cpu.*cpu[0-9]+ +■+ +7.*socket[0-9]+ +7 '
	shows 'No gpu.eu_active|gpu.eu_active +[0-9a-z]'
	has $'\e\\[38;5;' -e
	keys m l
	shows '▸ cpu.busy.*map cpu.busy by core'
	keys '?'
	shows 'next and previous metric'
	keys Escape
	shows '2 jobs.*metrics'

	terminal resize-window -x 150 -y 40
	shows $'metrics ─+ +cpu.busy Share of the time'
	shows 'exec sleep 600.*\\033\]2;owned\\007'
	[[ $(terminal display -p '#{pane_title}') != owned ]]
	shows 'sleep 600.*sleep 601|sleep 601.*sleep 600'
	order='sleep 600.*sleep 601' reverse='sleep 601.*sleep 600'
	keys 5 s S # by id, which stays the same
	shows '5▸job ↑'
	has "$order" || reverse=$order
	keys r
	shows "5▸job ↓.*$reverse"
	run -7 hwtally run -o /dev/null -- sh -c 'exit 7'
	shows 'sleep 60.*ended: failed +sh -c'
	terminal resize-window -x 12 -y 3
	keys Escape
	terminal resize-window -x 80 -y 24
	shows '▸ cpu.busy.*q quit'
	keys q
	ends_with 0

	start_top NO_COLOR=1 LC_ALL=C hwtally top
	shows '> cpu.busy +[0-9.]+ % .*socket[0-9]'
	lacks $'\e\\[[34][0-8]' -e
	[[ $(screen | LC_ALL=C tr -d ' -~\n') == '' ]]
	keys C-c
	ends_with 130

	start_top TERM=vt100 hwtally top
	shows '▸ cpu.busy +[0-9.]+ % .*socket[0-9]'
	lacks $'\e\\[[34][0-8]' -e
	kill -TERM "$(<"$dir/pid")"
	ends_with 143

	start_top hwtally top -m cpu.bsy
	ends_with 2 "did you mean 'cpu.busy'"
	echo not-the-token-of-this-daemon >"$dir/token"
	start_top hwtally top --token-file token
	ends_with 1 token
	start_top TERM=dumb hwtally top
	ends_with 1 "the terminal type 'dumb'"
	fails_with 2 'top needs a terminal' hwtally top
	fails_with 2 'from 100ms to 1m' hwtally top --interval 10ms
}

is_gone() { [[ ! -e /proc/$1/fd/1 ]]; }

@test "top waits for a daemon, outlives it, and shows no old value meanwhile" {
	need tmux
	start_top hwtally top -m answer,cpu.busy --interval 500ms
	shows 'no daemon answers at'
	start_with_answer 4321
	shows '▸ answer +4321 .*socket[0-9]+ +4321'

	kill -STOP "$daemon"
	shows 'No values since.*▸ answer +- .*socket[0-9]+ +- '
	keys m
	shows '▸ cpu.busy +- '
	kill -CONT "$daemon"
	shows 'answer +4321 .*map cpu.busy'

	stop_daemon
	shows 'No values since.*no daemon answers.*answer +- '
	start_with_answer 1234
	shows 'answer +1234 .*socket[0-9]+ +1234'

	# Its workers end with it, even while they wait for the daemon.
	kill -STOP "$daemon"
	top=$(<"$dir/pid")
	read -ra workers <"/proc/$top/task/$top/children" || ((${#workers[@]}))
	kill -HUP "$top"
	ends_with 129
	for pid in "${workers[@]}"; do is_gone "$pid"; done
}

# start_node N: at nN.sock, with the answer N00.
start_node() {
	local home=$dir/n$1
	mkdir "$home"
	socket=$home.sock dir=$home start_with_answer "${1}00"
	daemons[$1]=$daemon
}

@test "top --hosts has a row for each node, and a dead or hung one holds up no other" {
	need tmux
	for n in 1 2 3; do start_node $n; done
	kill -STOP "${daemons[2]}"

	# In time, a hung daemon's queue of connections fills, as this one is.
	background python3 -c 'import signal, socket, sys
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1]); server.listen(0); client.connect(sys.argv[1]); signal.pause()' "$dir/full.sock"
	wait_until test -S "$dir/full.sock"
	start_top hwtally top --url unix:full.sock
	shows 'full.sock .it takes no more connections'
	keys q # a hangup during LeakSanitizer's check would leave it spinning for good
	ends_with 0

	start_top hwtally top --hosts 'unix:n[1-4].sock' -m answer,cpu.busy --timeout 10m
	shows '2 of 4 answer.*n1.sock +100 .*n2.sock +does not answer.*n3.sock +300 .*n4.sock +No such file'
	shows 'No values from unix:n\[2,4\].sock'
	keys s
	shows '↓answer.*▸ unix:n3.sock +300 .*n1.sock +100 .*n2.sock'
	keys Enter
	shows 'hwtally +unix:n3.sock .*▸ answer +300 .*map answer'
	keys Escape
	shows '2 of 4 answer'

	# One node's return shows while another's request still hangs.
	start_node 4
	shows '3 of 4 answer.*n4.sock +400 .*n3.sock'
	kill -CONT "${daemons[2]}"
	shows '4 of 4 answer.*n2.sock +200 '
	keys q
	ends_with 0
}

@test "top names the processes that use most" {
	need tmux
	start_daemon --set processes.top=32
	background sha1sum /dev/zero $'\e[7m'
	hog=$!
	start_top hwtally top
	shows 'cpu.busy'
	terminal resize-window -x 150 -y 80
	keys 7
	shows "7.process .*used.*command.* $hog +[a-z0-9]+ .*sha1sum /dev/zero [$]'"
	keys q
	ends_with 0
}
