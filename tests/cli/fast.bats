#!/usr/bin/env bats
# Waiting for values over HTTP, and sampling faster than the daemon's interval.
# bats file_tags=tsan
# shellcheck disable=SC2154,SC2016
load helpers

switches=metrics=cpu.context_switches
fast="$switches&interval=1ms"

setup() {
	common_setup
	need_perf
}

latest_seq() { api /v1/status | jq .seq; }
header() { sed -n "s/^$1: \(.*\)\r$/\1/p" "$dir/headers"; }

# follow NAME PATH: a request in the background, with its reply in $dir/NAME and its pid in $!.
follow() { background curl -sN --noproxy '*' --unix-socket "$socket" "http://localhost$2" >"$dir/$1"; }

# The whole events so far, as an array.
events() { sed -n 's/^data: \({"host.*]}\)$/\1/p' "$dir/$1" | jq -s .; }
has_events() { (($(grep -c '^data:' "$dir/$1") >= $2)); }
goes_on() { wait_until has_events "$1" $(($(grep -c '^data:' "$dir/$1") + 20)); }

# Each event starts where the one before it ended, and owns up to the intervals that it merges.
seamless='def at: (.time[17:26] | tonumber); . as $all | length > 1 and all(range(1; length);
	$all[. - 1] as $a | $all[.] as $b | $b.seq == $a.seq + 1 + ($b.skipped // 0) and
	((($b | at) - ($a | at) - $b.seconds) | fabs | . < 0.05 or . > 59))'

@test "after waits for a newer interval, or until the timeout" {
	start_daemon
	seq=$(latest_seq)
	api "/v1/snapshot?$switches&after=$((seq + 2))" | holds ".seq > $seq + 2"
	api "/v1/value/cpu.context_switches?after=$((seq + 4))" -f -D "$dir/headers"
	(($(header Hwtally-Seq) > seq + 4))
	api "/v1/snapshot?after=$seq&timeout=0s" | holds ".seq > $seq"
	for route in snapshot value/cpu.busy; do
		[[ $(code api "/v1/$route?after=999999&timeout=50ms") == 504 ]]
		holds '.code == "timeout"' <"$dir/body"
	done
}

@test "since covers exactly the intervals after that one" {
	start_daemon
	follow main "/v1/stream?$switches"
	wait_until has_events main 3
	first=$(events main | jq '.[0].seq')
	api "/v1/snapshot?$switches&since=$first" >"$dir/phase"
	next_interval
	events main | holds --slurpfile phase "$dir/phase" '$phase[0] as $p |
		.[1:] | map(select(.seq <= $p.seq)) | (map(.seconds) | add - $p.seconds | fabs < 1e-6) and
		(map(.values[0] | .value) | min <= $p.values[0].value and max >= $p.values[0].value)'
	api "/v1/value/cpu.context_switches?since=$first" -f -D "$dir/headers"
	holds ". > $(jq .seconds "$dir/phase")" <<<"$(header Hwtally-Seconds)"
	[[ $(code api '/v1/snapshot?since=999999') == 400 ]]
	contains "$(<"$dir/body")" restarted
}

@test "interval gives a sampler with its own seq, which lives while requests keep coming" {
	launch_daemon --interval 1m
	wait_until api /v1/status -f
	seq=$(api "/v1/snapshot?$fast" -f | jq .seq)
	api "/v1/snapshot?$fast&after=$((seq + 20))" | holds ".seq > $seq + 20 and .values[0].value >= 0"
	api "/v1/value/cpu.context_switches?interval=1ms&after=$((seq + 40))" -f -D "$dir/headers"
	(($(header Hwtally-Seq) > seq + 40))
	api "/v1/snapshot?$fast&since=$seq" | holds '.seconds > 0.035'
	status_is '.fast_samplers == 1 and .seq == 0'
	wait_until status_is '.fast_samplers == 0'
	[[ $(code api "/v1/snapshot?$fast&since=$seq") == 410 ]]
}

@test "a stream and watch at 1 ms leave no gap" {
	start_daemon
	follow stream "/v1/stream?$fast"
	hwtally watch -m cpu.context_switches --interval 1ms --count 200 --format json | jq -s . |
		holds "length == 200 and ($seamless) and (map(.seconds) | add > 0.19)"
	wait_until has_events stream 200
	events stream | holds "($seamless) and all(.[].values[0]; .value >= 0 and .coverage == 1)"
}

sampler_reads() { awk '$1 == "syscr:" { print $2 }' "$(dirname "$(grep -lx sampler "/proc/$daemon"/task/*/comm)")/io"; }

@test "a fast tick reads one group for each CPU asked for, however many clients share it" {
	need_root
	[[ -e /proc/self/io ]] || missing 'the kernel does not count reads'
	launch_daemon --interval 1m
	wait_until api /v1/status -f
	follow first "/v1/stream?$fast&scope=cpu0"
	first=$!
	follow second '/v1/stream?metrics=cpu.page_faults&interval=1ms&scope=cpu0&by=cpu'
	second=$!
	wait_until has_events first 1
	wait_until has_events second 1
	status_is '.fast_samplers == 1 and .streams == 2'
	from=$(api "/v1/snapshot?$fast&scope=cpu0" | jq .seq)
	before=$(sampler_reads)
	api "/v1/snapshot?$fast&scope=cpu0&after=$((from + 500))" -f
	reads=$(($(sampler_reads) - before))
	ticks=$(($(api "/v1/snapshot?$fast&scope=cpu0" | jq .seq) - from))
	((reads > 0 && reads <= ticks + 1))

	kill $first
	wait_until status_is '.streams == 1'
	goes_on second
	kill $second
	wait_until status_is '.fast_samplers == 0 and .streams == 0'
	before=$(sampler_reads)
	[[ $(code api '/v1/snapshot?after=0&timeout=100ms') == 504 ]]
	(($(sampler_reads) == before))
}

@test "a request that waits does not keep its sampler once its caller has gone" {
	start_daemon
	follow gone "/v1/snapshot?$fast&after=999999999&timeout=5m"
	wait_until status_is '.fast_samplers == 1'
	kill $!
	wait_until status_is '.fast_samplers == 0'
}

@test "a slow reader skips ahead, is told so, and delays nobody" {
	start_daemon
	follow quick "/v1/stream?$fast"
	follow slow "/v1/stream?$fast"
	slow=$!
	background hwtally watch -m cpu.context_switches --interval 1ms --format csv >"$dir/watch" 2>"$dir/warning"
	watch=$!
	wait_until has_events slow 1
	wait_until test -s "$dir/watch"
	kill -STOP $slow $watch
	wait_until has_events quick $(($(grep -c '^data:' "$dir/quick") + 800))
	next_interval
	kill -CONT $slow $watch
	wait_until grep -E '"skipped":[0-9]{3}' "$dir/slow"
	wait_until grep 'fell behind and skipped' "$dir/warning"
	goes_on slow
	events slow | holds "$seamless"
}

# refused STATUS WORDS PATH
refused() {
	[[ $(code api "$3") == "$1" ]]
	contains "$(jq -r .error "$dir/body")" "$2"
}

@test "a refusal gives the limit" {
	start_daemon
	for route in snapshot stream; do
		refused 400 'cpu.busy cannot be read more often than every 100ms' "/v1/$route?metrics=cpu.busy&interval=10ms"
		refused 400 1ms "/v1/$route?$switches&interval=999us"
	done
	refused 400 100ms '/v1/value/memory.used?interval=1ms'
	refused 400 5m '/v1/snapshot?after=1&timeout=6m'
	refused 400 'not both' '/v1/snapshot?since=1&window=1s'
	refused 400 after '/v1/snapshot?after=-1'
	run -2 hwtally watch -m cpu.busy --interval 1ms
	contains "$output" 'every 100ms'
	[[ $(code tcp "/v1/stream?$fast") == 40[13] ]]
	status_is '.fast_samplers == 0'

	for ms in 51 52 53 54 55 56 57 58; do follow $ms "/v1/stream?$switches&interval=${ms}ms"; done
	wait_until status_is '.fast_samplers == 8'
	refused 429 '8 fast samplers' "/v1/stream?$fast"
	api "/v1/snapshot?$switches&interval=55ms" -f
	background curl -sZ --parallel-immediate --noproxy '*' --unix-socket "$socket" \
		"http://localhost/v1/stream?$switches&interval=[61-100]s" >/dev/null
	wait_until status_is '.streams == 48'
	refused 429 '48 streams' "/v1/stream?$switches"
	refused 429 '48 streams' '/v1/snapshot?after=999999'
	api /v1/snapshot -f
}

@test "waiting requests and streams end cleanly at shutdown" {
	start_daemon
	follow waiting "/v1/snapshot?$switches&interval=50ms&after=999999&timeout=5m"
	clients=($!)
	follow main /v1/stream
	clients+=($!)
	follow quick "/v1/stream?$fast"
	clients+=($!)
	follow frozen "/v1/stream?$fast"
	wait_until status_is '.streams == 3 and .fast_samplers == 2'
	kill -STOP $!
	wait_until has_events quick 300
	stop_daemon
	for client in "${clients[@]}"; do wait "$client"; done
	holds '.code == "stopping"' <"$dir/waiting"
	for name in main quick; do
		contains "$(tail -n 3 "$dir/$name")" $'event: error\ndata: {"error":"the daemon is stopping"'
	done
}

@test "a reload under fast streams ends only the one whose metric it takes away" {
	printf '[events]\nstays = cpu-clock\ngoes = minor-faults\n' >"$dir/hwtally.conf"
	start_daemon
	follow goes '/v1/stream?metrics=event.goes&interval=1ms'
	goes=$!
	wait_until has_events goes 1
	follow stays '/v1/stream?metrics=event.stays&interval=1ms'
	wait_until has_events stays 1
	status_is '.fast_samplers == 1'
	printf '[events]\nnew = major-faults\nstays = cpu-clock\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait $goes
	contains "$(tail -n 3 "$dir/goes")" unknown_metric
	goes_on stays
	kill -HUP "$daemon"
	next_interval
	goes_on stays
	events stays | holds "($seamless) and all(.[].values[0]; .value > 0)"
}

@test "a polled interval becomes fast when a reload slows the daemon" {
	printf '[sample]\ninterval = 100ms\n' >"$dir/hwtally.conf"
	background hwtallyd -c "$dir/hwtally.conf" --run-dir "$dir/run" --set store.path=none \
		--listen "unix:$socket" 2>"$dir/log"
	wait_until api "/v1/snapshot?$switches&interval=100ms&after=0" -f
	status_is '.fast_samplers == 0'
	printf '[sample]\ninterval = 1m\n' >"$dir/hwtally.conf"
	kill -HUP $!
	wait_until status_is '.interval == 60'
	api "/v1/snapshot?$switches&interval=100ms" -f
	status_is '.fast_samplers == 1'
}
