#!/usr/bin/env bats
# history --stat by every way in: a daemon, its file, and several hosts.
# shellcheck disable=SC2016,SC2154

load helpers
load client
load client_fleet

has_past() { node "$1" '/v1/history?metrics=cpu.busy' | holds '.times | length >= 7'; }

@test "the extremes are those of the stored samples, from a daemon, a file and several hosts" {
	need_perf
	launch_node 1
	wait_until has_past 1
	query=(history -m cpu.context_switches --from -1h)
	query+=(--to "$(on_node 1 "${query[@]}" --format json | jq -r '.times[-1]')")
	samples=$(on_node 1 "${query[@]}" --format json | jq '[.series[0].values[] | values]')
	holds 'max > min' <<<"$samples"
	count=$(on_node 1 "${query[@]}" --total --format json | jq '.series[0].count')

	for stat in min max; do
		for way in "--url=unix:$dir/n1/api.sock" "--db=$dir/n1/history.db" "--hosts=unix:$dir/n1/api.sock"; do
			hwtally "${query[@]}" "$way" --stat "$stat" --total --format json |
				holds --argjson samples "$samples" --argjson count "$count" --arg stat "$stat" \
					".stat == \$stat and (.series[0] | .values == [\$samples | $stat] and .count == \$count)"
			hwtally "${query[@]}" "$way" --stat "$stat" --step 1m --format json |
				holds --argjson samples "$samples" "([.series[0].values[] | values] | $stat) == (\$samples | $stat)"
		done
	done
	on_node 1 "${query[@]}" --stat max --total | grep -E 'MEASURED +MAX'
	contains "$(on_node 1 "${query[@]}" --stat min --total --format csv)" ',seconds,min,unit,'

	run -2 on_node 1 history --stat peak
	contains "$output" "stat: 'peak'"
	run -2 on_node 1 history --stat max --by job
	contains "$output" 'no max is kept for a job'
	run -2 hwtally history --stat max --cluster "http://127.0.0.1:$port"
	contains "$output" 'ask the nodes with --hosts alone'
}
