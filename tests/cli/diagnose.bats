#!/usr/bin/env bats
# hwtally doctor and hwtally selftest on this machine's own kernel.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load client

OF='def of($name): (.metrics // .checks)[] | select(.metric == $name);'

need_denial() {
	share_programs
	(($(cat /proc/sys/kernel/perf_event_paranoid) > 0)) || missing 'here every user may count'
}

# assert_counted SCOPE-PATTERN COMMAND...: the kernel's counts of selftest's work are right. On a
# busy machine they may be too high, which it must then put down to other programs.
assert_counted() {
	run --separate-stderr "${@:2}" --duration 200ms --format json
	holds --arg scope "$1" "$OF"'[of("cpu.page_faults", "cpu.context_switches") |
		(.scope | test($scope)) and .low > 0 and .measured >= .low * (1 - .tolerance) and
		if .measured > .high * (1 + .tolerance) then .reason == "disturbed" else .verdict == "passed" end
		] == [true, true]' <<<"$output"
	holds --argjson status "$status" '[.checks[].verdict] |
		$status == if index("failed") then 1 elif index("passed") then 0 else 3 end' <<<"$output"
}

@test "doctor accounts for every metric, with a cause for each that is missing" {
	need_perf
	start_daemon
	hwtally doctor --local --format json >"$dir/doctor.json"
	holds --arg kernel "$(uname -r)" --arg level "$(cat /proc/sys/kernel/perf_event_paranoid)" "$OF"'
		.view == "local" and .machine.kernel == $kernel and .machine.paranoid == ($level | tonumber) and
		of("cpu.migrations").available and all(.metrics[]; .available or (.reason and .detail))' \
		<"$dir/doctor.json"
	diff <(api /v1/metrics | jq '[.metrics[].metric] | unique') \
		<(jq '[.metrics[].metric] | unique' "$dir/doctor.json")
}

@test "doctor tells an ordinary user what is denied and what to do" {
	need_denial
	run -0 as_nobody hwtally doctor --local
	contains "$output" "this command's own"
	contains "$output" 'lacks CAP_PERFMON'
	grep -E '^Available +cpu\.busy, ' <<<"$output"
	grep -E '^  Cause +denied: ' <<<"$output"
	as_nobody hwtally doctor --local --format csv | csv_to_json |
		holds '.[] | select(.metric == "cpu.migrations") | .available == "false" and .view == "local" and
			(.detail | contains("perf_event_paranoid")) and (.remedy | test("CAP_(PERFMON|SYS_ADMIN)"))'
}

@test "doctor shows an ordinary user what the daemon sees, and says so" {
	need_denial
	start_daemon --event far=nonesuch/event=1/
	as_nobody hwtally doctor --format json | holds "$OF"'.view == "daemon" and
		of("cpu.migrations").available and (of("event.far").detail | contains("no PMU"))'
	contains "$(as_nobody hwtally doctor)" "the daemon's (hwtallyd $(hwtally --version | cut -d' ' -f2), pid $daemon)"
}

@test "a daemon that was named is not replaced by a view of our own" {
	fails_with 1 'no daemon answers' hwtally doctor
	fails_with 1 '--local needs none' hwtally selftest
	fails_with 2 'takes no --url' hwtally doctor --local --url "$HWTALLY_URL"
}

@test "another host's daemon gets none of this machine's facts, and no selftest" {
	need_root
	launcher=(unshare --uts sh -c 'hostname elsewhere && exec "$@"' sh)
	start_daemon
	hwtally doctor --format json |
		holds '.host == "elsewhere" and .machine == null and all(.metrics[]; .remedy == null)'
	fails_with 1 'counts on elsewhere' hwtally selftest
}

@test "selftest's work is counted right by counters of its own" {
	need_perf
	assert_counted '^cpu' hwtally selftest --local
}

@test "selftest's work is counted right by the daemon, for an ordinary user too" {
	share_programs
	start_daemon
	assert_counted '^cpu' as_nobody hwtally selftest
	holds '.view == "daemon"' <<<"$output"
}

@test "without privilege, selftest checks what /proc counts, and nothing else" {
	need_denial
	assert_counted '^node$' as_nobody hwtally selftest --local
	holds "$OF"'of("cpu.instructions") | .verdict == "not_checked" and .measured == null and .detail' <<<"$output"
}

@test "a selftest that could check nothing is no pass" {
	start_daemon --set sample.defaults=no --event faults=page-faults
	run -3 hwtally selftest
	contains "$output" 'defaults = no'
	grep -E '^Result +0 passed, 0 failed, [0-9]+ not checked' <<<"$output"
}

@test "selftest refuses what it cannot do" {
	fails_with 2 'no CPU 60000' hwtally selftest --local --cpu 60000
	fails_with 2 '--cpu' hwtally selftest --local --cpu first
	fails_with 2 '--duration' hwtally selftest --local --duration 1ms
	launch_daemon --interval 1m
	wait_until api /v1/status -f
	fails_with 1 'only every 60 s' hwtally selftest
}
