#!/usr/bin/env bats
# A real daemon with many runs at once, and with callers past its limits.
# bats file_tags=asan,tsan
# shellcheck disable=SC2154,SC2034,SC2016 # helpers.bash's variables, and jq's
load helpers

export PYTHONDONTWRITEBYTECODE=1

callers() {
	need_root
	start_daemon
	python3 "$BATS_TEST_DIRNAME/admission_callers.py" "$1" "$socket" "$port" "$daemon"
}

@test "a user's run on each of 512 CPUs gets its counts and its stream" {
	need_root
	unshare --mount true || missing 'it needs a mount namespace'
	(($(ulimit -Hn) >= 20000)) || missing 'it needs a limit of 20,000 open files'
	echo 0-511 >"$dir/online"
	launcher=(unshare --mount sh -c 'mount --bind "$0" /sys/devices/system/cpu/online && exec "$@"' "$dir/online")
	start_daemon --interval 1s
	python3 "$BATS_TEST_DIRNAME/ranks_at_once.py" "$socket" 512 | holds '.counted == 512 and .timelines == 512'
}

@test "connections within a limit stay open while those past it are answered in turn" {
	callers kept_connections_outlast_a_crowd
}

@test "a stopped daemon later ends a run and a pause for callers who have left, and starts none" {
	callers ends_outlive_their_callers
}

@test "a daemon with no free descriptor still answers, and ends runs" {
	callers callers_are_answered_without_descriptors
}
