# Several daemons on one machine: number N listens on 127.0.0.N, and all have the same port.
# shellcheck disable=SC2154,SC2034,SC2016 # helpers.bash's variables, and the tests'

node() { curl -fsS --noproxy '*' -m 60 --unix-socket "$dir/n$1/api.sock" "http://localhost$2"; }
on_node() { hwtally --url "unix:$dir/n$1/api.sock" "${@:2}"; }

# launch_node N [FLAG...]: its pid is ${nodes[N]}. The first one sets $port.
launch_node() {
	local home=$dir/n$1
	mkdir -p "$home/cgroup"
	background hwtallyd -c /dev/null --run-dir "$home/run" --db "$home/history.db" \
		--listen "unix:$home/api.sock" --listen "127.0.0.$1:${port:-0}" --interval 200ms \
		--set store.flush=200ms --set "jobs.cgroup_root=$home/cgroup" "${@:2}" 2>>"$dir/log"
	nodes[$1]=$!
	[[ -z ${port:-} ]] || return 0
	wait_until node "$1" /healthz
	port=$(sed -n 's/.*listening on 127.0.0.[0-9]*:\([0-9]*\).*/\1/p' "$dir/log" | head -n 1)
}

# batch_job N ID SECONDS: a Slurm job on CPU 0 that has used so much CPU time. This test is in it.
batch_job() {
	local job=$dir/making scope=$dir/n$1/cgroup/system.slice/slurmstepd.scope
	mkdir -p "$job/step_0/user" "$scope"
	echo 0 >"$job/cpuset.cpus.effective"
	printf 'usage_usec 1\nuser_usec %s000000\nsystem_usec 0\n' "$3" >"$job/cpu.stat"
	echo 1048576 >"$job/memory.peak"
	echo 1048576 >"$job/memory.current"
	echo 'anon 1048576' >"$job/memory.stat"
	echo $$ >"$job/step_0/user/cgroup.procs"
	mv "$job" "$scope/job_$2"
}

end_batch_job() {
	env HWTALLY_SOCKET="$dir/n$1/api.sock" SLURM_JOB_ID="$2" SLURM_JOB_UID=$EUID \
		SLURM_JOB_EXIT_CODE2=0:9 "$root/systemd/slurm-epilog"
	rm -r "$dir/n$1/cgroup/system.slice/slurmstepd.scope/job_$2"
}

# jq's words for a row of a report, and for two numbers that agree to that share.
words='def row($m): .rows[] | select(.metric == $m);
	def near(a; b; share): (a - b | fabs) <= share * (b | fabs); '
