#!/usr/bin/env bats
# The node's disks and file systems on this machine's kernel. tests/slow/node.bats has the rest.
# bats file_tags=asan,tsan
# shellcheck disable=SC2016,SC2034,SC2154
load helpers
load engine

scraped() { api /metrics | awk -v name="$1{" 'index($1, name) == 1 { sum += $2 } END { printf "%.0f\n", sum }'; }

# The sectors written to each disk that is a device, from other files than the daemon reads.
kernel_bytes() {
	local device
	for device in /sys/block/*/device; do cat "${device%/*}/stat"; done |
		awk '{ sum += $7 } END { printf "%.0f\n", sum * 512 }'
}

@test "written bytes lie between the load and what the kernel counted around it" {
	[[ $(stat -f -c %T /var/tmp) != tmpfs ]] || skip '/var/tmp is not on a disk'
	compgen -G '/sys/block/*/device' >/dev/null || skip 'there is no disk'
	before=$(kernel_bytes)
	start_daemon
	file=$(mktemp -p /var/tmp)
	dd if=/dev/urandom of="$file" bs=1M count=8 conv=fsync status=none
	rm "$file"
	next_interval
	counted=$(scraped hwtally_disk_write_bytes_total)
	after=$(kernel_bytes)
	echo "counted $counted of $((after - before))"
	((counted >= 8 << 20 && counted <= after - before))
}

@test "a file system with any name has df's sizes, once, and can be named in a scope" {
	need_root
	unshare -m true || missing 'it needs namespaces'
	odd=$dir/$'a b,"c\xff'
	mkdir "$odd" "$dir/again"
	launcher=(unshare -m sh -c 'mount -t tmpfs -o size=4M,nr_inodes=8 none "$0" && head -c 1M /dev/zero >"$0/file" &&
		mount --bind "$0" "${0%/*}/again" && exec "$@"' "$odd")
	start_daemon
	api /v1/topology | holds --arg dir "$dir" '[.devices[].key | select(startswith($dir))] == [$dir + "/a b,\"c%FF"]'
	values() { hwtally snapshot -m 'fs.size,fs.used,fs.inodes_used' --scope "fs:$dir/a b\\,\"c%FF" --format json; }
	has_values() { values | holds 'all(.values[]; .value != null)'; }
	wait_until has_values
	read -r size used < <(nsenter -t "$daemon" -m df -B1 --output=size,used "$odd" | tail -n 1)
	values | holds --argjson df "[$size, $used]" '[.values[].value] | (.[:2] | map(round)) == $df and (.[2] * 8 | round) == 2'
}

@test "a file system that is mounted later is found" {
	need_root
	unshare -m true || missing 'it needs namespaces'
	launcher=(unshare -m)
	start_daemon
	mkdir "$dir/late"
	nsenter -t "$daemon" -m mount -t tmpfs -o size=4M none "$dir/late"
	has_size() { api "/v1/snapshot?metrics=fs.size&scope=fs:$dir/late" | holds '.values[0].value | round == 4194304'; }
	wait_until has_size
}

@test "a port, which a thread reads, has a value in most intervals" {
	need_root
	unshare -m true || missing 'it needs namespaces'
	port_dir=$dir/class/infiniband/mlx5_0/ports/1
	mkdir -p "$port_dir/counters"
	echo '4: ACTIVE' >"$port_dir/state"
	echo 5 | tee "$port_dir"/counters/{port_rcv_data,port_xmit_data,symbol_error}
	launcher=(unshare -m sh -c 'mount --bind "$0" /sys/class && exec "$@"' "$dir/class")
	start_daemon --interval 500ms
	hwtally watch -m fabric.receive,fabric.errors --count 6 --format json |
		holds -s '[.[].values[] | select(.value == 0)] | group_by(.metric) | map(length >= 4) == [true, true]'
}

@test "each NUMA node's memory has a series of its own, which --cluster reads back" {
	[[ -e /sys/devices/system/node/node0/meminfo ]] || skip 'the kernel has no NUMA nodes'
	start_engine victoria-metrics
	start_daemon --set store.flush=200ms
	api /metrics | grep '^hwtally_memory_numa_used_bytes{numa="0"} [1-9]'
	is_pushed() {
		hwtally push --once --interval 1s --label instance=n1 --state "$dir/push.state" "$engine_write" &&
			engine_has 'last_over_time(hwtally_memory_numa_used_bytes[1h])'
	}
	wait_until slowly is_pushed
	hwtally --cluster "$engine" history -m memory.numa_used,memory.total --by numa --total --format json |
		holds '[.series[] | select(.values[0] > 0) | .scope] | index("numa0") and index("node")'
}
