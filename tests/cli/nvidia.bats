#!/usr/bin/env bats
# The programs on a node with NVIDIA GPUs, whose NVML is that of tests/support/fake_nvml.c.
# shellcheck disable=SC2016,SC2086,SC2154 # jq's variables; the helpers set dir, build, daemon and the addresses

load helpers
load nvidia

@test "live values, /metrics, doctor and a pause cover the GPUs" {
	use_library "$build/tests/nvml"
	plug $first blocks=33
	plug $second 'blocks=66 no_gpm=1'
	start_daemon
	is gpu.sm_active gpu0 0.25
	is power.gpu node 362
	api /v1/metrics | holds '[.metrics[] | select(.warning).metric] | contains(["gpu.xid_errors", "gpu.throttled_heat"])'
	wait_until says gpu.sm_active gpu1 'Hopper or newer'

	# Intel's metrics are there for the asking, and only then.
	api /v1/snapshot | holds '.values | map(.metric) | index("gpu.sm_active") and
		(index("gpu.eu_active") | not)'
	says gpu.eu_active node 'no Intel GPU'
	api "/metrics?by=gpu" >"$dir/page"
	grep "^hwtally_energy_gpu_joules_total{gpu=.1.,device=.$second.} [0-9]" "$dir/page"
	grep "^hwtally_gpu_busy{gpu=\"1\",device=\"$second\"} " "$dir/page"
	grep -x "hwtally_gpu_info{gpu=\"1\",address=\"$second\"} 1" "$dir/page"
	run ! grep gpu.eu_ "$dir/page"
	hwtally doctor --format json | holds '.metrics | any(.metric == "gpu.sm_active" and
		.available and .scope == "gpu1" and (.detail | test("Hopper")))'

	hwtally pause -- test ! -s "$dir/nvml/users"
	is gpu.sm_active gpu0 0.25
	[[ ! -e $dir/nvml/short ]]

	printf '[gpu]\nnvml = no\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait_until says gpu.busy gpu1 'nvml = no'
	wait_until test ! -s "$dir/nvml/users"
}

@test "a GPU keeps its history when another takes its number, and a hung driver holds nothing up" {
	stored() { api "/v1/history?metrics=gpu.sm_active&by=gpu&total=yes" -f; }
	use_library "$build/tests/nvml"
	plug $second blocks=66
	start_daemon
	is gpu.sm_active gpu0 0.5
	stop_daemon
	plug $first blocks=33
	start_daemon
	is gpu.sm_active gpu0 0.25
	is gpu.sm_active gpu1 0.5

	tell $first hang=1
	wait_until says gpu.busy gpu0 'has not answered'
	kill -HUP "$daemon"
	wait_until grep reloaded "$dir/log"
	is gpu.sm_active gpu1 0.5
	hwtally pause -- true
	stop_daemon

	rmdir "$dir/drivers/nvidia/$first"
	start_daemon
	stored | holds --arg first $first --arg second $second '.series |
		map([.scope, .address, (.values[0] * 1000 | round)]) ==
		[["gpu0", $second, 500], ["gpu1", $first, 250]]'
}

@test "a GPU's counters in Prometheus stay its own when another takes its number" {
	# Prints the GPU's joules and the seconds in which they were counted.
	counted() {
		api '/metrics?by=gpu' | grep "device=\"$1\"" |
			awk '/^hwtally_energy_gpu_joules_total/ { j = $2 } /^hwtally_measured.*power.gpu/ { s = $2 }
				END { print "{\"joules\":" j + 0 ",\"seconds\":" s + 0 "}" }'
	}
	has_counted() { counted "$1" | holds ".seconds > $2"; }
	use_library "$build/tests/nvml"
	plug $second blocks=66
	start_daemon
	wait_until has_counted $second 2
	before=$(counted $second)
	plug $first blocks=33
	kill -HUP "$daemon"
	wait_until has_counted $first 0
	new=$(counted $first)
	counted $second | holds --argjson before "$before" --argjson new "$new" \
		'.joules >= $before.joules and .joules > $new.joules and .seconds >= $before.seconds'
}

@test "without a daemon, doctor tells what an old library lacks, and of one that cannot be loaded" {
	doctor() { "${launcher[@]}" hwtally doctor --local --format json; }
	use_library "$build/tests/nvml/old"
	plug $first blocks=1
	has_started() { answer=$(doctor) && [[ $answer != *warming_up* ]]; }
	wait_until has_started
	holds '.metrics | INDEX(.metric) | .["gpu.memory_used"].available and
		.["gpu.temperature"].available and .["gpu.throttled"].available and
		(.["gpu.sm_active"].detail | test("update the driver"))' <<<"$answer"

	echo 'no library' >"$dir/libnvidia-ml.so.1"
	use_library "$dir"
	doctor | holds '.metrics | INDEX(.metric)["gpu.busy"].detail | test("cannot load")'
}

@test "doctor names a peak that is unknown" {
	use_library "$build/tests/nvml"
	plug $first blocks=33
	plug $second 'blocks=33 cc=170'
	start_daemon
	is gpu.temperature node 41
	wait_until says gpu.flops_sp gpu1 architecture
	hwtally doctor --format json | holds '.metrics | any(.metric == "gpu.flops_sp" and .available and
		.scope == "gpu1" and (.detail | test("architecture")))'
}

@test "the alerts about GPUs do what they say, with names that a node has" {
	need promtool
	promtool test rules "$root/tests/fixtures/rules-gpu-test.yml"
	use_library "$build/tests/nvml"
	plug $first blocks=33
	start_daemon
	wait_until has '/v1/snapshot?metrics=gpu.xid_errors,gpu.errors' 'all(.values[]; .value)'
	echo 79 >"$dir/nvml/$first.xids"
	hwtally run -o /dev/null -- sleep 0.6 # without a job, faults are fetched only every 5 s
	exposes() { api /metrics | grep "^${1}[{ ]"; }
	grep -o 'hwtally_gpu_[a-z_]*' "$root/examples/cluster/rules.yml" | while read -r name; do
		wait_until exposes "$name"
	done
}
