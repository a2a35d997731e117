#!/usr/bin/env bats
# Known work on the real kernel, found again in every output. Other programs run too, so a count
# must lie between the work done and what the kernel's own statistics saw in all.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers

faults=300000
switches=100000

kernel_faults() { awk '$1 == "pgfault" { print $2 }' /proc/vmstat; }
kernel_switches() { awk '$1 == "ctxt" { print $2 }' /proc/stat; }
exposed() { api /metrics | awk -v name="$1" '$1 == name { print $2 }'; }

# between LOW VALUE HIGH, with 1 % to spare above since the kernel counts a little differently.
between() { jq -n "[$1, $2, $3]" | holds '.[0] <= .[1] and .[1] <= 1.01 * .[2]'; }

@test "known page faults and context switches are in the snapshot, /metrics and the history" {
	need_perf
	faults_before=$(kernel_faults) switches_before=$(kernel_switches)
	start_daemon
	seq=$(api /v1/status | jq .seq)
	workload faults $faults
	workload switches $switches
	next_interval

	api "/v1/snapshot?since=$seq&metrics=cpu.page_faults,cpu.context_switches" >"$dir/live"
	hwtally history --total -m cpu.page_faults,cpu.context_switches --format json >"$dir/stored"
	exposed_faults=$(exposed hwtally_cpu_page_faults_total)
	exposed_switches=$(exposed hwtally_cpu_context_switches_total)
	all_faults=$(($(kernel_faults) - faults_before))
	all_switches=$(($(kernel_switches) - switches_before))

	between $faults "$(jq '.values[0].value * .seconds' "$dir/live")" $all_faults
	between $faults "$exposed_faults" $all_faults
	between $faults "$(jq '.series[0].count' "$dir/stored")" $all_faults
	between $switches "$(jq '.values[1].value * .seconds' "$dir/live")" $all_switches
	between $switches "$exposed_switches" $all_switches
	between $switches "$(jq '.series[1].count' "$dir/stored")" $all_switches
}

@test "work on one CPU shows on that CPU, even with the daemon confined to another" {
	need_perf
	read -r first last < <(taskset -cp $$ | sed -E 's/.*: ([0-9]+).*[-,]([0-9]+)$/\1 \2/')
	[[ $first =~ ^[0-9]+$ ]] || missing 'it needs two CPUs'
	launcher=(taskset -c "$first")
	start_daemon
	taskset -c "$last" workload faults $faults
	next_interval
	hwtally history --total -m cpu.page_faults --by cpu --format json |
		holds "(.series | length) == $(getconf _NPROCESSORS_ONLN) and
			(.series[] | select(.scope == \"cpu$last\") | .count >= $faults)"
}

# Runs a daemon from start to stop around some work.
count_work() {
	hwtallyd -c /dev/null --run-dir "$dir/run" --db "$dir/history.db" --listen "unix:$dir/api.sock" \
		"$@" 2>>"$dir/log" &
	until hwtally status &>/dev/null; do kill -0 $! && sleep 0.02 || return; done
	workload faults 1000000 && workload switches 200000
	kill $! && wait $!
}

# perf also counts what other programs do while no daemon runs.
# bats test_tags=alone
@test "stored totals across a restart and a new configuration agree with perf stat within 2 %" {
	need_perf
	need perf
	export -f count_work
	export dir
	LC_ALL=C perf stat -a -x, -e page-faults,context-switches -o "$dir/perf" -- bash -c \
		'count_work --interval 100ms && count_work --interval 250ms --event minor=minor-faults' 3>&-
	hwtally history --db "$dir/history.db" --total -m cpu.page_faults,cpu.context_switches \
		--format json >"$dir/stored"
	judged=$(awk -F, '/page-faults|context-switches/ { print $1 }' "$dir/perf" | jq -s .)
	holds --argjson perf "$judged" \
		'[range(2) as $i | .series[$i].count / $perf[$i] - 1 | fabs < 0.02] | all' <"$dir/stored"
}

@test "events in each spelling are counted, and formulas use them" {
	need_perf
	start_daemon --event perf-name=page-faults --event pfm=perf::PERF_COUNT_SW_PAGE_FAULTS \
		--event terms=software/config=2/ --event user=page-faults:u --event clock=cpu-clock \
		--event raw=r01c2 --event absent=no_such_pmu/event=1/ \
		--set "metrics.same=(pfm + event.terms) / 'event.perf-name'" \
		--set 'metrics.cpus=clock / 1e9'
	workload faults 20000
	next_interval
	api '/v1/snapshot?since=0' | jq '.seconds as $s | .values | map({(.metric): (. + {$s})}) | add' |
		holds "(.[\"event.user\"] | .value * .s >= 20000) and
			(.same.value - 2 | fabs) < 0.01 and
			(.cpus.value / $(getconf _NPROCESSORS_ONLN) - 1 | fabs) < 0.02 and
			(.[\"event.raw\"] | .value != null or .reason == \"unsupported\") and
			.[\"event.absent\"].reason == \"unsupported\""
}

@test "an alias from sysfs is counted" {
	need_perf
	[[ -e /sys/bus/event_source/devices/msr/events/tsc ]] || missing 'it needs the msr PMU'
	start_daemon --event alias=msr/tsc/ --event terms=msr/event=0x00/
	api '/v1/snapshot?metrics=event.*' |
		holds '.values | .[0].value > 1e8 and (.[0].value / .[1].value - 1 | fabs) < 0.01'
}

@test "without permission, /proc gives real numbers and the rest is denied with the remedy" {
	(($(cat /proc/sys/kernel/perf_event_paranoid) > 0)) || skip 'anyone may count here'
	if ((EUID == 0)); then
		share_programs
		chown 65534 "$dir"
		launcher=(setpriv --reuid 65534 --regid 65534 --clear-groups env PATH="$dir/bin")
	fi
	start_daemon --event minor=minor-faults
	workload faults 50000
	next_interval
	api '/v1/snapshot?since=0' | jq '.seconds as $s | .values | map({(.metric): (. + {$s})}) | add' |
		holds '(.["cpu.page_faults"] | .value * .s >= 49000) and
			.["cpu.context_switches"].value > 0 and .["cpu.busy"].value > 0 and
			.["memory.used"].value > 1e6 and
			([.["cpu.migrations", "event.minor"]] |
				all(.value == null and .reason == "denied" and (.detail | test("CAP_"))))'
}

# The daemon gets a copy of the file, since the real one changes between any two readers.
@test "memory.used is what /proc/meminfo says, also after a change" {
	agrees() {
		api /v1/value/memory.used -f | holds --argjson kib "$(awk '/^MemTotal/ { total = $2 }
			/^MemAvailable/ { print total - $2 }' "$dir/meminfo")" '. / 1024 / $kib - 1 | fabs < 1e-6'
	}
	unshare -rm true || missing 'it needs namespaces'
	cat /proc/meminfo >"$dir/meminfo"
	launcher=(unshare -m sh -c 'mount --bind "$0" /proc/meminfo && exec "$@"' "$dir/meminfo")
	((EUID == 0)) || launcher[1]=-rm
	start_daemon
	agrees
	changed=$(sed '/^MemAvailable/s/[0-9]\+/1000/' /proc/meminfo)
	echo "$changed" >"$dir/meminfo"
	next_interval
	agrees
}
