# The daemon and the client on three simulated GPUs: gpu0 is a Skylake, gpu1 a Tiger Lake, gpu2 a DG2.
# One daemon goes through the checks in turn, as boots and start-ups are what costs time here.
# shellcheck shell=bash disable=SC2016
guest=$HWTALLY_SRC/tests/rig/guest
# shellcheck source=tests/rig/guest/gpu-lib.sh
source "$guest/gpu-lib.sh"

declare -A scope=([skl]=gpu0 [tgl]=gpu1 [dg2]=gpu2)
loads="${gpu_steady[skl]},${gpu_steady[tgl]},${gpu_steady[dg2]}"
csv=(--by gpu --format csv --long)

# start_daemon PROGRAM [OPTION]...
start_daemon() {
	"$@" --interval 500ms --set store.flush=1s >>/out/daemon.log 2>&1 &
	daemon=$!
	wait_until answers /healthz ' 200 '
}

# get PATH: the whole reply in $reply. Starting curl would take a second.
get() {
	local fd
	exec {fd}<>/dev/tcp/127.0.0.1/7460 || return
	printf 'GET %s HTTP/1.0\r\nHost: localhost:7460\r\n\r\n' "$1" >&"$fd"
	IFS= read -r -d '' -u "$fd" reply || true
	exec {fd}>&-
}

answers() { get "$1" 2>/dev/null && [[ $reply == *"$2"* ]]; }

# says PLATFORM METRIC REASON, measures PLATFORM: about the latest interval.
says() { answers "/v1/snapshot?metrics=gpu.$2&scope=${scope[$1]}" "\"$3\""; }
measures() { answers "/v1/value/gpu.eu_stall?scope=${scope[$1]}" ' 200 '; }

# next_interval: returns once an interval that began after the call is published. The tick under way
# may have read the GPUs already, and their windows end at a report from before it.
next_interval() {
	for _ in 1 2 3 4; do
		get "/v1/snapshot?metrics=cpu.busy${seq:+&after=$seq}"
		[[ $reply =~ \"seq\":\ ?([0-9]+) ]]
		local seq=${BASH_REMATCH[1]}
	done
}

all_measure() {
	local platform
	for platform in skl tgl dg2; do wait_until measures $platform; done
	next_interval
}

# assert_load METRICS [GAPS]: long CSV on standard input shows $loads. See gpu-values.awk.
assert_load() {
	awk -v loads="$loads" -v metrics="$1" -v gaps="${2:-0}" -f "$guest/gpu-values.awk"
}

snapshot() { hwtally snapshot -m 'gpu.*' "${csv[@]}" | assert_load '.*'; }

# stored FROM FILE: the history from then until now, once the store has it.
stored() {
	local to=$EPOCHREALTIME
	wait_until answers "/v1/history?metrics=cpu.busy&from=$to&format=csv" $'\r\n2'
	hwtally history -m 'cpu.busy,gpu.*' --from "$1" --to "$to" "${csv[@]}" >"$2"
}

# value PLATFORM METRIC
value() {
	answers "/v1/value/gpu.$2?scope=${scope[$1]}" ' 200 '
	echo "${reply##*$'\r\n\r\n'}"
}

side_by_side() {
	local name pids=()
	for name; do
		check "$name" &
		pids+=($!)
	done
	wait "${pids[@]}"
}

waiting() {
	wait_until says skl eu_stall waiting
	next_interval
	says skl eu_stall waiting
	gpu_stream_is skl closed
	assert_near "$(value skl busy)" 1 1 gpu.busy
	gpu_set_up skl
	wait_until measures skl
}

busy() {
	wait_until says tgl eu_stall busy
	next_interval
	says tgl eu_stall busy
	assert_near "$(value tgl busy)" 0.7 1 gpu.busy
	kill -INT "$recorder"
	wait_until measures tgl
}

# The daemon answers meanwhile, and in 10 s there are 20 samples, none of which spans two ticks.
slow_open() {
	wait_until gpu_stream_is dg2 opening
	wait_until says dg2 eu_stall warming_up
	gpu_stream_is dg2 opening
	wait_until measures dg2
	gpu_set dg2 open_seconds 0
	stored "$started" /out/slow-open.csv
	awk -F, '$4 == "cpu.busy" { all++; whole += $6 != "" && $2 < 1 }
		END { print whole " of " all; exit whole < 20 || whole < all }' /out/slow-open.csv
}

watch() {
	hwtally watch -m 'gpu.*' --count 3 "${csv[@]}" >watch.csv
	assert_load '.*' <watch.csv
	assert_equal "$(grep -c gpu.eu_stall,gpu2 watch.csv)" 3
}

prometheus() {
	answers '/metrics?by=gpu' ' 200 '
	sed -nE 's/^hwtally_gpu_([a-z_]+)\{.*gpu="([0-9])".*\} /,,,gpu.\1,gpu\2,/; s/_hertz//; /^,/p' \
		<<<"$reply" | assert_load '.*busy|frequency|eu_(active|stall|idle|occupancy)'
}

# Since the daemon started, so the wraps that follow each open are in it.
history() {
	stored "$started" /out/history.csv
	assert_load 'eu_.*' gaps </out/history.csv
	awk -F, -v since="$steady_since" '$1 > since' /out/history.csv | assert_load '.*'
}

# The node's share pools the clocks of all EUs.
curl_value() {
	local clocks='24 * 1000 + 80 * 1200 + 448 * 2100'
	assert_near "$(curl -fsS localhost:7460/v1/value/gpu.eu_stall)" \
		"(24 * 1000 * 0.20 + 80 * 1200 * 0.35 + 448 * 2100 * 0.15) / ($clocks)" 1
}

top() {
	local busy mhz
	gpu_top "$1" >"$1.top"
	read -r busy _ _ _ mhz <"$1.top"
	assert_between "$(value "$1" busy)" "$busy / 100 - 0.01" "$busy / 100 + 0.01" gpu.busy
	assert_near "$(value "$1" frequency)" "$mhz * 1e6" 1 gpu.frequency
}

# This is the command that "hwtally pause" runs.
lend() {
	local platform pids=()
	for platform in skl tgl dg2; do
		gpu_stream_is $platform closed
		gpu_record $platform &
		pids+=($!)
	done
	for platform in skl tgl dg2; do wait_until says $platform eu_stall paused; done
	for pid in "${pids[@]}"; do wait "$pid"; done
}

pause() {
	hwtally pause -- bash -euc "source /rig/lib.sh; source $guest/gpu-lib.sh
		$(declare -p scope && declare -f get answers says lend); lend"
	all_measure
	snapshot
}

# assert_uncovered FILE SERIES SECONDS: by its coverage, at least so much of that history is a gap.
assert_uncovered() {
	assert_between "$(awk -F, -v series="$2" '$4 "," $5 == "cpu.busy,node" { gap += $2 }
		$4 "," $5 == series { gap -= $2 * $8 } END { print gap }' "$1")" "$3" 60 "the gap in $2"
}

# In each gap DG2's clock wraps, so a difference across it would be a spike.
losses() {
	local from=$EPOCHREALTIME kind platform
	for kind in reports buffer; do
		for platform in skl tgl dg2; do gpu_set $platform lose "$kind 2000"; done
		/rig/bin/sleep 2.3 # the gap is in the guest's time too
	done
	all_measure
	stored "$from" /out/losses.csv
	assert_load 'eu_.*' gaps </out/losses.csv
	assert_load '.*busy|frequency' </out/losses.csv
	for platform in skl tgl dg2; do
		assert_uncovered /out/losses.csv "gpu.eu_stall,${scope[$platform]}" 3.5
	done
}

# Events of an unbound GPU still read, but stand still: that must not pass for an idle GPU.
# Tiger Lake keeps its number while gpu0 is away, and is then back before a tick can see it gone.
unbind() {
	local from=$EPOCHREALTIME platform
	gpu_driver unbind skl
	gpu_driver unbind dg2
	for platform in skl dg2; do
		wait_until says $platform busy offline
		wait_until says $platform eu_stall offline
	done
	assert_near "$(value tgl eu_stall)" 0.35 1 'the stall of gpu1'
	gpu_driver unbind tgl
	for platform in tgl skl dg2; do gpu_driver bind $platform; done
	gpu_set_up skl tgl dg2
	for platform in skl tgl dg2; do wait_until gpu_stream_is $platform open; done
	all_measure
	snapshot
	stored "$from" /out/unbind.csv
	assert_load '.*busy|eu_.*' gaps </out/unbind.csv
	assert_uncovered /out/unbind.csv gpu.busy,gpu0 0.4
}

new_load() {
	local loads='40 5 30 33 450 0 2,100 97 3 100 1300 40 0,100 2 98 100 2400 100 100' each
	IFS=, read -ra each <<<"$loads"
	gpu_set skl load "${each[0]}"
	gpu_set tgl load "${each[1]}"
	gpu_set dg2 load "${each[2]}"
	next_interval
	snapshot
}

# In every table, the first flexible register now selects one pipe (0) instead of any pipe (4).
wrong_flex() {
	local platform
	mkdir patched
	find "$HWTALLY_BUILD" -maxdepth 1 -type f -name 'hwtally?*' -exec cp -t patched {} +
	sed -i 's/\x58\xe4\x00\x00\x04/\x58\xe4\x00\x00\x00/g' patched/*
	start_daemon patched/hwtallyd --db /run/patched.db --set gpu.oa=always
	all_measure
	assert_fails snapshot >wrong.txt
	cat wrong.txt
	for platform in skl tgl dg2; do
		grep -q "^wrong: .*,gpu.eu_active,${scope[$platform]}," wrong.txt
	done
	kill "$daemon"
}

# The daemon starts with each GPU in the way: fully loaded, held by a profiler, or slow to open.
gpu_set_up skl tgl dg2
gpu_set skl load '100 70 30 90 1150 0 0'
gpu_start_recorder tgl /run/held.record
recorder=$!
gpu_set dg2 open_seconds 10
wait_until gpu_stream_is tgl open
started=$EPOCHREALTIME
start_daemon hwtallyd
side_by_side waiting busy slow_open

all_measure
TZ=UTC printf -v steady_since '%(%FT%T)T' $((EPOCHSECONDS + 1))
side_by_side snapshot watch prometheus curl_value
gpu_each top
check history
check pause
check losses
check unbind
check new_load
kill "$daemon"
wait "$daemon"
check wrong_flex

# No GPU is in this one, which only needs a boot that has not used the memory controller.
# shellcheck source=tests/rig/guest/cgroups.sh
source "$guest/cgroups.sh"
if [[ $(uname -r) == 6.1.* ]]; then check peak_v1; else : >/out/no-memory-v1; fi
