# The installed unit under known loads on a stacked disk, a VLAN on a bond, and NFS. The judges are
# sysstat and nfs-utils, which are unpacked in $1. The guest has two cards on a hub of its own.
# shellcheck shell=bash
# shellcheck disable=SC2016 # awk's and jq's variables
export RIG_PATIENCE=120 LD_LIBRARY_PATH=$1/usr/lib/x86_64-linux-gnu
PATH=$PATH:$1/usr/bin:$1/usr/sbin:$1/usr/lib/sysstat
MIB=1048576 WINDOW=40

api() { curl -sf --unix-socket /run/hwtally/api.sock "http://localhost$1"; }
awk() { /rig/bin/awk "$@"; }
scraped() { awk -v name="$1" 'index($1, name) == 1 { sum += $2 } END { printf "%.3f\n", sum }' "$2"; }
live() { awk "BEGIN { printf \"%.3f\", $(scraped "$1" after.prom) - $(scraped "$1" before.prom) }"; }
stored() { awk -v metric="$1" '$1 == metric { print $2 }' stored; }
has_value() { [[ $(api "/v1/snapshot?metrics=$1") == *'"value":'[0-9]* ]]; }
has_reason() { [[ $(api "/v1/snapshot?metrics=$1") == *"\"reason\":\"$2\""* ]]; }

# agree METRIC FAMILY JUDGED [LOAD]
agree() {
	echo "$1: live $(live "$2"), stored $(stored "$1"), judged $3, load ${4:-}" | tee -a /out/figures
	for expected in "${@:3}"; do
		assert_near "$(live "$2")" "$expected" 2 "$1, live,"
		assert_near "$(stored "$1")" "$expected" 2 "$1, stored,"
	done
}

set_up_disk() {
	addpart /dev/vda 1 2048 200000
	dmsetup create --noudevsync stacked --table '0 200000 linear /dev/vda1 0'
}

# The second card is in a namespace of its own, so the daemon sees only the first.
set_up_network() {
	echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
	ip netns add peer
	ip link set eth1 netns peer
	ip -batch - <<-'EOF'
		link set eth0 mtu 9000
		link set bond0 mtu 9000
		link set eth0 master bond0
		link set bond0 up
		link add link bond0 name vlan7 type vlan id 7
		address add 10.0.0.1/24 dev vlan7
		link set vlan7 up
	EOF
	ip -n peer -batch - <<-'EOF'
		link set eth1 mtu 9000 up
		link add link eth1 name vlan7 type vlan id 7
		address add 10.0.0.2/24 dev vlan7
		link set vlan7 up
	EOF
}

set_up_nfs() {
	/rig/bin/mkdir -p /export /home/nfs /mnt/again /var/lib/nfs
	mount -t tmpfs export /export
	mount -t nfsd nfsd /proc/fs/nfsd
	: >/var/lib/nfs/etab
	printf '%s\n' 'tcp 6 TCP' 'udp 17 UDP' >/etc/protocols
	exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check 127.0.0.1:/export
	rpc.mountd -F -N 3 &
	echo 10 >/proc/fs/nfsd/nfsv4gracetime
	echo -3 >/proc/fs/nfsd/versions
	echo 'tcp 2049' >/proc/fs/nfsd/portlist
	echo 2 >/proc/fs/nfsd/threads
	for folder in /home/nfs /mnt/again; do
		/rig/bin/mount -t nfs4 -o vers=4.1,addr=127.0.0.1 127.0.0.1:/ $folder
	done
	: >/home/nfs/file # waits for the end of the server's grace period
}

# Files with the owners and modes of Lustre's and powercap's, which this kernel lacks.
set_up_root_only() {
	local instance=lustre/llite/scratch-ffff zone=/sys/class/powercap/intel-rapl:0
	mount -t tmpfs -o mode=700 debug /sys/kernel/debug
	mount -t tmpfs -o mode=755 powercap /sys/class/powercap
	/rig/bin/mkdir -p /sys/kernel/debug/$instance $zone
	echo 'snapshot_time 1.0 secs.nsecs' >/sys/kernel/debug/$instance/stats
	echo package-0 >$zone/name
	(umask 377 && echo 1 >$zone/energy_uj)
}

run_loads() {
	dd if=/dev/zero of=/dev/dm-0 bs=1M count=24 oflag=direct status=none
	dd if=/dev/dm-0 of=/dev/null bs=1M count=16 iflag=direct status=none
	/rig/bin/dd if=/dev/zero bs=1M count=8 2>/dev/null >/dev/tcp/10.0.0.2/5000
	dd if=/dev/zero of=/home/nfs/file bs=1M count=6 oflag=direct status=none
	dd if=/mnt/again/file of=/dev/null bs=1M count=4 iflag=direct status=none
	/rig/bin/mkdir /sys/fs/cgroup/small
	echo 8M >/sys/fs/cgroup/small/memory.max
	(echo $BASHPID >/sys/fs/cgroup/small/cgroup.procs && exec /rig/bin/dd if=/dev/zero of=/dev/null bs=64M count=1) || :
	for _ in 1 2 3 4; do timeout 15 /rig/bin/sh -c 'while :; do :; done' & done
}

# The node is idle at both ends of the window, so the tools need not start at the same moment.
measure() {
	local from to
	/rig/bin/sleep 2
	api /metrics >before.prom
	from=$EPOCHSECONDS
	iostat -dky $WINDOW 1 vda >iostat.out &
	local judges=($!)
	sadc $WINDOW 2 sadc.data &
	judges+=($!)
	/rig/bin/sleep 3
	run_loads
	wait "${judges[@]}"
	/rig/bin/sleep 1
	to=$EPOCHSECONDS
	api /metrics >after.prom
	/rig/bin/sleep 3
	api "/v1/history?metrics=disk.*,net.*,fs.*,pressure.*,memory.*&from=$from&to=$to&total=yes" |
		jq -r '.series[] | "\(.metric) \(.count)"' >stored
	sar.sysstat -n DEV -q CPU -f sadc.data >sar.out
	python3 "$(command -v nfsiostat)" /home/nfs >nfsiostat.out
	cp ./*.out ./*.prom stored /out
}

devices() {
	assert_equal "$(api /v1/topology | jq -r '[.devices[] | select(.kind != "fs" or (.key | test("nfs|again"))) |
		"\(.kind):\(.key)"] | sort | join(" ")')" 'disk:vda fs:/home/nfs net:eth0'
}

disk() {
	agree disk.write hwtally_disk_write_bytes_total "$(awk '$1 == "vda" { print $7 * 1024 }' iostat.out)" $((24 * MIB))
	agree disk.read hwtally_disk_read_bytes_total "$(awk '$1 == "vda" { print $6 * 1024 }' iostat.out)" $((16 * MIB))
}

network() {
	agree net.transmit hwtally_net_transmit_bytes_total \
		"$(awk "\$1 == \"Average:\" && \$2 == \"eth0\" { print \$6 * 1024 * $WINDOW }" sar.out)" $((8 * MIB))
}

# The mean size of a call, by nfsiostat, times the calls.
nfs_judged() {
	awk -v way="$1:" -v operation="$2:" '
		FILENAME != "nfsiostat.out" { if ($1 == operation && !calls) calls = $2; next }
		$1 == way { getline; size = $3 }
		END { print size * 1024 * calls }' nfsiostat.out /proc/self/mountstats
}

nfs() {
	agree fs.write hwtally_fs_write_bytes_total "$(nfs_judged write WRITE)" $((6 * MIB))
	agree fs.read hwtally_fs_read_bytes_total "$(nfs_judged read READ)" $((4 * MIB))
}

pressure() {
	agree pressure.cpu hwtally_pressure_cpu_seconds_total \
		"$(awk "/%scpu/ { getline; print \$NF / 100 * $WINDOW; exit }" sar.out)"
}

oom_kill() { agree memory.oom_kills hwtally_memory_oom_kills_total 1; }

# Every source has a value in each interval while the server is dead and a reader hangs on it.
dead_server() {
	local from=$((EPOCHSECONDS + 2))
	echo 0 >/proc/fs/nfsd/threads
	/rig/bin/df /home/nfs &
	/rig/bin/sleep 12
	kill -0 $!
	api "/v1/history?metrics=cpu.busy,fs.read,fs.size,net.up&from=$from&to=$((from + 8))&step=1s" |
		jq -e '[.series[].values[]] | length >= 32 and all(. != null)'
	kill -KILL $!
}

opt_ins() {
	has_reason power.package denied
	/rig/bin/mkdir -p /etc/systemd/system/hwtallyd.service.d
	cp "$HWTALLY_SRC"/systemd/opt-in/*.conf /etc/systemd/system/hwtallyd.service.d
	systemctl daemon-reload
	systemctl restart hwtallyd
	wait_until has_value power.package
	wait_until has_value 'fs.read&scope=fs:scratch'
	assert_contains "$(<"/proc/$(systemctl show -P MainPID hwtallyd)/status")" $'CapEff:\t0000000000000000'
}

set_up_disk
set_up_network
set_up_nfs
set_up_root_only
ip netns exec peer /rig/bin/nc -l -p 5000 >/dev/null < <(/rig/bin/sleep 900) &
systemd-sysusers hwtally.conf
etc=$(systemctl cat hwtallyd | /rig/bin/sed -n 's/^LoadCredential=token:\(.*\)\/token/\1/p')
printf '%s\n' '[store]' 'flush = 1s' >"$etc/conf.d/site.conf"
systemctl start hwtallyd
wait_until has_value fs.read
measure
for name in devices disk network nfs pressure oom_kill dead_server opt_ins; do
	check $name
done
