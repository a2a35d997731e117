# Real Prometheus and VictoriaMetrics servers on loopback. Load it after helpers. An engine keeps
# its data in $dir/NAME and its port across a restart, and ends with the test.
# shellcheck disable=SC2034,SC2154

engine_is_up() { curl -fsS --noproxy '*' -m 10 "$engine$1" || ! kill -0 "$engine_pid"; }

launch_engine() {
	local name=$1 home=$dir/$1 address=${engine#http://} scrape=()
	shift
	if [[ $name == prometheus ]]; then
		[[ -e $home/config.yml ]] || echo 'storage: {tsdb: {out_of_order_time_window: 1d}}' \
			>"$home/config.yml"
		background prometheus --web.listen-address="$address" --config.file="$home/config.yml" \
			--storage.tsdb.path="$home/data" --web.enable-remote-write-receiver "$@" \
			2>>"$home/log"
		engine_write=$engine/api/v1/write engine_pid=$!
		wait_until engine_is_up /-/ready
	else
		[[ ! -e $home/config.yml ]] || scrape=(-promscrape.config="$home/config.yml")
		background victoria-metrics -httpListenAddr="$address" -storageDataPath="$home/data" \
			-memory.allowedBytes=256MB -search.latencyOffset=1ms -search.disableCache \
			"${scrape[@]}" "$@" 2>>"$home/log"
		engine_write=$engine/api/v1/write engine_pid=$!
		wait_until engine_is_up /health
	fi
}

# start_engine prometheus|victoria-metrics [FLAG...]: sets $engine (its URL), $engine_write and
# $engine_pid. Its configuration, if the test has written one, is $dir/NAME/config.yml.
start_engine() {
	local home=$dir/$1
	need "$1"
	mkdir -p "$home"
	# Below the ports that the kernel hands out, so that no client takes it during an outage.
	while [[ ! -e $home/port ]]; do
		local port=$((10000 + SRANDOM % 20000))
		[[ -n $(ss -Hltn "sport = :$port") ]] || echo "$port" >"$home/port"
	done
	engine=http://127.0.0.1:$(<"$home/port")
	launch_engine "$@"
	kill -0 "$engine_pid" || { tail "$home/log" >&2 && return 1; }
}

stop_engine() {
	kill -TERM "$engine_pid"
	wait "$engine_pid"
}

# scrape_config NAME HOST=ADDRESS...: before start_engine, has it scrape daemons every second.
scrape_config() {
	local target
	mkdir -p "$dir/$1"
	{
		printf 'scrape_configs:\n- job_name: hwtally\n  scrape_interval: 1s\n  static_configs:\n'
		for target in "${@:2}"; do
			echo "  - {targets: ['${target#*=}'], labels: {instance: '${target%%=*}'}}"
		done
	} >"$dir/$1/config.yml"
}

# engine_flush: VictoriaMetrics shows new samples only after a few seconds, or after this.
engine_flush() { curl -sS --noproxy '*' -m 60 -o /dev/null "$engine/internal/force_flush"; }

# promql QUERY [CURL OPTION...]: prints the result of an instant query as a JSON array.
promql() {
	engine_flush
	curl -sS --noproxy '*' -m 60 --data-urlencode "query=$1" "${@:2}" "$engine/api/v1/query" |
		jq -ce '.data.result // error'
}

# engine_has QUERY: whether it gives any series. It suits wait_until.
engine_has() { [[ $(promql "$1") == '[{'* ]]; }

# slowly COMMAND...: for wait_until, where each try is dear.
slowly() { "$@" || { sleep 0.5 && false; }; }
