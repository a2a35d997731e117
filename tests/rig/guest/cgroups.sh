# Checks of a batch job's peak memory in the kernel's own cgroups, for a guest without systemd.
# shellcheck shell=bash disable=SC2016

job_peaks() {
	curl -sf --unix-socket /tmp/cgroups.sock "localhost/v1/jobs/$1?metrics=memory.peak*" |
		jq -r '[.rows[].total // 0 | . / 1048576 | floor] | join(" ")'
}

# job_is_read ID: returns once the daemon has read the job's cgroup again.
job_is_read() {
	wait_until curl -sfo /dev/null --unix-socket /tmp/cgroups.sock "localhost/v1/jobs/$1"
	hwtally --url unix:/tmp/cgroups.sock watch -m cpu.busy --count 3 >/dev/null
}

# Takes up to 60 MiB of cache and 40 MiB of /dev/shm, and then 100 MiB more until its output is closed.
take_memory() {
	local folder
	for folder; do echo $BASHPID >"$folder/cgroup.procs"; done
	/rig/bin/cat /usr/bin/* 2>/dev/null | /rig/bin/dd of=/dev/null bs=1M count=60 iflag=fullblock || :
	/rig/bin/dd if=/dev/zero of=/dev/shm/held bs=1M count=40
	/rig/bin/dd if=/dev/zero bs=100M count=1 || :
	/rig/bin/rm /dev/shm/held
}

# peak_leaves_out_the_cache ID STEP_FOLDER...
peak_leaves_out_the_cache() {
	local peak with_cache
	hwtallyd --run-dir /tmp/cgroups --listen unix:/tmp/cgroups.sock --db "/tmp/cgroups-$1.db" &
	# shellcheck disable=SC2064 # the daemon of this check
	trap "kill $! && wait $!" EXIT
	wait_until curl -sf --unix-socket /tmp/cgroups.sock localhost/healthz
	mkdir -p "${@:2}"
	echo 1 >/proc/sys/vm/drop_caches
	take_memory "${@:2}" | {
		/rig/bin/dd bs=1 count=1 of=/dev/null
		job_is_read "$1"
	}
	read -r peak with_cache < <(job_peaks "$1")
	echo "the peak is $peak MiB, and $with_cache MiB with the cache"
	assert_near "$peak" 140 5 'the peak'
	assert_between "$with_cache" 160 260 'the peak with the cache'
}

peak_v2() {
	local root=/sys/fs/cgroup scope=/sys/fs/cgroup/system.slice/slurmstepd.scope folder
	mkdir -p $scope
	for folder in $root $root/system.slice $scope; do
		echo +memory >"$folder/cgroup.subtree_control"
	done
	peak_leaves_out_the_cache 2 $scope/job_2/step_0
}

# Not in the boot of peak_v2: Linux 6.1 warns when a controller that was in use moves to v1.
peak_v1() {
	mkdir /tmp/memory /tmp/freezer
	mount -t cgroup -o freezer none /tmp/freezer
	mount -t cgroup -o memory none /tmp/memory
	peak_leaves_out_the_cache 1 /tmp/{memory,freezer}/slurm/uid_0/job_1/step_0
}
