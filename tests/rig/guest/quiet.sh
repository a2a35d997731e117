# Counts the interrupts that counting adds to each CPU, and checks the coverage that it buys.
#
#   quiet.sh SECONDS CHECK...       SECONDS is the length of each measurement
#
# The daemon and this script stay on CPU 0, and the other CPUs are judged. Beside a job only its own
# CPU is, since a busy CPU has the kernel wake an idle one to balance the load. Each figure also goes to
# /out/figures. Counted are function calls from other CPUs, and the multiplexing timer.
# shellcheck shell=bash disable=SC2016

seconds=$1
last_cpu=$(</sys/devices/system/cpu/online)
last_cpu=${last_cpu#*-}
expiries=/sys/kernel/tracing/events/timer/hrtimer_expire_entry
job_cgroups=/sys/fs/cgroup/system.slice/slurmstepd.scope

# get PATH: the body, in $reply. The client takes too long to start here.
get() {
	printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$1" >&3
	while read -r reply && [ "$reply" != $'\r' ]; do :; done <&3
	read -rd '' reply <&3 || true
} 3<>/dev/tcp/127.0.0.1/7460

# answers PATH PATTERN
answers() { get "$1" && [[ $reply =~ $2 ]]; }

next_interval() {
	wait_until answers '/v1/snapshot?metrics=cpu.ipc' '"seq":([0-9]+)'
	get "/v1/snapshot?metrics=cpu.ipc&after=${BASH_REMATCH[1]}"
}

# A line for each CPU: the time, and its interrupts so far. Those of the local timer are replaced by
# the expiries of the multiplexing timer, since a busy host makes a guest lose scheduler ticks.
interrupts() {
	/rig/bin/awk -v last="$last_cpu" '
		FILENAME ~ /uptime/ { now = $1 }
		FILENAME ~ /interrupts/ && $1 ~ /^(CAL|IWI|NMI|PMI):/ { for (i = 0; i <= last; i++) n[i] += $(i + 2) }
		FILENAME ~ /interrupts/ && $1 ~ /^LOC:/ { for (i = 0; i <= last; i++) timer[i] = $(i + 2) }
		/perf_mux_hrtimer_handler/ { n[$3 + 0] += $NF }
		END { for (i = 0; i <= last; i++) print now, n[i], timer[i] }' \
		/proc/uptime /proc/interrupts $expiries/hist
}

# measure NAME: sets $rates to the interrupts a second of CPU 1 and up, and $most to the largest.
measure() {
	[ -z "$daemon" ] || next_interval # so that neither end is near the reads of an interval
	interrupts >before
	/rig/bin/sleep "$seconds"
	interrupts >after
	/rig/bin/awk 'NR == FNR { before[FNR] = $0; next }
		{ split(before[FNR], old); rate = ($2 - old[2]) / ($1 - old[1]) }
		{ all = all sprintf(" %.1f+%.0f", rate, ($3 - old[3]) / ($1 - old[1])) }
		FNR > 1 { rates = rates sprintf(" %.1f", rate); if (rate > most) most = rate }
		END { print most + 0, rates; print all }' before after >measured
	{ read -r most rates && read -r with_timer; } <measured
	echo "$RIG_MACHINE, $1: at most $most; with all of the local timer's: $with_timer" | tee -a /out/figures
}

# coverage METRIC SCOPE: over the last measurement.
coverage() {
	get "/v1/snapshot?metrics=$1&scope=$2&window=$((seconds - 1))s"
	[[ $reply =~ \"coverage\":([0-9.e-]+) ]] || fail "$1 has no coverage: $reply"
	echo "${BASH_REMATCH[1]}"
}

# The share of the time for which each FLOP event is due on a counter.
flops_share() {
	case $RIG_MACHINE,$(</proc/sys/kernel/nmi_watchdog) in
	skylake-client,0 | zen4-server,? | zen3,1) echo 3/4 ;;
	skylake-client,1 | skylake-server,?) echo 1/3 ;; # in two turns, which have two thirds
	*) echo 1 ;;
	esac
}

# assert_share ACTUAL DUE WHAT: 1 is exact. A turn is as long as the host lets the daemon make it.
assert_share() {
	echo "$RIG_MACHINE, $3: $1" | tee -a /out/figures
	if [ "$2" = 1 ]; then
		assert_between "$1" 0.9999 1 "$3"
	else
		assert_near "$1" "$2" 25 "$3"
	fi
}

assert_coverage() {
	assert_share "$(coverage cpu.instructions node)" 1 'coverage of instructions'
	assert_share "$(coverage cpu.cycles node)" 1 'coverage of cycles'
	assert_share "$(coverage cpu.flops cpu1)" "$(flops_share)" 'coverage of FLOPs'
}

work='while :; do :; done'

# start_job ID CPUS: a batch job, on CPU 1.
start_job() {
	mkdir -p "$job_cgroups/job_$1/step_0"
	echo "$2" >"$job_cgroups/job_$1/cpuset.cpus"
	bash -c "echo \$\$ >$job_cgroups/job_$1/step_0/cgroup.procs; exec taskset -c 1 bash -c '$work'" &
}

# end_jobs: ends all that the check has started.
end_jobs() {
	# shellcheck disable=SC2046 # one word for each
	kill $(jobs -p)
	wait || :
	for job in "$job_cgroups"/job_*; do [ ! -d "$job" ] || rmdir "$job/step_0" "$job"; done
}

reconfigure() {
	printf '%s\n' "$@" >hwtally.conf
	: >/out/daemon.log
	kill -HUP "$daemon"
	wait_until /rig/bin/grep -q reloaded /out/daemon.log
	next_interval
}

idle() {
	measure idle
	assert_between "$most" 1 15 'the interrupts of an idle CPU'
	assert_between "$most" 1 "0.06 * $perf_stat" 'the interrupts of an idle CPU'
	assert_coverage
}

watchdog() {
	echo 1 >/proc/sys/kernel/nmi_watchdog
	trap 'echo 0 >/proc/sys/kernel/nmi_watchdog && reconfigure' EXIT
	reconfigure # sooner than the daemon would notice
	measure 'with the watchdog'
	assert_between "${rates%% *}" 1 "0.1 * $perf_stat" 'the interrupts with the watchdog'
	assert_coverage
}

batch_job() {
	trap end_jobs EXIT
	start_job 1 1
	wait_until answers /v1/jobs/1 '"attribution":"cpus"'
	measure 'a batch job'
	assert_between "${rates%% *}" 1 15 "the interrupts of a batch job's CPU"
	assert_coverage
}

# job_value JOB METRIC MEMBER
job_value() {
	get "/v1/jobs/$1?metrics=$2"
	jq -r ".rows[0].$3" <<<"$reply"
}

cgroup_jobs() {
	trap end_jobs EXIT
	start_job 2 1
	start_job 3 1
	wait_until answers /v1/jobs/2 '"attribution":"cgroup"'
	wait_until answers /v1/jobs/3 '"attribution":"cgroup"'
	next_interval
	measure 'two jobs counted by cgroup'
	assert_between "${rates%% *}" 1 "0.25 * $perf_stat" "the interrupts of the jobs' CPU"
	assert_share "$(coverage cpu.ipc job:3)" 7/8 "coverage of a cgroup's IPC"
	assert_share "$(coverage cpu.ipc cpu1)" 1/8 "coverage of its CPU's IPC"
	assert_share "$(coverage cpu.ipc cpu0)" 1 "coverage of another CPU's IPC"
	assert_near "$(job_value 3 cpu.ipc avg)" "$(expected cpu.ipc cpu1)" 2 "a cgroup's IPC"
}

# measure_run NAME DUE [OPTION]...: the client is on CPU 1 with its command, as a rank's is.
measure_run() {
	rm -f started
	taskset -c 1 hwtally "${@:3}" run -o run.json -- bash -c "echo \$\$ >started; $work" 2>/dev/null &
	wait_until test -s started
	/rig/bin/sleep 1
	measure "$1"
	kill "$(<started)"
	wait || :
	assert_between "${rates%% *}" 0 "0.25 * $perf_stat" "the interrupts of a run's CPU"
	jq -r '.rows[] | "\(.metric) cpu1 \(.avg // .reason) \(.coverage)"' run.json >rows
	assert_expected 'cpu.(ipc|branch_miss_ratio)' cpu1 2 <rows
	assert_share "$(/rig/bin/awk '$1 == "cpu.ipc" { print $4 }' rows)" "$2" "coverage of a run's IPC"
}

run() {
	measure_run 'hwtally run' 7/8
	assert_share "$(coverage cpu.ipc cpu0)" 1 "coverage of another CPU's IPC"
}

run_in_run() {
	taskset -c 1 hwtally run -o outer.json -- hwtally run -o inner.json -- \
		timeout "$seconds" bash -c "$work" 2>/dev/null || :
	for report in outer.json inner.json; do
		jq -r '.rows[] | "\(.metric) cpu1 \(.avg // .reason)"' $report |
			assert_expected 'cpu.(ipc|branch_miss_ratio)' cpu1 2
	done
}

# The kernel rotates perf's system-wide events with ours. Those on a process get what ours leave.
other_tools() {
	local shares
	perf stat -x';' -o wide.csv -C 1 -e '{branches,branch-misses}' /rig/bin/sleep "$seconds"
	get "/v1/snapshot?metrics=cpu.ipc,cpu.instructions,cpu.flops,cpu.branch_miss_ratio&scope=cpu1&window=$((seconds - 1))s"
	jq -r '.values[] | "\(.metric) \(.scope) \(.value // .reason)"' <<<"$reply" |
		assert_expected 'cpu.(ipc|instructions|flops|branch_miss_ratio)' cpu1 2
	taskset -c 1 perf stat -x';' -o own.csv -e branches timeout "$seconds" bash -c "$work" || :
	shares=$(/rig/bin/awk -F';' '/branches/ && $5 > 0 { printf "%s ", $5 }' wide.csv own.csv)
	echo "$RIG_MACHINE, perf's percent of the time, on a CPU and on a process: $shares" | tee -a /out/figures
	assert_between "${shares%% *}" 25 100 "perf's share on a CPU"
	assert_between "$(/rig/bin/awk '{ print $2 }' <<<"$shares")" 2 100 "perf's share on a process"
}

flops_detail() {
	reconfigure '[sample]' 'flops_detail = yes'
	measure flops_detail
	assert_between "$most" 1 "0.1 * $perf_stat" 'the interrupts with flops_detail'
	assert_share "$(coverage cpu.ipc node)" 1 'coverage of IPC'
}

many_events() {
	local lines=('[events]') i
	for ((i = 1; i <= 16; i++)); do lines+=("e$i = $(printf 'r%xc2' $i)"); done
	reconfigure "${lines[@]}"
	measure '16 events'
	assert_between "$most" 1 "0.25 * $perf_stat" 'the interrupts with 16 events'
	assert_share "$(coverage cpu.ipc node)" 1 'coverage of IPC'
}

# It ends the daemon, so it comes last.
run_alone() {
	kill "$daemon"
	wait_until test ! -e "/proc/$daemon/fd/0"
	daemon=''
	measure_run 'hwtally run without a daemon' 1
}

mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
echo 'hist:keys=cpu,function.sym' >$expiries/trigger
# A wake-up of one of the kernel's threads is no cost of counting. This makes it a rescheduling
# interrupt, which is not counted, and leaves the function calls to perf_event.
mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
echo NO_TTWU_QUEUE >/sys/kernel/debug/sched/features
mkdir -p $job_cgroups
for folder in /sys/fs/cgroup /sys/fs/cgroup/system.slice $job_cgroups; do
	echo +cpuset >"$folder/cgroup.subtree_control"
done

taskset -pc 0 $BASHPID >/dev/null # only now, since a new cpuset controller resets it
: >hwtally.conf
hwtallyd -c hwtally.conf --db /tmp/hwtally.db --set access.jobs=anyone 2>>/out/daemon.log &
daemon=$!
wait_until answers '/v1/snapshot?metrics=cpu.ipc' '"value":' 2>/dev/null

# What perf stat costs with more events than fit: one interrupt at each of the kernel's rotations.
perf_stat=$((1000 / $(sort -n /sys/bus/event_source/devices/cpu*/perf_event_mux_interval_ms | tail -n 1)))

# This shows that figure, and that the measurement would see the kernel's timer.
perf_stat() {
	local events
	events=$(printf 'r%xc2,' {1..12})
	hwtally pause -- perf stat -o /dev/null -a -e "${events%,}" bash -c ": >counting; exec sleep $((seconds + 2))" &
	wait_until test -e counting
	measure 'perf stat'
	wait
	assert_between "$most" 60 "1.1 * $perf_stat" 'the interrupts under perf stat'
}

for name in "${@:2}"; do
	check "$name"
done
