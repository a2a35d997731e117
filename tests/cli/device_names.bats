#!/usr/bin/env bats
# Devices with awkward names, through every way out of a daemon. They are RDMA ports in a made-up
# /sys/class, of which two differ only in a byte that is not UTF-8.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers
load engine

names=('a long name, "quoted" \ too' $'x\xfe' $'x\xff')
scopes='["ib:a\\ long\\ name\\,\\ \"quoted\"\\ \\\\\\ too/1", "ib:x%FE/1", "ib:x%FF/1"]'

# receive WORDS: the first port has then received so many words of 4 bytes, the second twice that.
receive() {
	for i in "${!names[@]}"; do
		# In place, since the daemon keeps the file open.
		printf '%9d\n' $(($1 * (i + 1))) 1<>"$dir/class/infiniband/${names[i]}/ports/1/counters/port_rcv_data"
	done
}

is_stored() { hwtally history -m fabric.receive --from "$1" --format json | holds 'any(.series[0].values[]; . != null)'; }
settle() { wait_until is_stored $((EPOCHSECONDS + 2)); }

has_counts() {
	hwtally history "$@" -m fabric.receive --total --format json |
		holds --argjson scopes "$scopes" '[.series[] | [.scope, (.count | round)]] == ([$scopes, [400, 800, 1200]] | transpose)'
}

@test "a device's name stays whole in the store, /metrics, push, --cluster and shared memory" {
	need_root
	need promtool
	unshare -m true || missing 'it needs namespaces'
	for name in "${names[@]}"; do
		port=$dir/class/infiniband/$name/ports/1
		mkdir -p "$port/counters"
		echo '4: ACTIVE' >"$port/state"
		echo 0 >"$port/counters/port_xmit_data"
	done
	receive 0
	launcher=(unshare -m sh -c 'mount --bind "$0" /sys/class && exec "$@"' "$dir/class")
	start_engine victoria-metrics
	start_daemon --set store.flush=1s
	settle
	receive 100
	settle
	has_counts --by device

	api /metrics >"$dir/page"
	promtool check metrics <"$dir/page"
	grep -Fx 'hwtally_fabric_receive_bytes_total{device="a long name, \"quoted\" \\ too/1"} 400' "$dir/page"
	grep -Fx 'hwtally_fabric_receive_bytes_total{device="x%FF/1"} 1200' "$dir/page"

	cc -o "$dir/shm_reader" -I"$root/client/lib" "$root/tests/tools/shm_reader.c" \
		"$build/.libs/libhwtally.so" "-Wl,-rpath,$build/.libs"
	for i in "${!names[@]}"; do
		scope=$(jq -r ".[$i]" <<<"$scopes")
		[[ $(hwtally get fabric.up --scope "$scope") == 1 ]]
		background env HWTALLY_RUN_DIR="$dir/run" "$dir/shm_reader" fabric.up "$scope" >"$dir/shm$i"
		wait_until grep ' 1$' "$dir/shm$i"
	done

	settle
	hwtally push --once --interval 1s --label instance=n1 --state "$dir/push.state" "$engine_write"
	wait_until slowly engine_has 'last_over_time(hwtally_fabric_receive_bytes_total[1h])'
	has_counts --cluster "$engine" --by device

	# Devices come by device at any level, as on the node. What the engine lacks comes by node.
	has_counts --cluster "$engine" --by socket 2>"$dir/warnings"
	[[ ! -s $dir/warnings ]]
	run -0 --separate-stderr hwtally history --cluster "$engine" -m fabric.receive,cpu.busy --by socket --total --format json
	contains "$stderr" 'none of these values by socket, so they are given for whole nodes'
	holds '[.series[].scope] == ["node", "node"]' <<<"$output"
}
