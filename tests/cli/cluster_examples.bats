#!/usr/bin/env bats
# The files in examples/cluster, and what docs/cluster.md says of late samples, on real engines.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # helpers.bash's variables, and jq's
load helpers
load engine

examples=$root/examples/cluster

@test "the rules do what they say, and vmalert reads them" {
	need promtool
	need vmalert
	promtool test rules "$root/tests/fixtures/rules-test.yml"
	vmalert -dryRun -rule "$examples/rules.yml"

	# The rules' own test would not notice a name that no node has.
	sed -n '/hwtally-node-alerts/,$p' "$examples/rules.yml" | grep -o 'hwtally_[a-z_]*' | while read -r name; do
		grep -qx "prometheus = $name" "$root/schema/catalog.ini"
	done
}

@test "both engines scrape a node with the example's configuration" {
	echo 0123456789abcdef0123456789abcdef >"$dir/token"
	chmod 600 "$dir/token"
	start_daemon --set "http.read_token_file=$dir/token"
	hwtally run -o "$dir/report" -- true
	for name in prometheus victoria-metrics; do
		cp -r "$examples" "$dir/$name"
		cp "$dir/token" "$dir/$name/hwtally-read-token"
		echo "- targets: ['127.0.0.1:$port']" >"$dir/$name/nodes.yml"
		sed s/15s/1s/ "$examples/prometheus.yml" >"$dir/$name/config.yml"
		flags=(-promscrape.config.strictParse=false)
		[[ $name != prometheus ]] || flags=()
		start_engine "$name" "${flags[@]}"
		# Over TCP, only the token shows jobs.
		wait_until slowly engine_has 'hwtally_job_info{instance="127.0.0.1", job="hwtally"}'
		stop_engine
	done
}

@test "two hours arrive late, and every query of the dashboard answers from them" {
	mkdir "$dir/state"
	(cd "$root" && simulated_node "$dir/state/history.db" 120)
	end=$((EPOCHSECONDS / 60 * 60 - 60))
	start_daemon --interval 1s
	job_has_ended() { api '/v1/totals?from=-1m' | grep -F '"ended":true'; }
	wait_until slowly slowly job_has_ended
	push() { hwtally push --once --state "$dir/$name-$1.json" --label "instance=$1" "${@:2}" "$engine_write"; }
	count() { promql "count_over_time(hwtally_cpu_flops_total{instance=\"late\"}[3h])" | jq '.[0].value[1] | tonumber'; }
	flops=$(api "/v1/history?metrics=cpu.flops&total=yes&from=-3h" | jq '.series[0].count')

	for name in strict prometheus victoria-metrics; do
		if [[ $name == strict ]]; then
			mkdir "$dir/prometheus" && touch "$dir/prometheus/config.yml"
			start_engine prometheus
		else
			start_engine "$name"
		fi
		push punctual --backfill 15m
		run push late
		wait_until slowly engine_has 'count(last_over_time(hwtally_job_stop_time_seconds[1h])) == 2'
		promql 'last_over_time(hwtally_cpu_flops_total[1h])' |
			holds --argjson total "$flops" 'length == 2 and all(.value[1] | tonumber / $total - 1 | fabs < 1e-9)'
		if [[ $name == strict ]]; then
			[[ $status == 1 ]]
			contains "$output" 'out of bounds'
			count | holds '. > 4 * 50 and . <= 4 * 61'
			stop_engine
			rm -r "$dir/prometheus"
			continue
		fi
		[[ $status == 0 ]]
		count | holds '. >= 4 * 120'
		for ask in "--cluster=$engine" "--db=$dir/state/history.db"; do
			hwtally history "$ask" -m fs.used,fabric.receive,disk.read,net.up --by device --total --format json |
				holds '[.series[] | select(.values[0] > 0) | .scope]
					| contains(["fs:/a\\ \"b\"\\,\\ c\\\\d", "ib:mlx5_0/1", "disk:sda", "net:eth0"])'
		done
		python3 "$BATS_TEST_DIRNAME/cluster_dashboard.py" "$examples/grafana.json" "$engine" "$end" |
			holds --argjson flops "$flops" 'def near($key; $value): .[$key][0] / $value - 1 | fabs < 0.1;
				.node == ["late", "punctual"] and .["Nodes/"] == [2] and .["Running jobs/"] == [1] and
				near("GPU FLOP/s, if all are FMAs/double"; 8e13) and near("GPU throttling/heat"; 0.1) and
				near("CPUs busy/busy"; 0.9) and near("FLOP/s/all"; 2 * $flops / 7200) and
				near("GPUs/busy"; 0.8) and near("GPUs/EUs stalled"; 0.25) and near("Power/GPUs"; 1200) and
				near("Network and fabric/fabric out"; 8e9) and near("Disks and shared file systems/disks read"; 2e8) and
				near("The highest pressure on any node/I/O"; 0.3) and
				near("The ten fullest file systems/{{instance}} {{device}}"; 0.75) and
				(.["Faults/"] | length) == 2 * 5 and .["Links that are down/"] == [1, 1, 1, 1] and
				near("The ten jobs with most FLOP/s/{{jobid}}"; 2 * $flops / 7200)'
		stop_engine
	done
}
