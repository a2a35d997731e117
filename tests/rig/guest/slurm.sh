# Jobs under real Slurm, which is unpacked in $SLURM, and beside it a run and a cgroup that share CPUs.
# shellcheck shell=bash disable=SC2016,SC2034,SC2317 # the variables of jq, the jobs and lib.sh

lib=$SLURM/usr/lib/x86_64-linux-gnu
PATH=$SLURM/usr/bin:$SLURM/usr/sbin:$PATH
export LD_LIBRARY_PATH=$lib:$lib/slurm-wlm
RIG_PATIENCE=300
row='def row(m): .rows[] | select(.metric == m); '
work='BEGIN { for (i = 0; i < 150000; i++) x += i }'
hostile=$'=a,"b"\n\e[2J\xff'

as() { setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
api() { as "${user:-0}" curl -sSg --unix-socket /run/hwtally/api.sock "${@:2}" "http://localhost$1"; }
holds() { jq -e "$row$1" "${@:2}" >/dev/null || fail "not true: $1 of $(cat "${@: -1}")"; }
job_is() { api "/v1/jobs/$1" | jq -e "$row$2" >/dev/null; }
await_interval() { api "/v1/snapshot?metrics=cpu.busy&after=$(($(api /v1/status | jq .seq) + 2))" -f >/dev/null; }
submit() { as "$1" sbatch --parsable "$2" "${@:4}" --wrap "$3"; }

# Two GPUs of the test library, whose /dev/nvidiaN are in the opposite order to their addresses.
gpus=(0000:c1:00.0 0000:01:00.0)
plug_gpus() {
	mkdir -m 777 /run/nvml
	for minor in 0 1; do
		mkdir -p "/run/drivers/nvidia/${gpus[minor]}" "/run/driver/nvidia/gpus/${gpus[minor]}"
		printf 'Device Minor: \t %s\n' $minor >"/run/driver/nvidia/gpus/${gpus[minor]}/information"
		mknod -m 666 /dev/nvidia$minor c 195 $minor
		install -m 666 /dev/null "/run/nvml/${gpus[minor]}"
		ln -s "${gpus[minor]}" /run/nvml/nvidia$minor
	done
	mount --bind /run/drivers /sys/bus/pci/drivers
	mount --bind /run/driver /proc/driver
}

# on_gpu BLOCKS: the words with which a job's shell is at work on the GPU that Slurm gave it.
on_gpu() {
	echo 'gpu=$(readlink /run/nvml/nvidia$CUDA_VISIBLE_DEVICES); echo $gpu >gpu.$SLURM_JOB_ID;' \
		"echo blocks=$1"' pids=$$ >/run/nvml/$gpu'
}

start_slurm() {
	# Slurm resolves with AI_ADDRCONFIG, which fails if 127.0.0.1 is the only address.
	/rig/busybox ip addr add 127.0.0.2/8 dev lo
	mkdir -p /etc/slurm /etc/munge /run/munge /var/lib/munge /var/log/munge /var/spool/slurmd
	printf '%s\n' CgroupPlugin=cgroup/v2 ConstrainCores=yes >/etc/slurm/cgroup.conf
	# Emulation is too slow for the scripts' own time limits.
	for script in prolog epilog; do
		sed 's/-s KILL [0-9]/&0/' "$HWTALLY_SRC/systemd/slurm-$script" >/etc/slurm/$script
		chmod +x /etc/slurm/$script
	done
	# The epilog notes the code that it got, and its squeue needs the unpacked libraries.
	sed -i -e '1a [ -n "$1" ] || echo "$SLURM_JOB_EXIT_CODE2" >"/tmp/code.$SLURM_JOB_ID"' \
		-e "1a export LD_LIBRARY_PATH=$LD_LIBRARY_PATH" /etc/slurm/epilog
	cat >/etc/slurm/slurm.conf <<-END
		ClusterName=rig
		SlurmctldHost=node1
		PluginDir=$lib/slurm-wlm
		SlurmctldLogFile=/out/slurmctld.log
		SlurmdLogFile=/out/slurmd.log
		MessageTimeout=60
		SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
		ProctrackType=proctrack/cgroup
		TaskPlugin=task/cgroup
		SelectType=select/cons_tres
		SelectTypeParameters=CR_Core
		Prolog=/etc/slurm/prolog
		Epilog=/etc/slurm/epilog
		GresTypes=gpu
		NodeName=node1 Gres=gpu:2 CPUs=4 Sockets=2 CoresPerSocket=2 ThreadsPerCore=1
		PartitionName=main Nodes=node1 Default=YES
	END
	echo 'Name=gpu File=/dev/nvidia[0-1]' >/etc/slurm/gres.conf
	systemctl start dbus # slurmd asks systemd for its scope
	mungekey
	munged --force
	systemd-run -q -E LD_LIBRARY_PATH -u slurmctld slurmctld -D
	systemd-run -q -E LD_LIBRARY_PATH -u slurmd -p Delegate=yes slurmd -D -d "$SLURM/usr/sbin/slurmstepd"
}

# A simulated CPU counts for a process whenever that runs, so its FLOPs go with its CPU time.
user_run() {
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	as 1001 taskset -c 2 hwtally run --format json -o run.json -- /rig/bin/awk "$work" "$hostile"
	assert_near "$(jq "$row"'row("cpu.flops").cumulative / (row("time.user").total + row("time.system").total)' run.json)" \
		"$(expected cpu.flops cpu2)" 5
	holds 'row("cpu.flops").total > 0 and row("cpu.ipc").total > 0 and (.command | contains("a,\"b\"\\n\\033"))' run.json
	api /v1/status >status.json
	holds '.notes | all(contains("no counter") or contains("smaller groups") | not)' status.json
}

shared_cgroup() {
	local cgroup='/sys/fs/cgroup/shared/ceph\x2d"osd", =1' id
	mkdir -p "$cgroup"
	mkfifo go
	sh -c 'read -r _ <go; /rig/bin/awk "$1"; : >worked; read -r _ <go' "$hostile" "$work" &
	echo $! >"$cgroup/cgroup.procs"
	taskset -pc 3 $! # only now, as the move can reset it
	found() { id=$(api '/v1/jobs?kind=cgroup' | jq -er '.jobs[0] | select(.attribution == "cgroup").job'); }
	wait_until found
	await_interval
	api "/metrics?scope=job:$id" >before
	taskset -c 3 /rig/bin/awk "$work" & # a neighbour, who must not count
	echo >go
	wait_until test -e worked
	await_interval
	api "/metrics?scope=job:$id" >after
	echo >go
	wait
	rmdir "$cgroup"
	assert_near "$(/rig/bin/awk '{ sign = FILENAME == "after" ? 1 : -1 }
		/^hwtally_job_cpu_flops_total/ { flops += sign * $2 }
		/^hwtally_job_(user|system)_seconds_total/ { seconds += sign * $2 }
		END { print flops / seconds }' before after)" "$(expected cpu.flops cpu3)" 5
	wait_until job_is "$id" '.state == "finished"'
}

privacy() {
	user=1002 api /v1/jobs >list.json
	holds '[.jobs[].job] == [$b]' --arg b "$b" list.json
	assert_contains "$(user=1002 api "/v1/pauses?scope=job:$a" -X POST)" unknown_job
	assert_contains "$(user=1002 api /v1/pauses -X POST)" forbidden
	assert_contains "$(<"slurm-$b.out")" "\"scope\":\"job:$b\""
	user=1002 api "/v1/pauses?scope=job:$b" -X POST >pause.json
	await_interval
	api '/v1/snapshot?by=job&metrics=cpu.ipc,power.package' >paused.json
	holds '[.values[] | select(.reason and .scope != "job:" + $late) | [.metric, .scope, .reason]]
		== [["cpu.ipc", "job:" + $b, "paused"]]' --arg b "$b" --arg late "$late" paused.json
}

side_by_side() {
	local job cpu owner=1001
	for job in "$a" "$b"; do
		cpu=$(<"cpu.$job")
		assert_equal "$(stat -c %u:%a "/reports/$job.node1.json")" $((owner++)):600
		assert_near "$(jq "$row"'row("cpu.flops").total' "/reports/$job.node1.json")" "$(expected cpu.flops "cpu$cpu")" 5
		holds '.attribution == "cpus" and .cpus == $cpu and row("cpu.flops").flags == null
			and row("memory.bandwidth").flags == ["shared"] and row("energy.package").flags == ["shared"]
			and row("time.user").total > 0 and row("memory.peak").total > 0' --arg cpu "$cpu" "/reports/$job.node1.json"
	done
	[ "$(<"cpu.$a")" != "$(<"cpu.$b")" ]
	assert_contains "$(as 1001 env HWTALLY_REPORT_DIR=/reports HWTALLY_URL=unix:/none hwtally report "$a")" GFLOP/s
}

# A job has its GPU from its own start, before its work, so only the live values are exact.
own_gpus() {
	local job
	api '/v1/snapshot?by=job&metrics=gpu.sm_active' >gpus.json
	holds '[.values[] | select(.value) | [.scope, (.value * 1000 | round), .flags]] | sort_by(.[1]) ==
		[["job:" + $a, 250, null], ["job:" + $b, 500, null]]' --arg a "$a" --arg b "$b" gpus.json
	echo 48 >"/run/nvml/$(<"gpu.$b").xids"
	wait_until job_is "$b" '.gpu_faults != []'
	for job in "$a" "$b"; do
		api "/v1/jobs/$job" >gpus.json
		holds '.gpus == [$at] and [.gpu_faults[].xid] == if .job == $b then [48] else [] end' \
			--arg at "$(<"gpu.$job")" --arg b "$b" gpus.json
	done
	holds 'row("gpu.busy").reason == "idle"' "/reports/$tidy.node1.json"
}

# saved JOB: waits until the epilog has saved the job's outcome, and prints the report's path.
saved() {
	wait_until grep -qs '"outcome":"[^u]' "/reports/$1.node1.json"
	echo "/reports/$1.node1.json"
}

# To the epilog, all of these look like job b, which has completed.
outcomes() {
	local job
	for job in "$b" "$late" "$tidy"; do assert_equal "$(<"code.$job")" 0:0; done
	holds '[.outcome, .exit_status, .allocated_hosts] == ["completed", 0, "node1"]' "$(saved "$b")"
	holds '[.outcome, .exit_status, .signal] == ["timeout", 143, "SIGTERM"]' "$(saved "$late")"
	holds '[.outcome, .exit_status, .signal] == ["cancelled", null, null]' "$(saved "$tidy")"
}

steps() {
	api '/v1/jobs?kind=slurm&user=user1&metrics=none' >list.json
	holds '[.jobs[] | [.job, .exit_status, .outcome]] == [[$a, 7, "failed"]]' --arg a "$a" list.json
}

whole_node() {
	local job
	for job in "${gpus[@]}"; do : >"/run/nvml/$job"; done
	job=$(submit 1002 -n4 'read -r _ <hold.c; kill -USR1 $$' --gres=gpu:2)
	wait_until job_is "$job" 'row("cpu.flops").seconds >= 2'
	echo >hold.c
	wait_until test -e "/reports/$job.node1.json"
	assert_near "$(jq "$row"'row("cpu.flops").total' "/reports/$job.node1.json")" "$(expected cpu.flops node)" 5
	holds '.cpus == "0-3" and (row("power.package") | .flags == null and .total > 360 and .total < 380)
		and [.outcome, .signal] == ["signalled", "SIGUSR1"]' "/reports/$job.node1.json"
	holds '[.gpu_holds[].basis] == ["given", "given"] and row("gpu.busy").total == 0' "/reports/$job.node1.json"
}

hostname node1
echo '127.0.0.1 localhost node1' >/etc/hosts
for n in 1 2 3; do
	echo "user$n:x:100$n:100$n::/tmp:/bin/sh" >>/etc/passwd
	echo "user$n:x:100$n:" >>/etc/group
done
echo 3 >/proc/sys/kernel/perf_event_paranoid
mkdir /reports
mkfifo -m 666 hold.a hold.b hold.c
echo 0 >/proc/sys/fs/protected_fifos
plug_gpus
LD_LIBRARY_PATH=$HWTALLY_BUILD/tests/nvml FAKE_NVML=/run/nvml \
	hwtallyd --user user3 --interval 500ms --set jobs.report_dir=/reports --set 'jobs.track=schedulers,/shared/*' &
start_slurm
wait_until api /healthz -f
is_idle() { [ "$(sinfo -h -o %T)" = idle ]; }
wait_until is_idle # slurmd has made its cpusets, which could undo a taskset
# slurmctld looks at time limits only every 30 s, so the first job may last until whole_node.
late=$(submit 1003 -n1 ': >late; exec sleep 900')
tidy=$(submit 1003 -n1 'trap "exit 0" TERM; sleep 900 & : >tidy; wait')
wait_until test -e late -a -e tidy
scontrol update "JobId=$late" TimeLimit=0
scancel "$tidy"
check user_run
check shared_cgroup
wait_until test -e "/reports/$tidy.node1.json"

where='sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status >cpu.$SLURM_JOB_ID'
self='curl -s --unix-socket /run/hwtally/api.sock "http://localhost/v1/snapshot?scope=job:self&metrics=cpu.ipc"'
a=$(submit 1001 -n1 "$(on_gpu 33); srun true; $where; srun cat hold.a; exit 7" --gres=gpu:1)
b=$(submit 1002 -n1 "$(on_gpu 66); $where; $self; : >asked; read -r _ <hold.b" --gres=gpu:1)
wait_until test -e asked
wait_until job_is "$a" 'row("cpu.flops").seconds >= 2'
wait_until job_is "$b" 'row("cpu.flops").seconds >= 2'
for job in "$a" "$b"; do wait_until job_is "$job" 'row("gpu.sm_active").seconds >= 1'; done
await_interval
check own_gpus
check privacy
echo >hold.a
echo >hold.b
wait_until test -e "/reports/$a.node1.json" -a -e "/reports/$b.node1.json"
check side_by_side
check steps
check whole_node
check outcomes
cp /reports/* ./*.json /out
