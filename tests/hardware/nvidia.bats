#!/usr/bin/env bats
# Checks that need NVIDIA's toolkit and an otherwise idle GPU. docs/gpu.md says how to run them.
# shellcheck disable=SC2016,SC2154 # jq's variables; the helpers set dir, root and daemon

load ../cli/helpers

cuda=${CUDA_HOME:-/usr/local/cuda}
PATH=$PATH:$cuda/bin

@test "our declarations of NVML are those of the toolkit's header" {
	cc -I"$root/common" -I"$cuda/include" -o "$dir/layout" "$BATS_TEST_DIRNAME/nvml_layout.c"
	run "$dir/layout"
	((status != 77)) || skip "$output"
	((status == 0))
	echo "# $output" >&3
}

live() { api "/v1/value/$1?scope=$gpu&${2:-}" -f; }
now() { date -u +%FT%T.%6NZ; }
near() { holds --argjson want "$2" --argjson slack "$3" '. - $want | fabs <= $slack' <<<"$1"; }
cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$daemon/stat"; }

# Each lets a second pass, at the daemon's default interval.
intervals() { for _ in $(seq "$1"); do next_interval; done; }

stored() {
	api "/v1/history?metrics=gpu.sm_active&scope=$gpu&from=$1&to=$2&total=yes" -f |
		jq -e '.series[0] | select(.coverage[0] > 0.9) | .values[0]'
}

# check_blocks N: gpu.sm_active is N over the number of SMs, to within 2 points.
check_blocks() {
	local want from to sm_active busy watts driver_watts kept kernel
	want=$(jq -n "$1 / $n_sms")
	background "$dir/spin" "$1" 60 >"$dir/spinning$1"
	kernel=$!
	wait_until grep started "$dir/spinning$1"
	intervals 2
	from=$(now)
	intervals 2
	sm_active=$(live gpu.sm_active window=2s)
	busy=$(live gpu.busy)
	watts=$(live power.gpu)
	driver_watts=$(nvidia-smi -i "$address" --query-gpu=power.draw --format=csv,noheader,nounits)
	to=$(now)
	intervals 1
	kill "$kernel"
	wait "$kernel" || true
	wait_until stored "$from" "$to"
	kept=$(stored "$from" "$to")
	echo "# $1 of $n_sms SMs: gpu.sm_active $sm_active live, $kept stored, $want expected;" \
		"gpu.busy $busy; $watts W, and $driver_watts W by nvidia-smi" >&3
	near "$sm_active" "$want" 0.02
	near "$kept" "$want" 0.02
	near "$busy" 1 0.02
	near "$watts" "$driver_watts" "$(jq -n "$driver_watts / 10")"
}

# Builds the programs once, and sets $n_sms and $address.
find_gpu() {
	command -v nvcc >/dev/null || skip 'there is no nvcc; set CUDA_HOME'
	nvidia-smi -L || skip 'nvidia-smi finds no GPU'
	for program in spin work; do
		[[ -e $BATS_FILE_TMPDIR/$program ]] ||
			nvcc -arch=native -o "$BATS_FILE_TMPDIR/$program" "$BATS_TEST_DIRNAME/$program.cu" -L"$cuda/lib"
		cp "$BATS_FILE_TMPDIR/$program" "$dir"
	done
	"$dir/spin" >"$dir/device"
	read -r n_sms address <"$dir/device"
}

smi() { nvidia-smi -i "$address" "--query-gpu=$1" --format=csv,noheader,nounits; }

# Starts a daemon, and sets $gpu to the scope of CUDA's first device.
watch_gpu() {
	find_gpu
	start_daemon --interval 1s --set store.flush=1s
	gpu=$(api /v1/status | jq -er --arg at "$address" '.gpus[] | select(.address == $at).scope')
	wait_until live gpu.frequency
}

# need_metric METRIC: skips the test if this GPU cannot have it.
need_metric() {
	has_settled() { api "/v1/snapshot?metrics=$1&scope=$gpu" | jq -e '.values[0] | .value or .reason == "unsupported"'; }
	wait_until has_settled "$1"
	next_interval # by when a reason has its sentence
	live "$1" >/dev/null || skip "$(api "/v1/snapshot?metrics=$1&scope=$gpu" | jq -r '.values[0].detail')"
}

@test "gpu.sm_active is the share of the SMs that spin, live and stored" {
	watch_gpu
	need_metric gpu.sm_active
	echo "# $(smi name,driver_version)" >&3
	intervals 2
	near "$(live gpu.sm_active)" 0 0.02

	ticks=$(cpu_ticks) start=$SECONDS
	for blocks in 1 $((n_sms / 4)) $((n_sms / 2)) "$n_sms"; do
		check_blocks "$blocks"
	done
	echo "# the daemon: $(($(cpu_ticks) - ticks)) ticks of CPU time in $((SECONDS - start)) s," \
		"$(api /v1/status | jq .resident_bytes) bytes resident" >&3

	# A pause must leave the devices free for a profiler or a reset.
	[[ $(ls -l "/proc/$daemon/fd") == */dev/nvidia* ]]
	hwtally pause -- ls -l "/proc/$daemon/fd" >"$dir/open"
	run ! grep /dev/nvidia "$dir/open"
	wait_until live gpu.sm_active
}

# check_rate KIND METRIC LEAST MOST: bounds of the stored rate over the program's own, in mid-run.
check_rate() {
	local from to own ours
	need_metric "$2"
	"$dir/work" "$1" 9 >"$dir/rates"
	read -r from to own < <(sed '1,2d; $d' "$dir/rates" |
		awk 'NR == 1 { from = $1 } { to = $2; done += ($2 - $1) * $3 } END { print from, to, done / (to - from) }')
	intervals 2
	ours=$(api "/v1/history?metrics=$2&scope=$gpu&from=$from&to=$to&total=yes" -f | jq -e '.series[0].values[0]')
	echo "# $1: $2 is $ours, and the program counted $own" >&3
	holds --argjson own "$own" ". / \$own | . >= $3 and . <= $4" <<<"$ours"
}

@test "FMA loops give their FLOP rates within 2 %" {
	watch_gpu
	check_rate fp32 gpu.flops_sp 0.98 1.02
	check_rate fp64 gpu.flops_dp 0.98 1.02
}

@test "a copy within the GPU gives its bandwidth within 2 %" {
	watch_gpu
	check_rate copy gpu.memory_bandwidth 0.98 1.02
}

# The packets' headers count too: 7 and 9 % on an H200.
@test "copies over PCIe show in their own direction" {
	watch_gpu
	check_rate to_gpu gpu.pcie_receive 0.98 1.25
	check_rate from_gpu gpu.pcie_transmit 0.98 1.25
}

@test "a copy to another GPU shows on NVLink" {
	watch_gpu
	nvidia-smi topo -m | grep -qE '\bNV[0-9]' || skip 'no two GPUs have an NVLink'
	check_rate to_peer gpu.link_transmit 0.98 1.25
}

@test "temperature, total memory and throttling are those of nvidia-smi" {
	watch_gpu
	intervals 3
	near "$(live gpu.temperature)" "$(smi temperature.gpu)" 2
	near "$(live gpu.memory_total)" "$(($(smi memory.total) << 20))" $((2 << 20))
	(($(smi clocks_throttle_reasons.active) & 0xec)) || near "$(live gpu.throttled)" 0 0
	near "$(live gpu.xid_errors)" 0 0
	need_metric gpu.errors
	near "$(live gpu.errors)" 0 0
}

# check_runs: a run on the GPU gets it, and one beside it gets nothing.
check_runs() {
	background hwtally run -o "$dir/user.json" -- "$dir/work" fp32 8 >"$dir/rates"
	local user=$!
	wait_until test -s "$dir/rates"
	hwtally run -o "$dir/other.json" -- sleep 4
	wait "$user"
	holds --arg at "$address" '.gpus == [$at] and .gpu_faults == [] and
		(.rows | INDEX(.metric) | .["gpu.busy"].total > 0.5 and .["energy.gpu"].total > 0)' <"$dir/user.json"
	holds '.gpus == null and (.rows | INDEX(.metric) | .["gpu.busy"].reason == "idle")' <"$dir/other.json"
}

@test "a run gets the GPU of its process, with a daemon" {
	watch_gpu
	check_runs
}

@test "a run gets the GPU of its process, without a daemon" {
	find_gpu
	check_runs
}

@test "a store to a bad address is an Xid error in its run's report" {
	[[ ${HWTALLY_TEST_XID:-} == yes ]] || skip "it logs a fault, for which a site may drain the node; set HWTALLY_TEST_XID=yes"
	watch_gpu
	run -1 hwtally run -o "$dir/report.json" -- "$dir/work" fault 4
	holds --arg gpu "$gpu" 'any(.gpu_faults[]; .scope == $gpu and (.xid | IN(13, 31, 43)))' <"$dir/report.json"
	api /metrics | grep "^hwtally_gpu_xid_errors_total{.*$address.*xid="
}

@test "the daemon takes at most 35 MB, and half the CPU time of nvidia-smi dmon" {
	nanoseconds() { cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f\n", sum }'; }
	watch_gpu
	(($(nvidia-smi -L | wc -l) == 1)) || skip 'the limits are those of a node with one GPU'
	background nvidia-smi dmon >/dev/null
	dmon=$!
	intervals 5
	ours=$(nanoseconds "$daemon") theirs=$(nanoseconds "$dmon")
	sleep 30
	ours=$(($(nanoseconds "$daemon") - ours)) theirs=$(($(nanoseconds "$dmon") - theirs))
	bytes=$(api /v1/status | jq .resident_bytes)
	echo "# in 30 s, $ours ns of CPU time against dmon's $theirs; $bytes bytes resident" >&3
	((2 * ours <= theirs && bytes <= 35000000))
}
