# Unmodified perf judges the simulated machine. Another script can source this to share its boot.
# Arguments name checks to run in place of the machine's usual ones.
# shellcheck shell=bash disable=SC2016

devices=/sys/bus/event_source/devices

# measure SECONDS OPTION...: perf stat's CSV in $csv, and its columns (unless -A adds one) in arrays.
# Counts are unscaled, so count / running time is the programmed rate, however busy the host is.
measure() {
	local count name running percent
	csv=$(perf stat -x';' --no-scale "${@:2}" -- /rig/bin/sleep "$1" 2>&1) || true
	echo "$csv"
	counts=() rates=() percents=()
	while IFS=';' read -r count _ name running percent _; do
		[ -n "$name" ] || continue
		counts+=("$count") percents+=("$percent")
		if [[ $count$running =~ ^[0-9]+$ ]] && ((running >= 1000)); then
			rates+=($((count / (running / 1000)))) # in millions a second
		else
			rates+=(none)
		fi
	done <<<"$csv"
}

# Whether each event had a turn on a counter.
all_counted() {
	measure "$@"
	[[ $csv != *'not counted'* ]]
}

# Everything but top-down, by the names in perf's own tables of the vendors' events.
sim_metrics() {
	local events=cycles,instructions,branches,branch-misses,msr/tsc/,msr/aperf/,msr/mperf/
	local intel=ref-cycles,cache-references,cache-misses kinds=(scalar {128,256}b_packed) kind
	events+=,power/energy-pkg/
	[ ! -e $devices/power/events/energy-ram ] || events+=,power/energy-ram/
	case $RIG_MACHINE in
	zen3)
		kinds=()
		events+=,fp_ret_sse_avx_ops.all,l3_lookup_state.all_l3_req_typs,l3_misses
		events+=$(printf ,dram_channel_data_controller_%s {0..7})
		;;
	# Linux 6.1's perf has no table for these two, so some events go by their codes.
	zen4-server)
		kinds=()
		events+=,fp_ret_sse_avx_ops.all,l3_lookup_state.all_l3_req_typs,l3_misses
		events+=$(printf ',amd_umc_%s/event=0xa,rdwrmask=1,name=lines_read/' {0..3})
		events+=$(printf ',amd_umc_%s/event=0xa,rdwrmask=2,name=lines_written/' {0..3})
		;;
	sierra-forest)
		kinds=()
		events+=,$intel$(printf ,cas_count_%s {read,write}_sch{0,1})
		events+=,cpu/event=0xc8,umask=1,name=flops_dp/,cpu/event=0xc8,umask=2,name=flops_sp/
		;;
	skylake-client*) events+=,$intel,uncore_imc/data_reads/,uncore_imc/data_writes/ ;;
	alder-lake) events+=,$intel,data_read,data_write ;;
	*) events+=,$intel,cas_count_read,cas_count_write kinds+=(512b_packed) ;;
	esac
	for kind in "${kinds[@]}"; do
		events+=,fp_arith_inst_retired.${kind}_double,fp_arith_inst_retired.${kind}_single
	done
	# perf rounds to 0.01 J, which is 0.125 % of a second at 4 W, the lowest power of any machine.
	wait_until all_counted 1 -a -A --no-merge -e "$events"
	/rig/bin/awk -f "$HWTALLY_SRC/tests/rig/guest/perf-metrics.awk" <<<"$csv" |
		assert_expected '(cpu|memory|power).*' 'node|socket.|cpu.' 0.2
}

# By perf's own formulas. It prints tenths of a percent, and asks only the P-cores of a hybrid.
sim_topdown() {
	local scopes='cpu[0-3]' option=-A
	[[ $RIG_MACHINE != skylake* ]] || scopes=core. option=--per-core
	wait_until all_counted 0.3 -a --topdown --scale $option
	/rig/bin/awk -F';' '/^CPU|^S[0-9]/ {
		scope = /^CPU/ ? tolower($1) : "core" cores++
		split("retiring bad_speculation frontend backend", names, " ")
		for (i = 1; i <= 4; i++)
			print "topdown." names[i], scope, $(i + (/^CPU/ ? 1 : 2)) / 100
	}' <<<"$csv" | assert_expected 'topdown.(retiring|frontend|backend|bad_speculation)' "$scopes" 2
}

# By perf's copy of Intel's formula, whose events it finds by their names.
sim_memory_bound() {
	wait_until all_counted 1 -a --scale -M tma_memory_bound,tma_core_bound
	/rig/bin/awk -F';' '$NF ~ /tma_(memory|core)_bound$/ {
		print "topdown." substr($NF, index($NF, "tma_") + 4), "node", $(NF - 1) / 100
	}' <<<"$csv" | assert_expected 'topdown.*_bound' node 2
}

# fits GROUP: it runs all the time. overfull GROUP: its last event is refused, and only that one.
fits() {
	measure 0.05 -C 0 -e "{$1}"
	[[ ${rates[*]} != *none* ]]
	assert_equal "${percents[0]}" 100.00
}

overfull() {
	measure 0 -C 0 -e "{$1}"
	assert_equal "${counts[-1]}" '<not supported>'
	[[ ${counts[*]:0:${#counts[@]}-1} != *supported* ]]
}

fixed=instructions,cycles,ref-cycles
four=r1c7,r2c7,r4c7,r8c7
eight=$four,rc4,rc5,r4f2e,r412e

sim_counters() {
	case $RIG_MACHINE in
	skylake-client) overfull $fixed,$four,rc4 ;;
	skylake-client-nosmt) overfull $fixed,$eight,r10c7 ;;
	icelake-server) overfull r400,r8000,r8100,r8200,r8300,$fixed,$eight,r10c7 ;;
	sapphire-rapids) overfull r1d1,r2d1,r4d1,r8d1,rc4,r1d0 ;; # these fit counters 0-3 only
	sierra-forest) overfull $fixed,$eight,r72 ;;
	zen*) overfull cycles,instructions,rf03,rc2,rc3,r964 ;; # FLOPs take two
	esac
}

sim_multiplexing() {
	wait_until all_counted 0.5 -C 1 -e "{$four},{rc4,rc5,r3c7,r18c7}"
	assert_between "${percents[0]}" 1 99 "the first group's share of the time"
	assert_between "${percents[4]}" "97 - ${percents[0]}" 99 "the second group's share of the time"
	assert_near "${rates[4]}" 355 1 "millions of branches a second"
}

# Reference cycles have one counter, while a second cycles event moves to a general one.
sim_fixed_counters() {
	overfull cycles,cycles,ref-cycles,ref-cycles
}

sim_starvation() {
	echo 1 >/proc/sys/kernel/nmi_watchdog
	trap 'echo 0 >/proc/sys/kernel/nmi_watchdog' EXIT
	assert_equal "$(</proc/sys/kernel/nmi_watchdog)" 1
	measure 0.1 -C 0 -e "{$fixed,$four}"
	assert_equal "${counts[0]}" '<not counted>'
	fits $fixed,r1c7,r2c7,r4c7
	echo 0 >/proc/sys/kernel/nmi_watchdog
	fits $fixed,$four
}

sim_rates() {
	set_rate cpu 0x1234 70M 5M
	measure 0.1 -C 2 -e r1234,r1235,r1c7,r3c7,cycles:u
	assert_near "${rates[0]}" 80 2 "a new rate"
	assert_equal "${counts[1]}" 0 "an unknown event"
	assert_near "${rates[3]}" "${rates[2]} + 140" 1 "two umask bits"
	assert_near "${rates[4]}" "0.9 * $(expected cpu.cycles cpu2) / 1e6" 1 "user cycles"
}

sim_rate_change() {
	local count running
	set_rate cpu 0x1236 0
	perf stat -x';' -C 1 -e r1236 -o change.csv -- /rig/bin/sh -c \
		'rate=/sys/module/simpmu/parameters/rate
		echo cpu 0x1236 1000M >$rate; /rig/bin/sleep 0.2; echo cpu 0x1236 0 >$rate; /rig/bin/sleep 0.2'
	IFS=';' read -r count _ _ running _ < <(grep r1236 change.csv)
	assert_between "$count" 0.2e9 "$running - 0.2e9" "the count while the rate was on"
}

sim_refusals() {
	measure 0 -a -e power/energy-pkg/u,uncore_imc/data_reads/u,msr/tsc/k,power/event=9/,uncore_imc/event=9/
	assert_equal "${counts[*]}" "$(printf '<not supported> %.0s' 1 2 3 4)<not supported>"
}

sim_slots_must_lead() {
	measure 0 -C 0 -e 'r8000,{rc4,r8100},{r400,r1008000}'
	assert_equal "${counts[0]},${counts[2]},${counts[4]}" '<not supported>,<not supported>,<not supported>'
	[[ ${counts[1]}${counts[3]} != *supported* ]]
}

sim_free_running() {
	measure 0.1 -C 0 -e "$(printf 'uncore_imc_free_running_%s/config=0x20ff/,' 0 1)cycles"
	assert_near $((rates[0] + rates[1])) "$(expected memory.read socket0) / 64e6" 1
}

sim_hybrid() {
	assert_equal "$(<$devices/cpu_core/cpus) $(<$devices/cpu_atom/cpus)" '0-3 4-5'
	taskset -pc 5 $BASHPID
	measure 0 -e instructions
	assert_equal "${counts[0]}" '<not counted>' "the P-core count of a task on an E-core"
	assert_near "${rates[1]}" "$(expected cpu.instructions cpu5) / 1e6" 1
}

# Socket 1 is CPUs 4 to 7. Its uncore events go on counting when their CPU goes.
sim_hotplug() {
	local joules uncore_ns core_ns
	perf stat -x';' -C 4 -e power/energy-pkg/,cycles -o hotplug.csv -- /rig/bin/sh -c \
		"echo 0 >/sys/devices/system/cpu/cpu4/online; cat $devices/power/cpumask >mask; /rig/bin/sleep 0.3"
	cpu_online 4
	cat hotplug.csv
	assert_equal "$(<mask)" 0,5
	{
		IFS=';' read -r joules _ _ uncore_ns _
		IFS=';' read -r _ _ _ core_ns _
	} < <(grep '^[0-9]' hotplug.csv)
	assert_near "$joules" "$(expected power.package socket1) * $uncore_ns / 1e9" 1
	assert_between "$core_ns" 1 "$uncore_ns - 0.25e9" "the time that the lost CPU counted"
	cpu_offline 4 5 6 7
	assert_equal "$(<$devices/power/cpumask)" 0
	cpu_online 7 6 5 4
	assert_equal "$(<$devices/power/cpumask)" 0,7
}

sim_without() {
	assert_equal "$(echo $devices/msr/events/* $devices/power*)" "$devices/msr/events/tsc $devices/power*"
}

case $RIG_MACHINE in
skylake-client) checks=(metrics topdown counters multiplexing fixed_counters starvation rates rate_change refusals) ;;
skylake-client-nosmt) checks=(topdown counters) ;;
skylake-server) checks=(metrics topdown hotplug) ;;
icelake-server) checks=(metrics topdown counters slots_must_lead free_running) ;;
sapphire-rapids) checks=(metrics topdown counters) ;;
alder-lake) checks=(metrics topdown hybrid) ;;
zen* | sierra-forest) checks=(metrics counters) ;;
esac
(($# == 0)) || checks=("$@")
[ "$(</sys/module/simpmu/parameters/without)" != power,aperf,mperf ] || checks+=(without)
for name in "${checks[@]}"; do
	check "sim_$name"
done
