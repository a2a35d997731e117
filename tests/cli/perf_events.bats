#!/usr/bin/env bats
# Events as perf's users type them, with "perf stat" as the judge.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2054,SC2154

load helpers
load client

setup() {
	common_setup
	need perf
	need_perf
	cd "$dir" || return
}

# perf_opens LIST: a line "TYPE CONFIG CONFIG1 EXCLUDE_USER EXCLUDE_KERNEL" for each event. perf
# shows no member that is 0, and shows an event again each time that it retries.
perf_opens() {
	perf stat -vv -x, -e "$1" true 2>&1 | awk '
		/^perf_event_attr/ { type = user = kernel = 0; config = config1 = "0x0"; open = 1 }
		$1 == "type" { type = $2 }
		$1 == "config" { config = $2 == "0" ? "0x0" : $2 }
		/config1 }/ { config1 = $NF }
		$1 == "exclude_user" { user = 1 }
		$1 == "exclude_kernel" { kernel = 1 }
		/^---/ && open { print type, config, config1, user, kernel; open = 0 }' | uniq
}

we_open() {
	hwtally encode "$1" | jq -r '.[] | [.type, .config, .config1,
		(.exclude_user, .exclude_kernel | if . then 1 else 0 end)] | join(" ")' | uniq
}

need_one_core_type() {
	[[ ! -e /sys/bus/event_source/devices/cpu_atom ]] || skip 'old versions of perf differ on a hybrid CPU'
}

@test "each spelling opens what perf opens" {
	need_one_core_type
	local lists=(
		page-faults/name=pf/ page-faults/period=1000/ page-faults//u 'page-faults/period,percore/k'
		page-faults/config=3/ cs/config1=0x10,metric-id=a/ "faults/name='a:b=c,d'/"
		software/config=2,name=pf/ software/r5/u software/config=010/
		'{page-faults,cs}' 'g{page-faults:k,cs}:u' '{ faults , cs }:SW,{migrations},task-clock:u'
		page-faults: page-faults:uk page-faults:uh page-faults:kpp page-faults:P page-faults:GH
		1:2 0x1:0x5:u 1:2/name=a/ r1a8:u r1a8/name=a/ idle-cycles-frontend idle-cycles-backend
		cycles/period=3/u L1-dcache-load-misses:u L1-dcache-loads/name=a/k l1d-miss L1-icache
		L2-loads LLC-misses-store branch-loads branch-miss node-prefetch-refs
		Data-TLB-speculative-read-miss iTLB-load-misses
	)
	[[ ! -e /sys/bus/event_source/devices/msr ]] ||
		lists+=(tsc TSC tsc/name=a/ msr/TSC/ msr/event=tsc/ msr/tsc=1/ 'msr/event=0,period=3/')
	for list in "${lists[@]}"; do
		perf_opens "$list" >theirs
		[[ -s theirs ]] && we_open "$list" | diff theirs - || { echo "$list" && false; }
	done
}

@test "each name of perf's own list is taken, or refused with the reason" {
	local names
	mapfile -t names < <(perf list --raw-dump sw hw cache | xargs -n 1)
	((${#names[@]} >= 10))
	for name in "${names[@]}"; do
		run hwtally encode "$name"
		((status == 0)) || [[ $output == *"perf's own"* || $output == *'counts nothing' ]] ||
			{ echo "$output" && false; }
	done
}

@test "what perf calls a mistake is one here too" {
	for list in page-faults/ page-faults/event=1/ page-faults/period=x/ page-faults/name/ \
		page-faults/call-graph=dwarf/ 'page-faults,' '{}' '{page-faults,{cs}}' \
		page-faults:x software/nonesuch/ L1-icache-stores iTLB-prefetches; do
		run ! perf stat -e "$list" true
		run -2 hwtally encode "$list"
	done
}

# Both tools count one process at once, so only the start of the inner one lies between them.
counts_like_perf() {
	local list='{page-faults/name=pf/,minor-faults}:u,software/config=2,name=all/,faults/period=9/k'
	hwtally run -o report.json -e "$list" -- perf stat -x, -o perf.csv -e "$list" \
		python3 -IS -c 'import mmap; m = mmap.mmap(-1, 1 << 28); m.madvise(15); m[::4096] = bytes(1 << 16)'
	jq '[.rows[] | select(.metric | startswith("event.")) | {(.metric[6:]): .cumulative}] | add' \
		report.json >ours.json
	holds 'keys == ["all", "faults_period_9_k", "minor-faults", "pf"]' <ours.json
	holds '.all == .pf + .faults_period_9_k' <ours.json
	for name in pf minor-faults all; do
		holds --arg name "$name" --argjson theirs "$(awk -F, -v n="$name" '$3 == n { print $1 }' perf.csv)" \
			'.[$name] | $theirs >= 65536 and . >= $theirs and . <= 1.1 * $theirs' <ours.json
	done
}

@test "run counts and names them as perf does, without a daemon and with one" {
	counts_like_perf
	start_daemon
	counts_like_perf
	api /v1/jobs | holds '.jobs[0].rows | any(.metric == "event.pf")'
}

@test "the daemon takes them in [events] and after --event" {
	printf '[events]\nkey = page-faults/name=pf,period=9/\nboth = {cs,faults/name=pf/}\n' >hwtally.conf
	printf '[metrics]\nsum = both.cs + both.pf\n' >>hwtally.conf
	start_daemon --event '{minor-faults,cs}:u' --event major-faults/name=slow/
	next_interval
	api '/v1/snapshot?metrics=event.*,sum' | holds 'all(.values[]; .value != null) and
		([.values[].metric] | sort) == ["event.both.cs", "event.both.pf", "event.cs", "event.key",
			"event.minor-faults", "event.slow", "sum"]'
}

@test "a tracepoint is refused with the reason, wherever events are taken" {
	touch hwtally.conf
	fails_with 2 'does not trace' hwtally run -e '{cs,sched:sched_switch}' touch ran
	fails_with 2 'does not trace' hwtallyd -c hwtally.conf --check --event sched:sched_switch
	fails_with 2 'does not trace' hwtally encode tracepoint/config=1/
	run -1 hwtally events 'sched:*'
	contains "$output" 'does not trace'
	[[ ! -e ran ]]
	hwtally events '{cs,page-faults/name=pf/}' --format json | holds 'map(.config) == ["0x3", "0x2"]'
}
