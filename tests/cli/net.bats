#!/usr/bin/env bats
# Named devices: a daemon in a network namespace of its own, whose veth interfaces pass for devices.
# iproute2, which asks the kernel through netlink, is the judge.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers
load engine

inside() { nsenter -t "$holder" -n "$@"; }

# add_pair NAME PEER: only NAME is a device. Without IPv6 and addresses, the links are silent.
add_pair() {
	inside ip link add "$1" type veth peer name "$2"
	inside ip link set "$1" addrgenmode none
	inside ip link set "$2" addrgenmode none
	inside ip link set "$1" up
	inside ip link set "$2" up
	mkdir -p "$dir/net/$1/device" "$dir/net/$2"
}

# send INTERFACE FRAMES BYTES
send() {
	inside python3 -c 'import socket, sys
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
    link.bind((sys.argv[1], 0))
    for _ in range(int(sys.argv[2])):
        link.send(bytes([2] * 12) + bytes([0x88, 0xb5]).ljust(int(sys.argv[3]) - 12))' "$@"
}

has_own_network() { [[ $(readlink "/proc/$holder/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }

setup() {
	common_setup
	need_root
	need ip
	unshare -nm true || missing 'it needs namespaces'
	background unshare -n sleep 600
	holder=$!
	wait_until has_own_network
	inside ip link set lo up
	add_pair eth1 peer1 || missing 'it needs veth'
	add_pair 'a,b' peer2
	launcher=(nsenter -t "$holder" -n unshare -m sh -c 'mount --bind "$0" /sys/class/net && exec "$@"' "$dir/net")
}

# The kernel's counts, as {"net.receive eth1": 1000, ...}.
kernel_counts() {
	for name in "$@"; do inside ip -j -s link show "$name"; done | jq -s '[.[][] | .ifname as $name | .stats64 |
		{"net.receive \($name)": .rx.bytes, "net.transmit \($name)": .tx.bytes,
		"net.errors \($name)": (.rx.errors + .tx.errors), "net.drops \($name)": (.rx.dropped + .tx.dropped)}] | add'
}

is_stored() { hwtally history -m net.receive --from "$1" --format json | holds 'any(.series[0].values[]; . != null)'; }

# Returns once the counters have been read after now, and that has been stored.
settle() { wait_until is_stored $((EPOCHSECONDS + 2)); }

stored_counts() {
	hwtally history -m 'net.*' --by device --total --format json |
		jq '[.series[] | select(.metric != "net.up") | {"\(.metric) \(.scope[4:] | gsub("\\\\"; ""))": (.count | round)}] | add'
}

scraped_counts() {
	api /metrics | sed -nE 's/^hwtally_net_([a-z]+)(_bytes)?_total\{device="(.*)"\} (.*)/{"net.\1 \3": \4}/p' | jq -s add
}

@test "each interface's counts are the kernel's: stored, scraped, pushed and read back" {
	start_engine victoria-metrics
	start_daemon --set store.flush=1s
	settle
	send eth1 100 1000
	send peer1 7 500
	send peer2 30 100
	settle
	counts=$(kernel_counts eth1 'a,b')
	holds '.["net.transmit eth1"] == 100000 and .["net.receive a,b"] == 3000' <<<"$counts"
	stored_counts | holds --argjson counts "$counts" '. == $counts'
	scraped_counts | holds --argjson counts "$counts" '. == $counts'
	hwtally history -m net.receive --total --format json | holds '[.series[] | [.scope, (.count | round)]] == [["node", 6500]]'
	hwtally history -m net.receive --scope 'net:a\,b' --total --format json |
		holds '[.series[] | [.scope, (.count | round)]] == [["net:a\\,b", 3000]]'

	settle
	hwtally push --once --interval 1s --label instance=n1 --state "$dir/push.state" "$engine_write"
	wait_until slowly engine_has 'last_over_time(hwtally_net_receive_bytes_total[1h])'
	promql 'last_over_time(hwtally_net_receive_bytes_total[1h])' |
		holds 'map({(.metric.device): .value[1]}) | add == {"a,b": "3000", eth1: "3500"}'
	hwtally --cluster "$engine" history -m net.receive --by device --total --format json |
		holds '[.series[] | [.host, .scope, (.count | round)]] | sort == [["n1", "net:a\\,b", 3000], ["n1", "net:eth1", 3500]]'
	hwtally --cluster "$engine" history -m net.receive --total --format json |
		holds '[.series[] | [.scope, (.count | round)]] == [["node", 6500]]'
}

has_devices() { api /v1/topology | holds --argjson names "$1" '[.devices[] | select(.kind == "net") | .key] == $names'; }

@test "history and Prometheus follow an interface while others come and go" {
	start_daemon --set store.flush=1s
	has_devices '["a,b", "eth1"]'
	settle
	send peer1 1 1000
	send peer2 1 200
	settle
	api /metrics >/dev/null
	inside ip link delete 'a,b'
	rm -r "$dir/net/a,b"
	add_pair eth2 peer3
	wait_until has_devices '["a,b", "eth1", "eth2"]'
	settle
	send peer1 3 1000
	send peer3 1 70
	settle
	stored_counts | holds '[.["net.receive " + ("a,b", "eth1", "eth2")]] == [200, 4000, 70]'
	scraped_counts | holds '[.["net.receive " + ("a,b", "eth1", "eth2")]] == [null, 4000, 70]'
	hwtally history -m net.receive --scope net:eth2,net:eth1 --total --format json |
		holds '[.series[] | [.scope, (.count | round)]] == [["net:eth1,net:eth2", 4070]]'
	api '/v1/snapshot?metrics=net.receive&scope=net:eth1,net:eth2&window=1m' |
		holds '.values[0].value * (.values[0].seconds // .seconds) / 4070 - 1 | fabs < 0.05'
	api '/v1/snapshot?metrics=net.receive&by=device' | holds '[.values[].reason] == ["offline", null, null]'
	api '/v1/snapshot?metrics=net.receive' | holds '.values[0].coverage == 1'
	run -2 hwtally snapshot --scope net:eth3
	[[ $output == *'this node has no net:eth3; it has net:a\,b, net:eth1, net:eth2'* ]]

	# One that returns goes on from its count.
	add_pair 'a,b' peer2
	settle
	send peer2 1 100
	settle
	scraped_counts | holds '.["net.receive a,b"] == 300'
}

@test "an interface whose master is a device is not counted twice" {
	mkdir -p "$dir/net/peer1/device" "$dir/net/bond0"
	ln -s ../eth1 "$dir/net/peer1/master"
	ln -s ../bond0 "$dir/net/a,b/master"
	start_daemon
	has_devices '["a,b", "eth1"]'
}

@test "a job has its node's traffic, flagged as shared" {
	start_daemon --set store.flush=1s
	background hwtally run -o "$dir/report.json" -- sh -c "until [ -e $dir/stop ]; do sleep 0.1; done"
	has_traffic() { hwtally snapshot --by job -m net.transmit --format json | holds '.values[0].value == 0'; }
	wait_until has_traffic
	next_interval
	sleep 1
	send eth1 1000 1000
	settle
	touch "$dir/stop"
	wait_until test -s "$dir/report.json"
	settle
	hwtally history --scope "job:$(jq -r .job "$dir/report.json")" -m net.transmit --total --format json |
		holds '.series[0] | .count >= 1e6 and .count < 1.1e6 and .flags == ["shared"]'
	holds '.rows[] | select(.metric == "net.transmit") | .flags == ["shared"] and
		(.cumulative * .coverage | . >= 0.99e6 and . < 1.1e6)' <"$dir/report.json"
}

@test "top and shared memory have each interface" {
	need tmux
	start_daemon
	cc -o "$dir/shm_reader" -I"$root/client/lib" "$root/tests/tools/shm_reader.c" \
		"$build/.libs/libhwtally.so" "-Wl,-rpath,$build/.libs"
	background env HWTALLY_RUN_DIR="$dir/run" "$dir/shm_reader" net.transmit net:eth1 >"$dir/busy"
	background env HWTALLY_RUN_DIR="$dir/run" "$dir/shm_reader" net.transmit 'net:a\,b' >"$dir/silent"
	has_sent() { send eth1 10 1000 && awk 'NF == 3 && $3 > 0 { found = 1 } END { exit !found }' "$dir/busy"; }
	wait_until has_sent
	wait_until grep ' 0$' "$dir/silent"
	awk 'NF == 3 && $3 != 0 { exit 1 }' "$dir/silent"

	background env LC_ALL=C.UTF-8 tmux -S "$dir/tmux" -f /dev/null -D
	wait_until tmux -S "$dir/tmux" -N new-session -d -x 100 -y 50 hwtally top
	shows_both() { [[ $(tmux -S "$dir/tmux" capture-pane -p) =~ net.receive.*net:a.,b\ +0\ B/s.*net:eth1\ +0\ B/s ]]; }
	wait_until shows_both
}

@test "an interface is found behind many pages of others" {
	for i in {1..60}; do echo "link add filler$i type veth peer name other$i"; done | inside ip -batch -
	add_pair eth9 peer9
	start_daemon --set store.flush=1s
	send peer9 1 70
	has_count() { scraped_counts | holds '.["net.receive eth9"] == 70'; }
	wait_until has_count
}
