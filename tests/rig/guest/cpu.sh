# Takes the daemon through hotplug and the checks that the arguments name. It saves the daemon's
# answers in /out, where cpu.bats compares them with the programmed rates much faster than a guest could.
# shellcheck shell=bash disable=SC2016

all='cpu.ipc,cpu.instructions,cpu.cycles,cpu.frequency,cpu.flops*,cpu.vector_share,cpu.*_ratio'
all+=',topdown.*,memory.read,memory.write,memory.bandwidth,power.*'
last_cpu=$(</sys/devices/system/cpu/online)
last_cpu=${last_cpu#*-}

# get PATH: the body, in $reply. The client's libraries take a second to load here.
get() {
	printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$1" >&3
	while read -r reply && [ "$reply" != $'\r' ]; do :; done <&3
	read -rd '' reply <&3 || true
} 3<>/dev/tcp/127.0.0.1/7460

# answers PATH PATTERN
answers() {
	get "$1" && [[ $reply =~ $2 ]]
}

# shows METRIC SCOPE PATTERN: in the latest interval, its value or reason matches.
shows() {
	answers "/v1/snapshot?metrics=$1&by=${2%%[0-9]*}" "\"scope\":\"$2\"[^}]*\"(value|reason)\":\"?$3"
}

next_interval() {
	wait_until answers '/v1/snapshot?metrics=cpu.ipc' '"seq":([0-9]+)'
	get "/v1/snapshot?metrics=cpu.ipc&after=${BASH_REMATCH[1]}"
}

# save NAME PATH: every metric at every level. It fails on a refusal, and while a value is merely late.
save() {
	local by replies=''
	for by in node socket core cpu; do
		get "$2&metrics=$all&by=$by"
		replies+=$reply
	done
	echo "$replies" >"/out/$1.json"
	[[ ! $replies =~ \"(error|warming_up|waiting|not_scheduled)\" ]]
}

# save_live NAME: two intervals that end after now.
save_live() {
	next_interval
	next_interval
	wait_until save "$1" '/v1/snapshot?window=1s'
}

# A late value stays late in the history, so after one the range starts again.
save_range() {
	# Power is refused to us until the range is a second long.
	wait_until answers "/v1/history?from=$range_start&metrics=$all" '"series"'
	wait_until answers "/v1/history?from=$range_start&metrics=cpu.ipc" '"values":\[[^]]*[0-9],[0-9]'
	save "$1" "/v1/history?from=$range_start" && return
	range_start=$EPOCHREALTIME
	return 1
}

# save_stored NAME SINCE: once there are two intervals.
save_stored() {
	local range_start=$2
	wait_until save_range "$1"
}

configure() {
	printf '%s\n' '[store]' 'flush = 1s' '[sample]' 'interval = 500ms' "$@" >hwtally.conf
}

start() {
	save_live live
	save_stored stored -1h
}

# First one CPU, then the second socket or, where there is only one, every CPU but the first.
hotplug() {
	local first=1 cpu since
	[ "$(<"/sys/devices/system/cpu/cpu$last_cpu/topology/physical_package_id")" = 0 ] ||
		first=$(((last_cpu + 1) / 2))

	cpu_offline $first
	wait_until shows cpu.instructions cpu$first offline
	next_interval
	wait_until save one-offline '/v1/snapshot?'
	for ((cpu = first + 1; cpu <= last_cpu; cpu++)); do cpu_offline $cpu; done
	wait_until shows cpu.instructions "cpu$last_cpu" offline
	if ((first > 1)); then
		wait_until shows memory.bandwidth socket1 offline
		wait_until shows power.package socket1 offline
	fi
	for ((cpu = last_cpu; cpu >= first; cpu--)); do cpu_online $cpu; done
	wait_until shows cpu.instructions cpu$first '[0-9]'

	# Too quick for the list of online CPUs to show it.
	cpu_offline "$last_cpu"
	cpu_online "$last_cpu"
	next_interval
	wait_until shows cpu.instructions "cpu$last_cpu" '[0-9]'
	since=$EPOCHREALTIME
	save_live live-again
	save_stored stored-again "$since"
	answers "/v1/history?metrics=cpu.instructions&scope=cpu$first" '"values":\[[^]]*[0-9](,null)+,[0-9]' ||
		fail "the history of CPU $first has no gap: $reply"
}

# The watchdog starves the groups that fill the PMU, while they run.
watchdog() {
	echo 1 >/proc/sys/kernel/nmi_watchdog
	trap 'echo 0 >/proc/sys/kernel/nmi_watchdog' EXIT
	wait_until answers /v1/status kernel.nmi_watchdog=0
	save_live watchdog
}

precision() {
	configure 'flops_detail = yes' 'topdown_detail = yes'
	kill -HUP "$daemon"
	wait_until shows cpu.flops_dp node '[0-9]'
	save_live precision
}

# perf_running COMMAND...: the share of the time in which each event of a full group ran, in $percents.
perf_running() {
	"$@" perf stat -x';' -o perf.csv -a -e '{instructions,cycles,r1c7,r2c7,r4c7,r8c7}' /rig/bin/sleep 0.5
	# shellcheck disable=SC2016 # awk's variables
	percents=$(/rig/bin/awk -F';' 'NF > 4 { printf "%s ", $5 }' perf.csv)
}

pause() {
	perf_running env
	assert_between "${percents%% *}" 0 90 "perf's share beside the daemon"
	perf_running hwtally pause --
	assert_equal "$percents" "$(printf '100.00 %.0s' 1 2 3 4 5 6)" "perf's shares in a pause"
	wait_until shows cpu.ipc node '[0-9]'
	save_live resumed
}

# Another program pins events to three of CPU 1's four counters, and then to the last.
pinned() {
	perf stat -C 1 -e r1:D,r2:D,r3:D &
	holders=($!)
	trap 'kill "${holders[@]}"' EXIT
	wait_until answers /v1/status 'than the CPU could hold: another program'
	save_live pinned
	perf stat -C 1 -e r4:D &
	holders+=($!)
	wait_until answers /v1/status 'opens but gets no counter: another program has pinned'
	wait_until shows cpu.ipc cpu1 '[0-9]'
	wait_until shows cpu.flops cpu1 not_scheduled
}

# As under a hypervisor's filter, an event opens and stays at 0. A run probes it for itself.
withheld() {
	set_rate cpu 0x4c7 0
	hwtally run -o run.json -- true
	assert_contains "$(<run.json)" 'umask=0x04/ counts nothing for known work'
}

# A process's counts are sums over both core types, of which only the P-cores split their backend.
both_core_types() {
	local metric value spin='i=0; while [ $i -lt 80000 ]; do i=$((i + 1)); done'
	taskset -c 0 hwtally run -o both.json -- sh -c "$spin; exec taskset -c 4 sh -c '$spin'"
	for metric in topdown.memory_bound topdown.core_bound; do
		value=$(jq --arg name $metric 'first(.. | select(.metric? == $name)) | .total' both.json)
		assert_near "$value" "$(expected $metric cpu0)" 2 $metric
	done
}

# Where the daemon may run says nothing about which CPUs it counts.
configure
taskset -c 0 hwtallyd -c hwtally.conf --db /tmp/hwtally.db 2>/out/daemon.log &
daemon=$!
wait_until shows cpu.ipc node '[0-9]' 2>/dev/null
for name in start hotplug "$@"; do
	check "$name"
done
kill "$daemon"
wait "$daemon"
