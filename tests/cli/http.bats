#!/usr/bin/env bats
# The routes, their replies and their refusals.
# bats file_tags=asan,tsan
# shellcheck disable=SC2016,SC2154
load helpers

openapi() { "$root/tests/tools/check_openapi.py" "$root/schema/openapi.yaml" "$@"; }

# keep METHOD ROUTE: saves the reply on stdin for openapi to check.
keep() { { echo "$1 $2" && cat; } >"$(mktemp "$dir/reply.XXXXXX")"; }

# refused STATUS CODE WORDS PATH [CURL OPTION...]
refused() {
	local status
	status=$(code api "${@:4}")
	holds --arg code "$2" --arg words "$3" '.code == $code and (.error | contains($words))' <"$dir/body"
	[[ $status == "$1" ]]
}

@test "real replies match schema/openapi.yaml" {
	start_daemon --event minor=minor-faults --event absent=no_such_pmu/event=1/ \
		--set 'metrics.ratio=minor / cpu.page_faults'
	api /v1/pauses -i -X POST | tee "$dir/pause" | keep POST /v1/pauses
	for query in /v1/snapshot '/v1/snapshot?by=cpu&window=1s' '/v1/snapshot?metrics=nonsense' \
		'/v1/snapshot?after=999999&timeout=1ms' /v1/history '/v1/history?total=yes&by=socket' \
		'/v1/history?step=1m&from=-5m' '/v1/history?format=csv' '/v1/history?step=0' \
		'/v1/totals?step=1s' '/v1/totals?after=x' /v1/metrics /v1/status /v1/pauses /healthz /metrics \
		/v1/topology /v1/processes '/v1/processes?from=-1h' '/v1/processes?to=-1h'; do
		api "$query" -i | keep GET "${query%%\?*}"
	done
	for metric in memory.used event.absent nonsense; do
		api "/v1/value/$metric" -i | keep GET '/v1/value/{metric}'
	done
	api /v1/stream -iN 2>/dev/null | sed '/^data: /q' | keep GET /v1/stream
	for id in "$(tail -n 1 "$dir/pause" | jq -r .id)" none; do
		api "/v1/pauses/$id" -i -X DELETE | keep DELETE '/v1/pauses/{id}'
	done
	openapi "$dir"/reply.*
}

@test "a reply that breaks the description is noticed" {
	start_daemon
	api /v1/snapshot -i | sed 's/"seq"/"number"/' | keep GET /v1/snapshot
	run ! openapi "$dir"/reply.*
	contains "$output" ValidationError
}

@test "the description has exactly the daemon's routes and parameters" {
	start_daemon
	openapi --list >"$dir/described"
	diff <(cut -d' ' -f1,2 "$dir/described" | sed 's/{[a-z]*}//' | sort) \
		<(grep -oE '"(GET|POST|DELETE)",\s*"[^"]*"' <(tr '\n' ' ' <"$root/daemon/http/routes/table.c") |
			tr -d '",' | awk '{ print $1, $2 }' | sort)
	while read -r method route parameters; do
		taken=$(api "${route/\{*/1}?zzzzzzzzzzzz=1" -X "$method" | jq -r .error |
			sed -n 's/.*this route takes //p' | tr -s ', ' '\n' | sort | xargs)
		[[ $taken == "$parameters" ]] || { echo "$route takes '$taken'" && false; }
	done <"$dir/described"
}

@test "TCP and the Unix socket give the same snapshot, and keep the connection" {
	start_daemon --interval 1s
	of_one_interval() {
		by_tcp=$(tcp /v1/snapshot) by_socket=$(api /v1/snapshot)
		holds -s '.[0].seq == .[1].seq' <<<"$by_tcp$by_socket"
	}
	wait_until of_one_interval
	[[ $by_tcp == "$by_socket" ]]
	[[ $(tcp /healthz "http://127.0.0.1:$port/healthz" -w '%{num_connects}' | xargs) == 'ok 1ok 0' ]]
}

@test "no rate is shown before a full interval" {
	launch_daemon --interval 1m
	wait_until api /v1/status -f
	refused 503 warming_up 'no full interval' /healthz
	refused 503 warming_up 'no full interval' /v1/value/cpu.busy
	api /v1/snapshot | holds '.seq == 0 and all(.values[]; .value == null and .reason != null)'
	run ! grep '^hwtally_cpu' <(api /metrics)
}

@test "a history that is still empty names mistakes too" {
	launch_daemon --interval 1m --set 'metrics.idle=1 - cpu.busy'
	wait_until api /v1/status -f
	refused 400 unknown_metric "'cpu.busy'" '/v1/history?metrics=cpu.bussy'
	refused 400 unknown_scope cpu9999 '/v1/history?scope=cpu9999'
	api '/v1/history?metrics=idle' | holds '.times == []'
}

@test "a window covers the time asked for" {
	start_daemon
	api '/v1/snapshot?after=25' >/dev/null
	api '/v1/snapshot?window=2s' | holds '.seconds > 1.5 and .seconds < 2.5'
	api '/v1/snapshot?window=60s' | holds --argjson status "$(api /v1/status)" \
		'.seconds > 2.4 and .seconds < $status.uptime + 1'
}

@test "levels and scopes" {
	start_daemon
	n=$(getconf _NPROCESSORS_ONLN)
	api '/v1/snapshot?metrics=cpu.busy,memory.used&by=cpu' |
		holds "[.values[].scope] | length == $n + 1 and .[0] == \"cpu0\" and .[-1] == \"node\""
	for level in core numa socket; do
		api "/v1/snapshot?metrics=cpu.busy&by=$level" | holds ".values[0].scope == \"${level}0\""
	done
	api '/v1/snapshot?metrics=cpu.busy&scope=cpu0' | holds '[.values[].scope] == ["cpu0"]'
	[[ $(code api '/v1/value/cpu.busy?scope=socket0') == 200 ]]
}

@test "the topology is the one that lscpu sees" {
	start_daemon
	api /v1/topology >"$dir/topology"
	# lscpu numbers cores and sockets its own way, so compare which CPUs are together.
	together() { lscpu --json --extended="CPU,$1" --online | jq -c '[.cpus | group_by(.[$c])[] | map("cpu\(.cpu)")] | sort' --arg c "${1,,}"; }
	for pair in core:CORE numa:NODE socket:SOCKET; do
		ours=$(jq -c --arg l "${pair%:*}" '[.cpus | group_by(.[$l])[] | map(.scope)] | sort' "$dir/topology")
		[[ $ours == "$(together "${pair#*:}")" ]]
	done
	holds '([.sockets[].scope] | sort) == ([.cpus[].socket] | unique) and
		([.cores[].scope] | sort) == ([.cpus[].core] | unique)' <"$dir/topology"
}

@test "a value is one bare number, with its seq and age in headers" {
	start_daemon
	api /v1/value/memory.used -D "$dir/headers" | holds '. > 1e6'
	grep -qE '^Hwtally-Seq: [1-9]' "$dir/headers"
	grep -qE '^Hwtally-Age: [0-9]' "$dir/headers"
}

@test "a stream gives each interval once, at the daemon's pace or slower" {
	start_daemon
	events() { api "/v1/stream?metrics=cpu.busy&$1" -N 2>/dev/null | sed -nu 's/^data: //p' | head -n 4 | jq -s .; }
	events '' | holds '[range(1; 4) as $i | .[$i].seq - .[$i - 1].seq - (.[$i].skipped // 0)] == [1, 1, 1]'
	events interval=300ms | holds 'length == 4 and all(.seconds > 0.24)'
}

@test "mistakes get one sentence that names them" {
	start_daemon
	refused 400 unknown_metric "did you mean 'cpu.busy'" '/v1/snapshot?metrics=cpu.bussy'
	refused 400 unknown_metric "did you mean 'cpu.ipc'" /v1/value/ipc
	refused 400 unknown_metric "no metric matches 'tape.*'" '/v1/stream?metrics=tape.*'
	refused 400 unknown_metric "'nonsense'" '/v1/history?metrics=nonsense'
	refused 400 unknown_parameter "did you mean 'metrics'" '/v1/snapshot?metric=cpu.busy'
	refused 400 bad_level "'rack'" '/metrics?by=rack'
	refused 400 bad_scope "'cpu3-1'" '/v1/snapshot?scope=cpu3-1'
	refused 400 unknown_scope 'no cpu9999' '/v1/snapshot?scope=cpu9999'
	refused 400 bad_duration "window: '2m'" '/v1/snapshot?window=2m'
	refused 400 bad_time "'yesterday'" '/v1/history?from=yesterday'
	refused 400 bad_value 'twice' '/v1/snapshot?by=cpu&by=node'
	refused 400 bad_value 'NUL' '/v1/snapshot?metrics=cpu.busy%00x'
	refused 400 not_one_value 'values' '/v1/value/cpu.*'
	refused 404 not_found "did you mean '/v1/snapshot'" /v1/snapshots
	refused 405 bad_method 'does not take POST' /v1/snapshot -X POST
	refused 413 too_large 'body' /v1/pauses -d for=1h
	refused 400 unknown_metric $'"<b>\n\xef\xbf\xbd' '/v1/snapshot?metrics=%22%3Cb%3E%0A%FF'
}

@test "an offset's plus sign may arrive as a space" {
	start_daemon
	[[ $(code api "/v1/history?from=$(TZ=Etc/GMT-1 date -d '-1 min' +%FT%T%:z)") == 200 ]]
	holds '.times | length > 0' <"$dir/body"
}

@test "promtool accepts /metrics at every level" {
	need promtool
	start_daemon --event minor-faults=minor-faults --event absent=no_such_pmu/event=1/ \
		--set 'metrics.twice=2 * cpu.page_faults' --set 'metrics.idle=1 - cpu.busy'
	for query in by=node by=socket by=numa by=core by=cpu scope=cpu0; do
		api "/metrics?$query" -D "$dir/headers" >"$dir/page"
		promtool check metrics <"$dir/page"
		[[ -z $(grep -v '^#' "$dir/page" | sed 's/ [^ ]*$//' | sort | uniq -d) ]]
	done
	grep -q '^Content-Type: text/plain; version=0.0.4' "$dir/headers"
	api '/metrics?by=cpu' >"$dir/page"
	grep -q '^hwtally_cpu_busy{cpu="0"} ' "$dir/page"
	grep -q '^hwtally_operand_total{operand="idle_seconds",cpu="0"} ' "$dir/page"
	grep -q '^hwtally_unavailable{metric="event.absent",reason="unsupported"} 1$' "$dir/page"
	run ! grep 'event="absent"' "$dir/page"
}

@test "a difference is a gauge, since a Prometheus counter must not fall" {
	need_perf
	start_daemon --event clock=cpu-clock --set 'metrics.sum=cpu.page_faults + clock / 2' \
		--set 'metrics.difference=cpu.page_faults - clock'
	api /metrics >"$dir/page"
	grep -q '^hwtally_custom_total{metric="sum"} [0-9]' "$dir/page"
	grep -q '^hwtally_custom_value{metric="difference"} -[0-9]' "$dir/page"
}

@test "the catalog has every metric, and a reason for each that is missing" {
	start_daemon
	api /v1/metrics | holds '.metrics | (map(.metric) | contains(["cpu.busy", "cpu.ipc",
		"topdown.backend", "power.dram", "gpu.busy"])) and
		all(.description != "" and (.available or (.detail | length > 10)))'
}

@test "pauses overlap, expire and survive a restart" {
	start_daemon
	first=$(api '/v1/pauses?for=1h' -X POST | jq -r .id)
	second=$(api '/v1/pauses?for=1h' -X POST | jq -r .id)
	api '/v1/pauses?for=200ms' -X POST -f
	two_left() { api /v1/pauses | holds '.pauses | length == 2'; }
	wait_until two_left
	api "/v1/pauses/$first" -X DELETE -f
	kill -KILL "$daemon"
	wait "$daemon" || true
	start_daemon
	api /v1/pauses | holds "[.pauses[].id] == [\"$second\"]"
	api "/v1/pauses/$second" -X DELETE -f
	grep -q 'taking the hardware counters back' "$dir/log"
}
