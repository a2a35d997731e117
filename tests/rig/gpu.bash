# For bats files: a guest with a simulated Skylake GT2, Tiger Lake and DG2.
# shellcheck shell=bash

# gpu_boot SCRIPT: once for each file. The DG2 sits in a slot, as a card does.
gpu_boot() {
	local tool
	for tool in intel_gpu_top i915-perf-recorder i915-perf-reader; do
		command -v $tool >/dev/null || rig_missing "$tool is not installed" || return
	done
	rig_boot gpu --module simi915 --env RIG_PATIENCE=120 \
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

# gpu_check_recordings: by Intel's reader, each interval of what gpu_record took shows its load.
gpu_check_recordings() {
	local platform file
	rig_booted gpu || return
	for platform in skl tgl dg2; do
		file=$(rig_out gpu)/$platform
		i915-perf-reader -c all -r "$file.record" >"$file.txt" || return
		awk -v platform=$platform -v load="$(<"$file.load")" -f "$RIG/gpu-reader.awk" "$file.txt" ||
			return
	done
}
