#!/usr/bin/env bats
# The programs on a node with NVIDIA GPUs, whose NVML is that of tests/support/fake_nvml.c.
# shellcheck disable=SC2016,SC2154 # jq's variables; the helpers set dir, build and daemon

load helpers

first=0000:01:00.0
second=0000:c1:00.0

# use_library FOLDER: what $launcher starts sees that NVML, and only the GPUs that plug has added.
use_library() {
	unshare -rm mount -t tmpfs none /sys/bus/pci/drivers || missing 'it needs namespaces and PCI'
	mkdir -p "$dir/drivers/nvidia" "$dir/nvml"
	launcher=(unshare -m sh -c 'mount --bind "$0" /sys/bus/pci/drivers && exec "$@"' "$dir/drivers"
		env "LD_LIBRARY_PATH=$1" "FAKE_NVML=$dir/nvml")
	((EUID == 0)) || launcher[1]=-rm
}

tell() { echo "$2" >"$dir/nvml/draft" && mv "$dir/nvml/draft" "$dir/nvml/$1"; }
plug() { tell "$@" && mkdir "$dir/drivers/nvidia/$1"; }

# is METRIC SCOPE VALUE
is() { api "/v1/value/$1?scope=$2" -f | holds --argjson want "$3" '. / $want - 1 | fabs < 0.001'; }
says() { api "/v1/snapshot?metrics=$1&scope=$2" | grep "$3"; }

@test "live values, /metrics, doctor, a run's report and a pause cover the GPUs" {
	use_library "$build/tests/nvml"
	plug $first blocks=33
	plug $second 'blocks=66 no_gpm=1'
	start_daemon
	wait_until is gpu.sm_active gpu0 0.25
	wait_until is power.gpu node 362
	wait_until says gpu.sm_active gpu1 'Hopper or newer'

	# Intel's metrics are there for the asking, and only then.
	api /v1/snapshot | holds '.values | map(.metric) | index("gpu.sm_active") and
		(index("gpu.eu_active") | not)'
	says gpu.eu_active node 'no Intel GPU'
	api "/metrics?by=gpu" >"$dir/page"
	grep "^hwtally_energy_gpu_joules_total{gpu=.1.} [0-9]" "$dir/page"
	grep -x "hwtally_gpu_info{gpu=\"1\",address=\"$second\"} 1" "$dir/page"
	run ! grep gpu.eu_ "$dir/page"
	hwtally doctor --format json | holds '.metrics | any(.metric == "gpu.sm_active" and
		.available and .scope == "gpu1" and (.detail | test("Hopper")))'

	hwtally run -o "$dir/report.json" -- sleep 2.5
	holds '.rows | INDEX(.metric) | (.["gpu.sm_active"] | (.avg - 0.25 | fabs) < 0.001 and
		.flags == ["shared"]) and .["energy.gpu"].total > 300 and .["gpu.eu_active"] == null' \
		<"$dir/report.json"

	hwtally pause -- test ! -s "$dir/nvml/users"
	wait_until is gpu.sm_active gpu0 0.25
	[[ ! -e $dir/nvml/short ]]
}

@test "a GPU keeps its history when another takes its number, and a hung driver holds nothing up" {
	stored() { api "/v1/history?metrics=gpu.sm_active&by=gpu&total=yes" -f; }
	use_library "$build/tests/nvml"
	plug $second blocks=66
	start_daemon
	wait_until is gpu.sm_active gpu0 0.5
	stop_daemon
	plug $first blocks=33
	start_daemon
	wait_until is gpu.sm_active gpu0 0.25
	wait_until is gpu.sm_active gpu1 0.5

	tell $first hang=1
	wait_until says gpu.busy gpu0 'has not answered'
	kill -HUP "$daemon"
	wait_until grep reloaded "$dir/log"
	wait_until is gpu.sm_active gpu1 0.5
	hwtally pause -- true
	stop_daemon

	rmdir "$dir/drivers/nvidia/$first"
	start_daemon
	stored | holds --arg first $first --arg second $second '.series |
		map([.scope, .address, (.values[0] * 1000 | round)]) ==
		[["gpu0", $second, 500], ["gpu1", $first, 250]]'
}

@test "without a daemon, doctor tells what an old library lacks, and of one that cannot be loaded" {
	doctor() { "${launcher[@]}" hwtally doctor --local --format json; }
	use_library "$build/tests/nvml/old"
	plug $first blocks=1
	wait_until eval 'doctor | holds ".metrics | INDEX(.metric) | .[\"gpu.memory_used\"].available and
		(.[\"gpu.sm_active\"].detail | test(\"update the driver\"))"'

	echo 'no library' >"$dir/libnvidia-ml.so.1"
	use_library "$dir"
	doctor | holds '.metrics | INDEX(.metric)["gpu.busy"].detail | test("cannot load")'
}
