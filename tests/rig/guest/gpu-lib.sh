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

gpu_file_has() { (($(/rig/bin/stat -c %s "$1") >= $2)); }

# gpu_start_recorder PLATFORM FILE: Intel's recorder, whose pid is $!; SIGINT ends it. FILE cannot be
# in /tmp: each recorder gets a /tmp of its own, because they all make the same pipe there.
gpu_start_recorder() {
	local card
	card=$(gpu_node "$1" card)
	unshare --mount /rig/bin/sh -c 'mount -t tmpfs tmp /tmp && exec "$@"' sh \
		i915-perf-recorder -d "${card#card}" -m ComputeBasic -p 0.05 -o "$2" &
}

# gpu_record PLATFORM: 2 s of reports, in which the counters wrap, for the host's gpu_check_recordings.
gpu_record() {
	gpu_set "$1" wrap_timestamp 0
	gpu_start_recorder "$1" "/run/$1.record"
	wait_until gpu_stream_is "$1" open
	gpu_set "$1" wrap_timestamp 1
	/rig/bin/sleep 2 # the GPU runs on the guest's clock too
	wait_until gpu_file_has "/run/$1.record" 20000
	kill -INT $!
	wait $!
	/rig/bin/cp "/run/$1.record" /out
	echo "${gpu_steady[$1]}" >"/out/$1.load"
}

# gpu_top PLATFORM: intel_gpu_top's second reading, as BUSY COPY VIDEO RC6 MHZ. Its JSON has one key on
# each line, and no name for DG2's compute engine.
gpu_top() {
	local fd key value object readings=0
	local -A seen
	exec {fd}< <(exec stdbuf -oL intel_gpu_top -J -s 1000 -d "drm:/dev/dri/$(gpu_node "$1" card)")
	while ((readings < 3)); do
		read -r -u "$fd" key value || fail 'intel_gpu_top ended'
		key=${key//[\":]/} value=${value%,}
		[ "$key" != period ] || readings=$((readings + 1))
		[ "$value" != '{' ] || object=$key
		seen[${object:-} $key]=$value
	done
	kill $!
	key='[unknown]/0 busy'
	echo "${seen[$key]:-${seen[Render/3D/0 busy]}} ${seen[Blitter/0 busy]} ${seen[Video/0 busy]}" \
		"${seen[rc6 value]} ${seen[frequency actual]}"
}

# gpu_each FUNCTION: the checks FUNCTION_skl, FUNCTION_tgl and FUNCTION_dg2, side by side.
gpu_each() {
	local platform pids=()
	for platform in "${!gpu_address[@]}"; do
		check "$1_$platform" "$1" "$platform" &
		pids+=($!)
	done
	wait "${pids[@]}"
}
