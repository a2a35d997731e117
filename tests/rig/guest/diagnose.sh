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

# perf takes the vendor's names from tables of its own, and the terms from sysfs.
perf_spellings() {
	local list=longest_lat_cache.miss:kpp,l2_rqsts.miss/name=a/u,cpu/longest_lat_cache.reference,cmask=2/
	list+=,cpu/event=0xc4,edge,period=9/,cpu/r1c2/,cpu/branch-misses,inv/,imc/data_reads/,data_writes
	# shellcheck disable=SC2016 # awk's variables
	assert_equal "$(hwtally encode "$list" | jq -r '.[] | "\(.type) \(.config)"')" \
		"$(perf stat -vv -C 0 -e "$list" -- /rig/bin/sleep 0 2>&1 |
			/rig/bin/awk '$1 == "type" { type = $2 } $1 == "config" && !seen[type $2]++ { print type, $2 }')"
}

# both_count N LIST: perf and hwtally each get a count for N of the events.
both_count() {
	local ours='[.rows[] | select((.metric | startswith("event.")) and .total > 0)] | length'
	# shellcheck disable=SC2016 # awk's variables
	assert_equal "$(perf stat -x, -C 0 -e "$2" -- /rig/bin/sleep 0.3 2>&1 |
		/rig/bin/awk -F, '$1 + 0 > 0 { n++ } END { print n + 0 }')" "$1" "perf's number for $2"
	hwtally run -o report.json -e "$2" -- /rig/bin/awk 'BEGIN { getline up <"/proc/uptime"
		do { close("/proc/uptime"); getline now <"/proc/uptime" } while (now + 0 < up + 2) }'
	assert_equal "$(jq "$ours" report.json)" "$1" "hwtally's number for $2"
}

# The CPU has 8 counters. A group of 9 counts only if it may be parted.
perf_groups() {
	local eight=r1e1,r2e1,r3e1,r4e1,r5e1,r6e1,r7e1,r8e1 n
	for n in {1..9}; do set_rate cpu "0x${n}e1" 1M; done
	both_count 8 "{$eight}"
	assert_equal "$(jq '[.rows[] | select(.metric | startswith("event.")) | [.cumulative, .coverage]] |
		unique | length' report.json)" 1 'the number of unlike counts in one group'
	both_count 0 "{$eight,r9e1}"
	assert_contains "$(<report.json)" 'make the group smaller'
	both_count 9 "{$eight,r9e1}:W"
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
check perf_spellings
check perf_groups
set_rate cpu 0x18002c2 7M
hwtallyd --interval 200ms --event stalls=UOPS_RETIRED:STALL_CYCLES --event other=spr::EXE:AMX_BUSY &
daemon=$!
wait_until curl -sf localhost:7460/healthz
check daemon_view
kill $daemon
wait $daemon
check wrong_counts
