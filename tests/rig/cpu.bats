#!/usr/bin/env bats
# The daemon's CPU metrics on the simulated machines. The checks are in guest/cpu.sh.

load helpers

by_default='cpu.(ipc|instructions|cycles|frequency|flops|flops_per_byte|vector_share|.*_ratio)'
by_default+='|(topdown|memory|power).*'

# on MACHINE CHECK
on() {
	local options=() further=()
	machine=$1
	case $machine in
	skylake-client) further=(pause watchdog pinned) ;;
	skylake-server) further=(withheld) ;;
	icelake-server | alder-lake) further=(precision) ;;
	# As under Linux 6.1, which has no names for the memory events; and with no APERF.
	sapphire-rapids) options=(--module 'simpmu without=cas_count_read,cas_count_write,aperf,mperf') ;;
	esac
	rig_boot "$machine" --machine "$machine" "${options[@]}" cpu.sh "${further[@]}"
	rig_check "$machine" "$2"
}

# compare SAVED [METRICS]: within 2 % at every level, even where events take turns.
compare() {
	echo "comparing $1"
	jq -rsf "$RIG/cpu-values.jq" "$(rig_out "$machine")/$1.json" |
		awk -v metrics="^(${2:-$by_default})\$" -v scopes=. -v percent=2 \
			-f "$RIG/guest/expected.awk" "$RIG/machines/$machine/expected.tsv" -
}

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

@test "Zen 3: the same" { all_values zen3; }

@test "flops_detail adds the precisions on reload" {
	on icelake-server precision
	compare precision '.*'
	on alder-lake precision
	compare precision '.*'
}
