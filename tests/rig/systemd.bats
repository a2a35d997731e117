#!/usr/bin/env bats
# The shipped unit under real systemd, from "make install", on a simulated Skylake with its GPU.

load helpers

setup() {
	local root=$BATS_FILE_TMPDIR/root
	rig_require
	[[ -d $root ]] ||
		make -s -C "${HWTALLY_BUILD:-$RIG/../../build/main}" install DESTDIR="$root" >/dev/null
	rig_boot main --systemd --overlay "$root" --machine skylake-client-nosmt --module simi915 \
		--qemu '-device pci-testdev,addr=02.0' service.sh
}

@test "at paranoid 3 it starts, and counts core, uncore and GPU events" {
	rig_check main starts
	rig_check main counts
}
@test "only the opener has capabilities, nothing is root, and the database is closed" {
	rig_check main confined
}
@test "it names another user's process" { rig_check main names_processes; }
@test "the unit of push sends with a token that only root can read" { rig_check main pushes; }
@test "a token file that only root can read reaches it" { rig_check main token; }
@test "others see energy only over whole seconds, on every route" { rig_check main energy; }
@test "a CPU that comes back is counted again" { rig_check main hotplug; }
@test "a bad reload fails with its cause in the journal, and a good one applies" {
	rig_check main reloads
}
@test "it is restarted when the opener dies, and a pause outlasts that" {
	rig_check main opener_dies
}
@test "it is restarted after a hang" { rig_check main hang; }
@test "CAP_PERFMON alone is named as too little at level 3, and is enough at 2" {
	rig_check main perfmon
}
@test "it stops cleanly" {
	rig_check main stops
	rig_passed main
}
