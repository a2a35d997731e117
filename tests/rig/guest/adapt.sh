# A Skylake with too few counters for its events, and a GPU. One daemon goes through the checks.
# One of cgroups.sh follows, to save a boot.
# shellcheck shell=bash disable=SC2016
# shellcheck source=tests/rig/guest/gpu-lib.sh
source "$HWTALLY_SRC/tests/rig/guest/gpu-lib.sh"
# shellcheck source=tests/rig/guest/cgroups.sh
source "$HWTALLY_SRC/tests/rig/guest/cgroups.sh"

metrics=cpu.instructions,cpu.flops,cpu.llc_miss_ratio,cpu.branch_miss_ratio

# assert_stored NAME: compares what is stored of the next 10 s with the machine's known rates. A rate
# is taken from the count and the wall time, so that a lost or doubled stretch shows. On a busy host
# a read may lag its tick at either end of the range, and 10 s leave room for 0.2 s of that.
assert_stored() {
	local from to
	read -r from to < <(hwtally watch -m cpu.busy --count 21 --format csv |
		/rig/bin/awk -F, 'NR == 2 { from = $1 } END { print from, $1 }')
	hwtally history -m $metrics --from "$from" --to "$to" --format json >"/out/$1.json"
	jq -r '.seconds as $wall | .series[] | "\(.metric) node \(
		([.values, .seconds] | transpose | map(.[0] * .[1]) | add) /
		(if .unit == "ratio" or .unit == "share" then .seconds else $wall end | add))"' \
		"/out/$1.json" | assert_expected "${metrics//,/|}" node 2
	assert_between "$(jq '[.series[].coverage | add / length] | min' "/out/$1.json")" 0.05 0.8 \
		'the lowest coverage'
}

alone() { assert_stored alone; }

beside_a_stream() {
	local before
	hwtally watch -m $metrics --interval 1ms --format csv >fast.csv 2>/dev/null &
	local stream=$!
	wait_until test -s fast.csv
	before=$(/rig/bin/wc -l <fast.csv)
	assert_stored beside
	kill $stream
	assert_between $(($(/rig/bin/wc -l <fast.csv) - before)) 1 1e9 'the number of fast intervals'
}

reacted() { /rig/bin/grep -q "^$1 gpu0" reactions; }

stall_example() {
	: >reactions
	"$HWTALLY_SRC/examples/on-gpu-stall.sh" 0.3 0.5 echo >>reactions &
	gpu_set skl load '90 20 65 45 1000 5 10'
	wait_until reacted stalled
	gpu_set skl load "${gpu_steady[skl]}"
	wait_until reacted flowing
	/rig/bin/awk '{ print } NR == 1 && $3 > 0.5 && $3 < 0.66 || NR == 2 && $3 > 0.19 && $3 < 0.3 { good++ }
		END { exit NR != 2 || good != 2 }' reactions
}

gpu_set_up skl
hwtallyd --interval 500ms --set gpu.oa=always >/out/daemon.log 2>&1 &
daemon=$!
wait_until hwtally get cpu.flops >/dev/null 2>&1
check alone
check beside_a_stream
check stall_example
kill $daemon
wait $daemon
check peak_v2
