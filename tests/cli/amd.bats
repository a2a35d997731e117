#!/usr/bin/env bats
# The programs on a node whose sysfs has an AMD GPU, made of plain files.
# shellcheck disable=SC2016,SC2034,SC2154 # jq's variables; the helpers use launcher and set dir

load helpers

address=0000:c3:00.0

# put FILE TEXT: in the GPU's folder, and never half written.
put() {
	local file=$dir/pci/devices/$address/$1
	mkdir -p "${file%/*}"
	printf '%b' "$2" >"$dir/draft" && mv "$dir/draft" "$file"
}

shows() { answer=$(api "/v1/snapshot?by=gpu&metrics=$1" -f) && holds ".values[0] | $2" <<<"$answer"; }

is() {
	wait_until shows "$1" .value
	holds --argjson want "$2" '.values[0].value / $want - 1 | fabs < 0.0001' <<<"$answer"
}

@test "the daemon gives an AMD GPU's values, and doctor says why others are missing" {
	unshare -rm mount -t tmpfs none /sys/bus/pci || missing 'it needs namespaces and PCI'
	mkdir -p "$dir/pci/drivers/amdgpu/$address"
	put gpu_busy_percent '73\n'
	put hwmon/hwmon3/power1_input '550000000\n'
	put hwmon/hwmon3/temp2_input '78000\n'
	put gpu_metrics '\4\0\1\11'
	launcher=(unshare -m sh -c 'mount --bind "$0" /sys/bus/pci && exec "$@"' "$dir/pci")
	((EUID == 0)) || launcher[1]=-rm
	start_daemon
	is gpu.busy 0.73
	is power.gpu 550
	is gpu.temperature 78
	api '/metrics?by=gpu' | grep "^hwtally_energy_gpu_joules_total{gpu=.0.,device=.$address.} [0-9]"
	wait_until shows gpu.throttled '.detail | test("has revision 1.9")'
	hwtally doctor --format json |
		holds '.metrics | any(.metric == "gpu.throttled" and (.detail | test("revision 1.9")))'

	put power/runtime_status 'suspended\n'
	wait_until shows power.gpu '.reason == "idle"'
}
