#!/usr/bin/env bats
# Slurm's prolog and epilog against a real daemon, with stand-ins for Slurm's commands and syslog.
# tests/rig/slurm.bats has real Slurm.
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and the stand-ins'
load helpers

stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"$dir/bin/$1"
	chmod +x "$dir/bin/$1"
}

setup() {
	common_setup
	mkdir "$dir"/{bin,reports,cgroup}
	cd "$dir" || return
	touch syslog asked
	mkfifo gate
	stand_in logger "shift 4; echo \"\$*\" >>$dir/syslog"
	stand_in sleep "echo \$1 >>$dir/slept"
	stand_in squeue "echo \$5 >>$dir/asked; cat $dir/squeue.\$5"
	stand_in scontrol 'echo JobId=$3'
	start_daemon --set "jobs.report_dir=$dir/reports" --set "jobs.cgroup_root=$dir/cgroup"
}

# start_hook prolog|epilog JOB [VARIABLE=VALUE...]: each of its processes holds a lock until it ends.
start_hook() {
	flock -s "$dir/busy" env -i PATH="$dir/bin" HWTALLY_SOCKET="$socket" SLURM_JOB_ID="$2" SLURM_JOB_UID=$EUID \
		SLURM_NODELIST=n1 SLURMD_NODENAME=n1 "${@:3}" "$root/systemd/slurm-$1" 3>&-
}
await_hooks() { flock -w 60 "$dir/busy" true; }
hook() { start_hook "$@" && await_hooks; }

# job ID EXIT_CODE2 ['STATE RESTARTS START CODE REASON' [VARIABLE=VALUE...]]: with squeue's answer.
job() {
	echo "$1 ${3:-}" >"squeue.$1"
	hook prolog "$1" "${@:4}"
	hook epilog "$1" "SLURM_JOB_EXIT_CODE2=$2" "${@:4}"
}

report_of() { cat "reports/$1".*.json; }

# ended ID '[OUTCOME, EXIT_STATUS, SIGNAL]': in the daemon and in the saved report.
ended() { { api "/v1/jobs/$1" && report_of "$1"; } | holds -s "map([.outcome, .exit_status, .signal]) == [$2, $2]"; }

logged() { contains "$(<syslog)" "$1"; }

@test "slurmctld is not asked where the exit code tells the outcome" {
	job 1 7:0
	ended 1 '["failed", 7, null]'
	job 2 0:11
	ended 2 '["signalled", 139, "SIGSEGV"]'
	job 3 0:125
	ended 3 '["out_of_memory", null, null]'
	[[ ! -s asked && ! -s syslog && $(stat -c %a reports/1.*.json) == 600 ]]
}

@test "0:0 and 0:1 get their outcome from slurmctld, and no status that is untrue" {
	local id=0 code wanted answer
	while read -r code wanted answer; do
		job $((++id)) "$code" "$answer" </dev/null
		ended $id "$wanted"
	done <<-END
		0:0 ["completed",0,null] COMPLETED 0 100 0 None
		0:0 ["completed",0,null] COMPLETED 2 100 0:0 None
		0:0 ["timeout",143,"SIGTERM"] TIMEOUT 0 100 15 TimeLimit
		0:0 ["timeout",null,null] DEADLINE 0 100 0:1 DeadLine
		0:0 ["cancelled",null,null] CANCELLED 0 100 0:0 None
		0:0 ["cancelled",3,null] CANCELLED 0 100 768 None
		0:0 ["cancelled",137,"SIGKILL"] PREEMPTED 0 100 0:9 None
		0:0 ["out_of_memory",null,null] OUT_OF_MEMORY 0 100 253 OutOfMemory
		0:1 ["failed",null,null] NODE_FAIL 0 100 0:1 NodeDown
		0:126 ["failed",null,null] NODE_FAIL 0 100 NodeDown
		0:1 ["failed",null,null] FAILED 0 100 1 JobLaunchFailure
		0:1 ["signalled",129,"SIGHUP"] FAILED 0 100 0:1 RaisedSignal:1(Hangup)
		0:0 ["cancelled",null,null] PENDING 1 N/A 0 BeginTime
		0:0 ["cancelled",null,null] COMPLETED 1 $((EPOCHSECONDS + 600)) 0 None
	END
	[[ $(wc -l <asked) == "$id" && ! -s syslog ]]

	# An array's id lists all of its tasks.
	printf '%s\n' '210 COMPLETED 0 100 0 None' '21 TIMEOUT 0 100 0 TimeLimit' >squeue.21
	hook prolog 21
	hook epilog 21 SLURM_JOB_EXIT_CODE2=0:0
	ended 21 '["timeout", null, null]'
}

@test "a requeued job is cancelled unless it is scrontab's, whatever its name and comment say" {
	stand_in scontrol "cat $dir/details"
	printf '%s\n' 'JobId=1 JobName=a' '   CronJob=Yes CrontabSpec="@daily"' >details
	job 1 0:0 'PENDING 1 N/A 0 BeginTime'
	ended 1 '["unknown", null, null]'
	logged 'job 1: the outcome stays unknown, since scrontab'
	printf '%s\n' 'JobId=2 JobName=CronJob=Yes' '   Comment=   CronJob=Yes CrontabSpec=' >details
	job 2 0:0 'PENDING 1 N/A 0 BeginTime'
	ended 2 '["cancelled", null, null]'
	stand_in scontrol 'echo no controller >&2; exit 1'
	job 3 0:0 'PENDING 1 N/A 0 BeginTime'
	ended 3 '["unknown", null, null]'
	logged 'job 3: the outcome stays unknown, since scontrol says: no controller'
}

@test "a job's name, comment and constraints are neither run nor sent" {
	local words=$'"; touch ran; $(touch ran) `touch ran` \' * %s\\c\n\e[2J\xff&outcome=completed&uid=7'
	job 1 0:0 'TIMEOUT 0 100 0 TimeLimit' SLURM_JOB_{NAME,COMMENT,CONSTRAINTS}="$words"
	ended 1 '["timeout", null, null]'
	report_of 1 | holds ".uid == $EUID"
	[[ ! -e ran && ! -s syslog && $(ls -A reports) == 1.*.json ]]
}

@test "a job's nodes ask in turn and less and less often, and say when they get no answer" {
	stand_in scontrol 'seq -f n%g 1000'
	job 1 0:0 'COMPLETING 0 100 0 None' 'SLURM_NODELIST=n[1-1000]' SLURMD_NODENAME=n100
	ended 1 '["unknown", null, null]'
	[[ $(xargs <slept) == '5 1 3 10 30 90' ]]
	logged 'job 1: the outcome stays unknown, since squeue says: COMPLETING'

	stand_in squeue "echo >>$dir/purged; echo slurm_load_jobs error: Invalid job id specified >&2"
	job 2 0:0
	ended 2 '["unknown", null, null]'
	logged 'job 2: the outcome stays unknown, since squeue says: slurm_load_jobs error'
	[[ $(wc -l <purged) == 1 ]]
}

@test "a controller that hangs costs neither time nor the report, nor ends the job's next attempt" {
	stand_in squeue "cat $dir/gate"
	hook prolog 1
	said=$(start_hook epilog 1 SLURM_JOB_EXIT_CODE2=0:0 2>&1) # which waits for the pipe, as Slurm does
	[[ -z $said ]]
	ended 1 '["unknown", null, null]'
	start_hook prolog 1
	echo 1 RUNNING 1 $((EPOCHSECONDS + 600)) 0 None >gate
	await_hooks
	api /v1/jobs/1 | holds '.state == "running"'
	logged 'job 1: its outcome (cancelled) is not recorded, since it has begun again'
}

@test "the report has the job's hosts, however many they are" {
	hook prolog 1 'SLURM_JOB_NODELIST=n[01-04,7],gpu1'
	api /v1/jobs/1 | holds '.allocated_hosts == "n[01-04,7],gpu1"'
	for last in 1 4500 30000; do
		hosts="n[$(seq -s , -f %04g 1 2 $last)]"
		job $last 0:0 'COMPLETED 0 100 0 None' "SLURM_NODELIST=$hosts"
		report_of $last | holds --arg hosts "$hosts" '.allocated_hosts == $hosts and .outcome == "completed"'
	done
	[[ ! -s syslog ]]
}

@test "a report that cannot be saved is logged with its cause, and leaves no file" {
	stand_in chown 'echo chown: Operation not permitted >&2; exit 1'
	run -0 job 1 7:0
	contains "$output" 'hwtally-epilog: job 1: cannot save'
	logged "job 1: cannot save $dir/reports/1."
	logged "Operation not permitted; 'hwtally report 1 --format json' on this node"
	hwtally report 1 --format json | holds '.exit_status == 7'
	rm bin/chown

	stand_in dd 'trap "" XFSZ; ulimit -f 1; exec /bin/dd "$@"'
	job 2 7:0
	logged 'File too large'
	rm bin/dd
	rmdir reports # which must be empty
	job 3 7:0
	logged 'No such file or directory'
}

@test "a report_dir that hangs does not hold the job, and gets the report when it is back" {
	stand_in chown "cat $dir/gate"
	hook prolog 1
	said=$(start_hook epilog 1 SLURM_JOB_EXIT_CODE2=7:0 2>&1)
	contains "$said" 'too slow, so the epilog goes on in the background'
	logged 'too slow'
	echo >gate
	await_hooks
	ended 1 '["failed", 7, null]'
	[[ $(ls -A reports) == 1.*.json ]]
}

@test "a report_dir that hangs does not keep the outcome from the daemon" {
	stand_in chown "cat $dir/gate"
	echo 1 TIMEOUT 0 100 0 TimeLimit >squeue.1
	hook prolog 1
	start_hook epilog 1 SLURM_JOB_EXIT_CODE2=0:0
	# This opens once the background process has reached chown, and holds it there.
	{
		rm bin/chown
		api /v1/jobs/1 >meanwhile
	} >gate
	await_hooks
	holds '.outcome == "timeout"' <meanwhile
	ended 1 '["timeout", null, null]'
}

@test "a link in place of the unfinished report does not give its target away" {
	install -m 4755 /dev/null target # any chown clears the setuid bit
	stand_in dd "cat >/dev/null; ln -s $dir/target \${1#of=}"
	job 1 7:0
	[[ -u target ]]
}

@test "both hooks log a daemon that refuses, hangs or is gone, and exit with 0" {
	hook epilog 1 SLURM_JOB_EXIT_CODE2=7:0
	logged 'job 1: cannot tell hwtallyd how the job ended (failed) or get its report: {"error"'
	hook prolog 2 SLURM_JOB_UID=x SLURM_JOB_COMMENT=hwtally-pause
	logged 'job 2: cannot announce the job to hwtallyd: {"error":"uid'
	logged 'cannot pause the counters: {"error"'
	kill -STOP "$daemon"
	start_hook prolog 3
	logged 'job 3: hwtallyd did not answer in time'
	kill -CONT "$daemon"
	stop_daemon
	job 4 0:0
	logged 'job 4: cannot announce the job to hwtallyd: curl: (7)'
	logged 'job 4: cannot tell hwtallyd how the job ended (unknown) or get its report: curl: (7)'
	[[ ! -s asked ]]
}
