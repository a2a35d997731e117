#!/usr/bin/env bats
# A real daemon under a crowd of bad callers or of runs, and under a stream of short jobs.
# shellcheck disable=SC2154,SC2034,SC2016 # helpers.bash's variables, and jq's
load helpers

export PYTHONDONTWRITEBYTECODE=1

@test "a thousand idle, slow and vanishing callers cost no tick, and do not lock out root" {
	need_root
	mkdir "$dir/state"
	wide_history "$dir/state/history.db"
	launcher=(prlimit --nofile=768) # which makes the limits on connections smaller than the crowd
	start_daemon
	logged=$(wc -l <"$dir/log")
	python3 "$BATS_TEST_DIRNAME/crowd.py" "$socket" "$port" "$daemon" 1000 "${SOAK_CROWD_S:-1}" >"$dir/figures"
	echo "# $(<"$dir/figures")" >&3

	# On CI's crowded machine a tick can be late for other reasons.
	holds --arg soak "${SOAK_CROWD_S:-}" '($soak == "" or .late == 0) and .intervals > .late and
		.streams == 0 and .more_fds > 128 and .more_fds < 300 and
		.peak_mib < 2 * 64 + 4 * .reply_mib + 32 and .after_mib < .before_mib + 16' <"$dir/figures"
	[[ $(wc -l <"$dir/log") == "$logged" ]]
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

@test "short jobs leave no descriptor, memory or line of the log behind" {
	need_perf
	mkdir "$dir/cgroup"
	start_daemon --set store.flush=1s --set "jobs.cgroup_root=$dir/cgroup"
	logged=$(wc -l <"$dir/log")
	python3 "$BATS_TEST_DIRNAME/crowd_runs.py" "$socket" "$daemon" "${SOAK_JOBS:-300}" \
		"$dir/cgroup" >"$dir/figures"
	echo "# $(<"$dir/figures")" >&3
	# The last connection may not be closed yet.
	holds '.more_fds <= 2 and .running == 0 and .dropped == 0 and .more_kib < 8192' <"$dir/figures"
	[[ $(wc -l <"$dir/log") == "$logged" ]]
}
