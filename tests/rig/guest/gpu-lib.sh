# Simulated Intel GPUs, for a guest script to source. PLATFORM is skl, tgl or dg2.
#
#   tests/rig/run --module simi915 --qemu '-device pci-testdev,addr=02.0' SCRIPT      # a Skylake GT2
#   source "$HWTALLY_SRC/tests/rig/guest/gpu-lib.sh" && gpu_set_up skl                 # in SCRIPT
#
# tests/rig/gpu.bash boots all three. modules/simi915_control.c lists what else a script can set.
# shellcheck shell=bash

declare -gA gpu_address=([skl]=0000:00:02.0 [tgl]=0000:00:03.0 [dg2]=0000:01:00.0)

# In percent, but for the clock:      BUSY ACTIVE STALL OCCUPANCY MHZ COPY VIDEO
declare -gA gpu_steady=(
	[skl]='80 55 20 45 1000 5 10'
	[tgl]='70 30 35 50 1200 8 15'
	[dg2]='90 62 15 71 2100 12 25'
)

# gpu_set_up PLATFORM...: put each under its steady load, and give its render node udev's mode.
gpu_set_up() {
	local platform node
	for platform; do
		gpu_set "$platform" load "${gpu_steady[$platform]}"
		gpu_set "$platform" wrap_timestamp 1
		node=/dev/dri/$(gpu_node "$platform" renderD)
		/rig/bin/chown root:render "$node"
		/rig/bin/chmod 660 "$node"
	done
}

# gpu_set PLATFORM CONTROL VALUE
gpu_set() { echo "$3" >"/sys/kernel/simi915/$1/$2"; }

# gpu_node PLATFORM card|renderD: that node's name, which can change with each binding.
gpu_node() {
	local folders=("/sys/bus/pci/devices/${gpu_address[$1]}/drm/$2"*)
	echo "${folders[0]##*/}"
}

# gpu_stream_is PLATFORM closed|opening|open
gpu_stream_is() {
	local state
	read -r state _ <"/sys/kernel/simi915/$1/stream"
	[ "$state" = "$2" ]
}

# gpu_driver bind|unbind PLATFORM
gpu_driver() { echo "${gpu_address[$2]}" >"/sys/bus/pci/drivers/i915/$1"; }

gpu_file_has() { [ -e "$1" ] && (($(/rig/bin/stat -c %s "$1") >= $2)); }

# gpu_record PLATFORM FILE: Intel's recorder runs until it has 2 s of reports, the wrap among them.
# FILE cannot be in /tmp: each recorder gets one of its own, as they all make the same pipe there.
gpu_record() {
	local card pid
	card=$(gpu_node "$1" card)
	gpu_set "$1" wrap_timestamp 0
	unshare --mount /rig/bin/sh -c 'mount -t tmpfs tmp /tmp && exec "$@"' sh \
		i915-perf-recorder -d "${card#card}" -m ComputeBasic -p 0.05 -o "$2" &
	pid=$!
	wait_until gpu_file_has "$2" 20000
	gpu_set "$1" wrap_timestamp 1
	kill -INT $pid
	wait $pid
}

# gpu_assert_recording PLATFORM FILE: by Intel's reader, every interval shows the steady load.
gpu_assert_recording() {
	local eu=Eu
	[ "$1" != dg2 ] || eu=Xve
	i915-perf-reader -r "$2" >"$2.txt" \
		-c "GpuTime,AvgGpuCoreFrequency,GpuBusy,${eu}Active,${eu}Stall,${eu}ThreadOccupancy"
	/rig/bin/awk -v platform="$1" -v load="${gpu_steady[$1]}" \
		-f "$HWTALLY_SRC/tests/rig/guest/gpu-reader.awk" "$2.txt"
}

# gpu_top PLATFORM: intel_gpu_top's reading of one second, as BUSY COPY VIDEO RC6 MHZ.
gpu_top() {
	local pid file=/tmp/top-$BASHPID
	intel_gpu_top -J -s 1000 -d "drm:/dev/dri/$(gpu_node "$1" card)" -o "$file" &
	pid=$!
	wait_until gpu_top_has_read "$file"
	kill -INT $pid
	wait $pid
	# It prints no enclosing array, and has no name for DG2's compute engine.
	jq -r '.[1] | [(.engines | .["[unknown]/0"] // .["Render/3D/0"], .["Blitter/0"], .["Video/0"]).busy,
		.rc6.value, .frequency.actual] | @tsv' <<<"[$(<"$file")]"
}

gpu_top_has_read() { [ -e "$1" ] && (($(/rig/bin/grep -c '"period"' "$1") >= 2)); }

# gpu_each FUNCTION: the checks FUNCTION_skl, FUNCTION_tgl and FUNCTION_dg2, side by side.
gpu_each() {
	local platform pids=()
	for platform in "${!gpu_address[@]}"; do
		check "$1_$platform" "$1" "$platform" &
		pids+=($!)
	done
	wait "${pids[@]}"
}
