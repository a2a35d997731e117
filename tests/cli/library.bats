#!/usr/bin/env bats
# libhwtally as it is installed, and the examples, against a real daemon.
# shellcheck disable=SC2154,SC2030,SC2031
load helpers

setup_file() {
	local flags
	export staged=$BATS_FILE_TMPDIR/staged
	make -s -C "$build" DESTDIR="$staged" libdir=/lib includedir=/include \
		install-libLTLIBRARIES install-includeHEADERS install-pkgconfigDATA
	read -ra flags < <(PKG_CONFIG_LIBDIR=$staged/lib/pkgconfig pkg-config --cflags --libs hwtally \
		--define-variable=libdir="$staged/lib" --define-variable=includedir="$staged/include")
	flags+=(-Wall -Wextra -Werror "-Wl,-rpath,$staged/lib")
	cc -o "$staged/shm_reader" "$root/tests/tools/shm_reader.c" "${flags[@]}"
	cc -fopenmp -o "$staged/tune-threads" "$root/examples/tune-threads.c" "${flags[@]}"
}

setup() {
	common_setup
	export HWTALLY_RUN_DIR=$dir/run
	PATH=$staged:$PATH
}

last_line_is() { [[ $(tail -n 1 "$dir/out") == $1* ]]; }
instance() { api /v1/status | jq -r .instance; }

# A metric that is constant, so that a test knows what a control loop will see.
set_level() {
	printf '[metrics]\nlevel = %s * memory.used / memory.used\n' "$1" >"$dir/hwtally.conf"
	[[ -z ${daemon:-} ]] || kill -HUP "$daemon"
}

@test "the library needs only libc, and exports just its header's functions, with a version" {
	[[ $(objdump -p "$staged/lib/libhwtally.so" | awk '/NEEDED|SONAME/ && !/ld-|pthread/ { print $2 }' | xargs) == \
		'libc.so.6 libhwtally.so.1' ]]
	diff <(nm -D --defined-only "$staged/lib/libhwtally.so" | awk '$2 != "A" { print $3 }' | sort) \
		<(grep -o 'hwtally_[a-z_]*(' "$staged/include/hwtally.h" | sed 's/(/@@HWTALLY_1/' | sort -u)
	cc -std=c99 -pedantic -Werror -fsyntax-only "$staged/include/hwtally.h"
}

@test "it reads the values and numbers that HTTP gives" {
	need_perf
	start_daemon
	background shm_reader cpu.context_switches cpu0 >"$dir/out"
	wait_until last_line_is "$(instance)"
	hwtally watch -m cpu.context_switches --scope cpu0 --count 10 --format json |
		jq -r '"\(.instance) \(.seq) \(.values[0].value)"' >"$dir/http"
	awk 'NR == FNR { http[$1, $2] = $3; next }
		($1, $2) in http { both++; if (http[$1, $2] != $3) wrong++ }
		END { exit wrong || !both }' "$dir/http" "$dir/out"
}

@test "a read makes no system call" {
	launch_daemon --interval 1m
	wait_until api /v1/status -f
	run shm_reader memory.used node quietly
	((status != 77)) || missing 'it needs seccomp'
	((status == 0))
}

@test "one handle outlasts a reload, a freeze, a kill, a stop and a cut file" {
	set_level 1
	start_daemon
	background shm_reader level node >"$dir/out"
	set_level 2
	wait_until grep ' 2$' "$dir/out"
	kill -STOP "$daemon"
	wait_until last_line_is 'hwtallyd is running, but its next sample is overdue'
	kill -KILL "$daemon"
	wait_until last_line_is 'hwtallyd has died'
	start_daemon
	wait_until last_line_is "$(instance)"
	stop_daemon
	wait_until last_line_is 'hwtallyd has stopped'
	start_daemon
	wait_until last_line_is "$(instance)"
	: >"$dir/run/values.shm"
	wait_until last_line_is 'values.shm in the run folder is damaged'
	next_interval
	kill -HUP "$daemon"
	wait_until last_line_is "$(instance)"
}

@test "the file is closed to other users, but not to the daemon's group" {
	share_programs
	cp "$staged/shm_reader" "$staged"/lib/libhwtally.so.1 "$dir/bin"
	export LD_LIBRARY_PATH=$dir/bin
	start_daemon --interval 500ms
	run -1 as_nobody shm_reader memory.used node
	contains "$output" 'only root'
	run -1 setpriv --reuid 65534 --regid "$(id -g)" --clear-groups "$dir/bin/shm_reader" nothing node
	contains "$output" 'no such metric'
}

@test "a daemon that cannot make the file says so, and serves HTTP" {
	mkdir -p "$dir/run/values.shm"
	start_daemon
	api /v1/status | holds 'any(.notes[]; contains("values.shm: Is a directory"))'
	contains "$(<"$dir/log")" 'libhwtally will find no values'
}

@test "the C example adds threads under its limit, and sheds them over it" {
	set_level 1
	start_daemon
	background tune-threads level 2 3 >"$dir/out"
	wait_until last_line_is 'threads=3 value=1'
	set_level 3
	wait_until last_line_is 'threads=1 value=3'
	run -1 tune-threads nonsense 2 3
	contains "$output" 'no such metric'
}

@test "the Python example tunes its batch, and follows a restart" {
	set_level 1
	start_daemon
	background python3 -I -S "$root/examples/tune_batch.py" level 2 >"$dir/out"
	wait_until grep '^batch=4 value=1' "$dir/out"
	stop_daemon
	daemon='' set_level 3
	start_daemon
	wait_until last_line_is 'batch=1 value=3'
	run -1 python3 "$root/examples/tune_batch.py" level 2 --interval 1ms --url "http://127.0.0.1:$port"
	contains "$output" operator
}
