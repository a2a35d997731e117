#!/usr/bin/env bats
# Which GPUs a job gets, on a node whose NVML is that of tests/support/fake_nvml.c.
# shellcheck disable=SC2016,SC2030,SC2031,SC2086,SC2154 # jq's variables, and those that the helpers set

load helpers
load nvidia

rows='def row(m): .rows[] | select(.metric == m); def near(x): . / x - 1 | fabs < 0.001; '

# "./on ADDRESS WORDS GATE" is a process on that GPU until the file GATE appears.
setup() {
	common_setup
	cd "$dir" || return
	use_library "$build/tests/nvml"
	cat >on <<-'END'
		#!/bin/sh
		[ ! -e /dev/nvidia0 ] || exec 3</dev/nvidia0
		echo "$2 pids=$$${OTHER:+,$OTHER}" >"nvml/$$" && mv "nvml/$$" "nvml/$1"
		until [ -e "$3" ] || [ ! -e on ]; do sleep 0.05; done
	END
	chmod +x on
}

# with_devices COMMAND...: /dev has the files of $dir/dev.
with_devices() {
	mkdir -p dev && touch dev/null dev/nvidia0
	unshare -rm sh -c 'mount --bind /dev/null dev/null && mount --rbind dev /dev && exec "$@"' sh "$@"
}

# start_run NAME COMMAND...: sets $id and $client. Its report goes to NAME.json.
start_run() {
	background hwtally run -o "$1.json" -- "${@:2}"
	client=$!
	wait_until has '/v1/jobs?state=running' "any(.jobs[]; .command | endswith(\"${*: -1}\"))"
	id=$(jq -r ".jobs[] | select(.command | endswith(\"${*: -1}\")).job" <<<"$answer")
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

@test "two runs get their own GPUs and Xid errors, and a third that uses none gets nothing" {
	plug $first blocks=33
	plug $second blocks=66
	since=$EPOCHREALTIME
	start_daemon
	is power.gpu node 362
	start_run a ./on $first blocks=33 end.a && a=$id client_a=$client
	start_run b sh -c '(./on "$@" &); until [ -e "$3" ]; do sleep 0.05; done' orphan $second blocks=66 end.b
	b=$id client_b=$client
	start_run c sh -c 'until [ -e "$0" ]; do sleep 0.05; done' end.c && c=$id client_c=$client
	job_has "$a" 0.25 '[]'
	job_has "$b" 0.5 '[]'
	for path in "snapshot?scope=job:$c" "history?scope=job:$c&total=yes"; do
		wait_until has "/v1/$path&metrics=power.gpu" '(.values // .series)[0] | .detail | test("given no GPU")'
	done
	pushed="[.points[].jobs[].values | to_entries[] | select(.key | test(\"gpu_sm_active\"))]"
	wait_until has '/v1/totals?from=-1m&step=1s' "$pushed | any(.key | contains(\"$b\"))"
	holds --arg a "$a" --arg b "$b" "$rows$pushed"' | all(if .key | contains($a) then .value | near(0.25)
		else (.key | contains($b)) and (.value | near(0.5)) end)' <<<"$answer"

	printf '31\n31\n79\n' >"nvml/$second.xids"
	wait_until has "/v1/jobs/$b" '.gpu_faults | length == 3'
	for id in "$a" "$b"; do wait_until has "/v1/jobs/$id" "$rows"'row("energy.gpu").total'; done
	touch end.{a,b,c}
	wait "$client_a" "$client_b" "$client_c"
	holds --arg at $first "$rows"'.gpus == [$at] and .gpu_faults == [] and (row("power.gpu").total | near(148))
		and row("energy.gpu").flags == null' <a.json
	holds "$rows"'row("gpu.xid_errors").cumulative | . == round' <b.json
	holds '[.gpu_faults[] | [.scope, .xid]] == [["gpu1", 31], ["gpu1", 31], ["gpu1", 79]] and
		.start < .gpu_faults[0].time and .gpu_faults[2].time < .stop' <b.json
	holds "$rows"'.gpus == null and .gpu_faults == [] and
		([row("gpu.busy", "energy.gpu").reason] == ["idle", "idle"])' <c.json
	api /metrics >page
	grep -x "hwtally_gpu_xid_errors_total{gpu=\"1\",device=\"$second\",xid=\"31\"} 2" page
	grep -x 'hwtally_gpu_faults_total 3' page

	# 0.05 of the peak of 132 SMs at 1980 MHz, in each precision.
	run -0 hwtally report b.json
	contains "$output" 'Xid 79 on gpu1'
	[[ $output =~ GPU\ gflops:\ 3,?3[45].*FP64\ and\ 3,?3[45].*FP32,\ if\ all\ are\ FMAs ]]
	hwtally report --format json a.json b.json c.json |
		holds "$rows"'(row("power.gpu").total | near(362)) and (.gpu_faults | length == 3)'
}

@test "top shows a job's own GPU, and the GPU's temperature" {
	terminal() { tmux -S "$dir/tmux" -f /dev/null "$@"; }
	shows() { terminal capture-pane -p | grep -E "$1"; }
	need tmux
	plug $first blocks=33
	start_daemon
	start_run a ./on $first blocks=33 end.a
	background tmux -S "$dir/tmux" -f /dev/null -D
	wait_until test -S tmux
	terminal new-session -d -x 250 -y 50 hwtally top -m 'gpu.*'
	wait_until shows "$id.* 100 %.* 25.0 %"
	wait_until shows 'gpu0.* 41(.0)? .?C'
	touch end.a
}

@test "a run loses its GPU to the next user, and shares one that both are on" {
	plug $first blocks=33
	since=$EPOCHREALTIME
	start_daemon
	start_run a sh -c './on "$1" blocks=33 off.a; until [ -e "$2" ]; do sleep 0.05; done' sh $first end.a
	a=$id
	job_has "$a" 0.25 '[]'
	touch off.a
	tell $first "blocks=33 pids=$$"
	wait_until has "/v1/jobs/$a" '.gpu_holds[0].to'
	tell $first "blocks=132 pids=$$"
	OTHER=$$ start_run b ./on $first blocks=132 end.b
	job_has "$id" 1 '["shared"]'
	api "/v1/snapshot?scope=job:$a&metrics=gpu.sm_active" | holds '.values[0].reason == "idle"'
	api "/v1/jobs/$a" | holds "$rows"'row("gpu.sm_active") | (.total | near(0.25)) and .flags == null'
	api "/v1/history?scope=job:$a&metrics=gpu.sm_active&total=yes" | holds "$rows"'.series[0].values[0] | near(0.25)'
	touch end.{a,b}
}

@test "the Xid error that ends a run is in its report, and an absurd list gives a reason" {
	plug $first blocks=33
	start_daemon --interval 2s
	start_run a sh -c './on "$1" blocks=33 "$2"; echo 13 >"nvml/$1.xids"' sh $first end.a
	wait_until has "/v1/jobs/$id" .gpus
	touch end.a
	wait "$client"
	holds '[.gpu_faults[].xid] == [13]' <a.json

	tell $first 'blocks=33 pids=0'
	start_run b sh -c 'until [ -e "$0" ]; do sleep 0.05; done' end.b
	wait_until has "/v1/jobs/$id" "$rows"'row("gpu.busy") | .reason == "lost" and (.detail | test("cannot be true"))'
	touch end.b
}

@test "without a daemon, a run gets its own GPU, and loads NVML only if it opens one" {
	plug $first blocks=33
	plug $second "blocks=66 pids=$$"
	"${launcher[@]}" hwtally run -o idle.json -- sleep 0.6
	holds "$rows"'row("gpu.busy").reason == "idle"' <idle.json
	[[ ! -e nvml/users ]]

	background with_devices "${launcher[@]}" hwtally run -o a.json --timeline a.csv --interval 500ms -- \
		sh -c './on "$1" blocks=33 end.a; echo 43 >"nvml/$1.xids"' sh $first
	column() { awk -F, -v name="$1" 'NR == 1 { while (index($++i, name) != 1 && i < NF); } NR > 1 && $i != "" { print $i }' a.csv; }
	has_power() { column power.gpu | grep '^[0-9]'; }
	wait_until has_power
	touch end.a
	wait $!
	column power.gpu | holds -s "$rows"'all(near(148))'
	holds --arg at $first "$rows"'.gpus == [$at] and [.gpu_faults[].xid] == [43] and row("energy.gpu").total > 0
		and (row("power.gpu") | (.total | near(148)) and .flags == null)' <a.json
}

# describe ADDRESS MINOR: what the driver says of that GPU in /proc.
describe() {
	mkdir -p "proc/nvidia/gpus/$1"
	printf 'Model: \t\t H200\nGPU UUID: \t GPU-%s\nBus Location: \t %s\nDevice Minor: \t %s\n' \
		"${1:5:2}" "$1" "$2" >"proc/nvidia/gpus/$1/information"
}

# slurm_job ID CUDA_VISIBLE_DEVICES: the prolog, and then the job's cgroup.
slurm_job() {
	with_devices sh -c 'mount --bind proc /proc/driver && mount --bind drivers /sys/bus/pci/drivers &&
		exec "$@"' sh env -i HWTALLY_SOCKET="$socket" \
		SLURM_JOB_ID="$1" SLURM_JOB_UID=0 CUDA_VISIBLE_DEVICES="$2" "$root/systemd/slurm-prolog"
	mkdir -p making/step_0/user
	echo 0 >making/cpuset.cpus.effective
	echo $$ >making/step_0/user/cgroup.procs
	mv making "cgroup/system.slice/slurmstepd.scope/job_$1"
}

start_with_slurm() {
	mkdir -p cgroup/system.slice/slurmstepd.scope
	since=$EPOCHREALTIME
	start_daemon --set "jobs.cgroup_root=$dir/cgroup"
}

@test "a job gets the GPUs that its prolog names, used or not, and shares one that another was given" {
	plug $first blocks=33 && describe $first 0
	plug $second blocks=66 && describe $second 1
	start_with_slurm
	is power.gpu node 362
	slurm_job 1 GPU-01
	slurm_job 2 GPU-c1
	slurm_job 3 ''
	job_has 1 0.25 '[]'
	job_has 2 0.5 '[]'
	api /v1/jobs/3 | holds "$rows"'row("gpu.sm_active").reason == "idle"'
	api /v1/jobs/2 | holds --arg at $second "$rows"'.gpus == [$at] and (row("power.gpu").avg | near(214))'
	slurm_job 4 GPU-c1

	# The jobs keep their GPUs when a new one takes the first number.
	stop_daemon
	plug 0000:00:09.0 blocks=132
	start_with_slurm
	job_has 4 0.5 '["shared"]'
	job_has 2 0.5 '["shared"]'
	job_has 1 0.25 '[]'
}

@test "the prolog names no GPU where a number could mean another" {
	named() { slurm_job "$1" "$2" && api "/v1/jobs/$1" -f | holds ".gpus == $3"; }
	describe $first 0 && describe $second 1
	start_with_slurm
	named 1 0,1 "[\"$first\", \"$second\"]"
	named 2 1 null
	named 3 MIG-c1 null
	named 4 GPU-c1 "[\"$second\"]"
	mkdir -p proc/nvidia/capabilities/gpu0/mig/gi1
	named 5 0,1 null
	rm -r proc/nvidia/capabilities
	mkdir -p drivers/amdgpu/0000:03:00.0
	named 10 0,1 null
	rm -r drivers/amdgpu
	ln -s closed dev/nvidia1 # which cannot be read, as under ConstrainDevices
	named 6 1 "[\"$first\"]"
	rm -r proc/nvidia
	named 7 0 null

	api '/v1/jobs/8?uid=0&gpus=00000000:C1:00.0,0000:c1:00.0' -X POST | holds ".gpus == [\"$second\"]"
	[[ $(code api '/v1/jobs/9?uid=0&gpus=0,1' -X POST) == 400 ]]
	contains "$(<"$dir/body")" "'0' is no PCI address"
}
