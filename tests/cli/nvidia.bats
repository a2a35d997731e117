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

# has PATH 'JQ CONDITION': leaves the daemon's answer in $answer.
has() { answer=$(api "$1" -f) && holds "$2" <<<"$answer"; }

# is METRIC SCOPE VALUE: about the first value that covers all of the scope.
is() {
	wait_until has "/v1/snapshot?metrics=$1&scope=$2" '.values[0] | .value and (.coverage // 1) > 0.99'
	holds --argjson want "$3" '.values[0].value / $want - 1 | fabs < 0.001' <<<"$answer"
}
says() { api "/v1/snapshot?metrics=$1&scope=$2" | grep "$3"; }

@test "live values, /metrics, doctor, a run's report and a pause cover the GPUs" {
	use_library "$build/tests/nvml"
	plug $first blocks=33
	plug $second 'blocks=66 no_gpm=1'
	start_daemon
	is gpu.sm_active gpu0 0.25
	is power.gpu node 362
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

	hwtally run -o "$dir/report.json" -- sleep 2.5
	holds '.rows | INDEX(.metric) | (.["gpu.sm_active"] | (.avg - 0.25 | fabs) < 0.001 and
		.flags == ["shared"]) and .["energy.gpu"].total > 300 and .["gpu.eu_active"] == null' \
		<"$dir/report.json"

	hwtally pause -- test ! -s "$dir/nvml/users"
	is gpu.sm_active gpu0 0.25
	[[ ! -e $dir/nvml/short ]]

	printf '[gpu]\nnvml = no\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait_until says gpu.busy gpu1 'nvml = no'
	wait_until test ! -s "$dir/nvml/users"
}

# describe ADDRESS MINOR: what the driver says of that GPU in /proc.
describe() {
	mkdir -p "$dir/proc/nvidia/gpus/$1"
	printf 'Model: \t\t H200\nGPU UUID: \t GPU-%s\nBus Location: \t %s\nDevice Minor: \t %s\n' \
		"${1:5:2}" "$1" "$2" >"$dir/proc/nvidia/gpus/$1/information"
}

# slurm_job ID CPU CUDA_VISIBLE_DEVICES: the prolog, and then the job's cgroup.
slurm_job() {
	mkdir -p "$dir/bin"
	printf '#!/bin/sh\necho "NodeName=n1\n   Gres=%s"\n' "${gres-gpu:h200:2(S:0,1)}" >"$dir/bin/scontrol"
	chmod +x "$dir/bin/scontrol"
	unshare -rm sh -c 'mount --bind "$0" /proc/driver && exec "$@"' "$dir/proc" env -i PATH="$dir/bin" \
		HWTALLY_SOCKET="$socket" SLURM_JOB_ID="$1" SLURM_JOB_UID=0 CUDA_VISIBLE_DEVICES="$3" \
		"$root/systemd/slurm-prolog"
	mkdir -p "$dir/making/step_0/user"
	echo "$2" >"$dir/making/cpuset.cpus.effective"
	echo $$ >"$dir/making/step_0/user/cgroup.procs"
	mv "$dir/making" "$dir/cgroup/system.slice/slurmstepd.scope/job_$1"
}

start_with_slurm() {
	mkdir -p "$dir/cgroup/system.slice/slurmstepd.scope"
	since=$EPOCHREALTIME
	start_daemon --set "jobs.cgroup_root=$dir/cgroup"
}

# job_has ID SM_ACTIVE FLAGS: the job's first value live, in its report, and stored after $since.
job_has() {
	local view path pair
	for view in "/v1/snapshot?scope=job:$1& .values[0] | [.value, .flags]" \
		"/v1/jobs/$1? .rows[0] | [.avg, .flags]" \
		"/v1/history?scope=job:$1&from=$since&total=yes& .series[0] | [.values[0], .flags]"; do
		read -r path pair <<<"$view"
		wait_until has "${path}metrics=gpu.sm_active" "$pair | .[0]"
		holds --argjson want "$2" --argjson flags "$3" \
			"$pair"' | (.[0] / $want - 1 | fabs) < 0.001 and (.[1] // []) == $flags' <<<"$answer"
	done
}

@test "a job gets the GPUs that its prolog names, shared only if another job has one too" {
	use_library "$build/tests/nvml"
	plug $first blocks=33 && describe $first 0
	plug $second blocks=66 && describe $second 1
	start_with_slurm
	is power.gpu node 362
	slurm_job 1 0 0
	slurm_job 2 0 1
	slurm_job 3 0 ''
	job_has 1 0.25 '[]'
	job_has 2 0.5 '[]'
	job_has 3 0.375 '["shared"]'
	api /v1/jobs/2 | holds --arg at $second '.gpus == [$at] and
		(.rows | INDEX(.metric)["power.gpu"].avg - 214 | fabs) < 0.1'
	pushed='[.points[].jobs[].values["hwtally_job_gpu_sm_active{jobid=\"2\"}"] | numbers]'
	wait_until has '/v1/totals?from=-1m&step=1s' "$pushed | length > 0"
	holds "$pushed | all(. - 0.5 | fabs < 0.001)" <<<"$answer"
	slurm_job 4 0 1

	# The jobs keep their GPUs when a new one takes the first number.
	stop_daemon
	plug 0000:00:09.0 blocks=132
	start_with_slurm
	job_has 4 0.5 '["shared"]'
	job_has 2 0.5 '["shared"]'
	job_has 1 0.25 '[]'
}

@test "the prolog names no GPU where a number could mean another" {
	named() { slurm_job "$1" 0 "$2" && api "/v1/jobs/$1" -f | holds ".gpus == $3"; }
	use_library "$build/tests/nvml"
	describe $first 0 && describe $second 1
	start_with_slurm
	named 1 0,1 "[\"$first\", \"$second\"]"
	named 2 1,2 null
	named 3 MIG-c1 null
	gres=gpu:1 named 10 0 null
	gres='' named 11 0 null
	gres='gpu:a100:1(S:0),gpu:h200:1(S:1),shard:8' named 12 1 "[\"$second\"]"
	mkdir -p "$dir/proc/nvidia/capabilities/gpu0/mig/gi1"
	named 4 1 null
	rm -r "$dir/proc/nvidia/capabilities"
	describe $first 1 && describe $second 0
	named 5 1 null
	named 6 GPU-c1 "[\"$second\"]"
	rm -r "$dir/proc/nvidia"
	named 7 0 null

	api '/v1/jobs/8?uid=0&gpus=00000000:C1:00.0,0000:c1:00.0' -X POST | holds ".gpus == [\"$second\"]"
	[[ $(code api '/v1/jobs/9?uid=0&gpus=0,1' -X POST) == 400 ]]
	contains "$(<"$dir/body")" "'0' is no PCI address"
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
		(.["gpu.sm_active"].detail | test("update the driver"))' <<<"$answer"

	echo 'no library' >"$dir/libnvidia-ml.so.1"
	use_library "$dir"
	doctor | holds '.metrics | INDEX(.metric)["gpu.busy"].detail | test("cannot load")'
}
