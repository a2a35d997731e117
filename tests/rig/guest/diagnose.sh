# doctor and selftest under Debian's own kernel, which has a paranoid level 3, with simulated PMUs.
# shellcheck shell=bash

# as_nobody [CAPABILITY] -- COMMAND...
as_nobody() {
	local caps=()
	[ "$1" = -- ] || { caps=(--inh-caps "+$1" --ambient-caps "+$1") && shift; }
	setpriv --reuid 65534 --regid 65534 --clear-groups "${caps[@]}" "${@:2}"
}

# said_of METRIC: from doctor's JSON, "VIEW AVAILABLE REASON: DETAIL; REMEDY".
said_of() {
	jq -r --arg metric "$1" '.metrics[] | select(.metric == $metric) |
		"\(.view) \(.available) \(.reason): \(.detail); \(.remedy)"'
}

paranoid() { echo "$1" >/proc/sys/kernel/perf_event_paranoid; }

unprivileged() {
	local said
	said=$(as_nobody -- hwtally doctor --format json | said_of cpu.ipc)
	assert_contains "$said" 'local false denied: kernel.perf_event_paranoid is 3'
	assert_contains "$said" "'sysctl kernel.perf_event_paranoid=2' and grant CAP_PERFMON"
}

perfmon() {
	local said
	said=$(as_nobody perfmon -- hwtally doctor --format json | said_of cpu.ipc)
	assert_contains "$said" 'local false denied'
	assert_contains "$said" 'CAP_PERFMON is held'
	assert_contains "$said" 'kernel.perf_event_paranoid=2'
}

remedies_work() {
	assert_contains "$(as_nobody sys_admin -- hwtally doctor --format json | said_of cpu.ipc)" 'local true null'
	paranoid 2
	assert_contains "$(as_nobody perfmon -- hwtally doctor --format json | said_of cpu.ipc)" 'local true null'
	paranoid 0
	assert_contains "$(as_nobody -- hwtally doctor --format json | said_of cpu.ipc)" 'local true null'
}

changes_nothing() {
	local settings=(/proc/sys/kernel/{perf_event_paranoid,nmi_watchdog}) before
	echo 1 >/proc/sys/kernel/nmi_watchdog
	before=$(cat "${settings[@]}")
	hwtally doctor --format json >doctor.json
	assert_equal "$(cat "${settings[@]}")" "$before"
	assert_equal "$(jq -r '.machine | "\(.paranoid) \(.nmi_watchdog) \(.libpfm4_table)"' doctor.json)" '3 on skl'
	assert_contains "$(said_of power.package <doctor.json)" 'local false unsupported'
	echo 0 >/proc/sys/kernel/nmi_watchdog
}

events() {
	hwtally events --format json >events.json
	assert_equal "$(jq -r '.[] | select(.event | IN("uncore_imc/data_reads/", "LONGEST_LAT_CACHE:MISS")) |
		"\(.source) \(.config) \(.unit)"' events.json)" $'sysfs 0x1 B/s\nlibpfm4 0x412e 1/s'
}

# The simulator's rates have nothing to do with the work, just as a broken PMU's would not.
wrong_counts() {
	local status=0
	set_rate cpu 0xc0 1k
	hwtally selftest --duration 100ms --format json >/out/selftest.json || status=$?
	assert_equal $status 1
	assert_equal "$(jq -r '.checks[] | select(.metric == "cpu.instructions") | .verdict' /out/selftest.json)" failed
}

daemon_view() {
	as_nobody -- hwtally doctor --format json >doctor.json
	assert_contains "$(said_of cpu.ipc <doctor.json)" 'daemon true null'
	assert_contains "$(jq -r '.notes[]' doctor.json)" 'event.other is missing'
	# The vendor's code for the stalls, where libpfm4 4.13 has 0x18001c2.
	assert_near "$(hwtally get event.stalls --scope cpu0)" 7e6 2
}

check unprivileged
check perfmon
check remedies_work
paranoid 3
check changes_nothing
check events
set_rate cpu 0x18002c2 7M
hwtallyd --interval 200ms --event stalls=UOPS_RETIRED:STALL_CYCLES --event other=spr::EXE:AMX_BUSY &
daemon=$!
wait_until curl -sf localhost:7460/healthz
check daemon_view
kill $daemon
wait $daemon
check wrong_counts
