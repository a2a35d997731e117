# For bats files: a guest with a simulated Skylake GT2, Tiger Lake and DG2.
# shellcheck shell=bash

# gpu_boot SCRIPT: once for each file. The DG2 sits in a slot, as a card does.
gpu_boot() {
	local tool
	for tool in intel_gpu_top i915-perf-recorder i915-perf-reader; do
		command -v $tool >/dev/null || rig_missing "$tool is not installed" || return
	done
	rig_boot gpu --module simi915 --limit 600 \
		--qemu '-device pci-testdev,addr=02.0 -device pci-testdev,addr=03.0' \
		--qemu '-device pcie-root-port,id=pcie1,addr=04.0 -device pci-testdev,bus=pcie1' "$1"
}

# gpu_check_each NAME: the guest's gpu_each NAME passed on all three.
gpu_check_each() {
	local platform
	for platform in skl tgl dg2; do
		rig_check gpu "$1_$platform" || return
	done
}
