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
has_settled() { api "/v1/snapshot?metrics=gpu.sm_active&scope=$gpu" | grep -vE 'warming_up|waiting'; }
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

@test "gpu.sm_active is the share of the SMs that spin, live and stored" {
	command -v nvcc >/dev/null || skip 'there is no nvcc; set CUDA_HOME'
	nvidia-smi -L || skip 'nvidia-smi finds no GPU'
	nvcc -arch=native -o "$dir/spin" "$BATS_TEST_DIRNAME/spin.cu" -L"$cuda/lib"
	"$dir/spin" >"$dir/device"
	read -r n_sms address <"$dir/device"
	start_daemon --interval 1s --set store.flush=1s
	gpu=$(api /v1/status | jq -er --arg at "$address" '.gpus[] | select(.address == $at).scope')
	wait_until has_settled
	wait_until eval 'has_settled | grep -E "NVIDIA|\"value\":[0-9]"'
	run has_settled
	[[ $output != *'Hopper or newer'* ]] || skip "the GPU at $address has no GPM"
	echo "# $(nvidia-smi -i "$address" --query-gpu=name,driver_version --format=csv,noheader)" >&3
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
