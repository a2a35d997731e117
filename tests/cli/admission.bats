#!/usr/bin/env bats
# A real daemon with callers past its limits.
# bats file_tags=asan,tsan
# shellcheck disable=SC2154 # helpers.bash's variables
load helpers

export PYTHONDONTWRITEBYTECODE=1

callers() {
	need_root
	start_daemon
	python3 "$BATS_TEST_DIRNAME/admission_callers.py" "$1" "$socket" "$port" "$daemon"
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
