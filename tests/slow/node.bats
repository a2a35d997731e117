#!/usr/bin/env bats
# The node's sources under the shipped unit and known loads, judged by sysstat and nfs-utils.

load ../rig/helpers

setup() {
	local root=$BATS_FILE_TMPDIR/root checkout tools module modules=()
	checkout=$(realpath "$RIG/../..")
	rig_require
	if [[ ! -d $root ]]; then
		"$checkout/scripts/deps" unpack sysstat libsensors5 nfs-common nfs-kernel-server libwrap0
		make -s -C "${HWTALLY_BUILD:-$checkout/build/main}" install DESTDIR="$root" >/dev/null
	fi
	tools=$(realpath "$checkout/build/tools")
	for module in virtio_blk virtio_net dm-mod bonding 8021q nfsd nfsv4; do
		modules+=(--module "$module")
	done
	rig_boot main --systemd --overlay "$root" "${modules[@]}" --limit 400 \
		--qemu '-blockdev null-co,node-name=disk,size=134217728,read-zeroes=on -device virtio-blk,drive=disk' \
		--qemu '-netdev hubport,id=a,hubid=0 -device virtio-net,netdev=a,romfile=' \
		--qemu '-netdev hubport,id=b,hubid=0 -device virtio-net,netdev=b,romfile=' \
		--share "$tools" node.sh "$tools"
}

@test "stacked devices and second mounts have no series" { rig_check main devices; }
@test "a partition under device-mapper: the load's and iostat's bytes" { rig_check main disk; }
@test "a VLAN on a bond: the load's and sar's bytes" { rig_check main network; }
@test "NFS, mounted twice and in /home: the load's and nfsiostat's bytes" { rig_check main nfs; }
@test "CPU pressure is sar's" { rig_check main pressure; }
@test "an OOM kill counts once" { rig_check main oom_kill; }
@test "a dead NFS server delays nothing" { rig_check main dead_server; }
@test "the opt-ins open root's files, without a capability" {
	rig_check main opt_ins
	rig_passed main
	sed 's/^/# /' "$(rig_out main)/figures" >&3
}
