#!/usr/bin/env bats
# The daemon's CPU metrics on the simulated machines. The checks are in guest/cpu.sh.

load helpers

by_default='cpu.(ipc|instructions|cycles|frequency|flops|flops_per_byte|vector_share|.*_ratio)'
by_default+='|topdown.(retiring|frontend|backend|bad_speculation)|(memory|power).*'

# on MACHINE CHECK
on() {
	local options=() further=()
	machine=$1
	[[ $machine =~ skylake|icelake ]] || by_default+='|topdown.*_bound'
	case $machine in
	skylake-client) further=(pause watchdog pinned) ;;
	skylake-server) further=(withheld) ;;
	icelake-server | sierra-forest) further=(precision) ;;
	alder-lake) further=(both_core_types precision) ;;
	# As under Linux 6.1, which has no names for the memory events; and with no APERF.
	sapphire-rapids) options=(--module 'simpmu without=cas_count_read,cas_count_write,aperf,mperf') ;;
	zen4-server) options=(--kernel 6.12) ;;
	esac
	rig_boot "$machine" --machine "$machine" "${options[@]}" cpu.sh "${further[@]}"
	rig_check "$machine" "$2"
}

# compare SAVED [METRICS]
compare() { rig_compare_saved "$machine" "$machine" "$1" "${2:-$by_default}"; }

# all_values MACHINE
all_values() {
	on "$1" start
	compare live
	compare stored
	on "$1" hotplug
	compare one-offline 'memory.*|power.*'
	compare live-again
	compare stored-again
	rig_passed "$1"
}

@test "Skylake client: live and stored values, also after hotplug" { all_values skylake-client; }

@test "a pause gives perf all the time on a full group" {
	on skylake-client pause
	compare resumed
}

@test "groups are split when the watchdog starts" {
	on skylake-client watchdog
	compare watchdog
}

@test "groups are split beside pinned events, or name the cause" {
	on skylake-client pinned
	compare pinned
}

@test "Skylake server: live and stored values, also after a socket was offline" {
	all_values skylake-server
}

@test "a run lacks FLOPs if one of their events counts nothing" { on skylake-server withheld; }

@test "Ice Lake: the same" { all_values icelake-server; }

@test "Sapphire Rapids: the same, without the kernel's names or APERF" { all_values sapphire-rapids; }

@test "Alder Lake: the same on both core types" { all_values alder-lake; }

@test "a run on both core types splits the backend of the P-cores alone" {
	on alder-lake both_core_types
}

@test "Zen 3: the same" { all_values zen3; }

@test "Zen 4 server: the same, under Linux 6.12" {
	all_values zen4-server
	grep -q 'Linux version 6\.12\.' "$(rig_out zen4-server)/dmesg"
}

@test "Sierra Forest: the same" { all_values sierra-forest; }

@test "flops_detail and topdown_detail add their metrics on reload" {
	for name in icelake-server alder-lake sierra-forest; do
		on "$name" precision
		compare precision '.*'
	done
}
