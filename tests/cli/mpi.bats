#!/usr/bin/env bats
# mpi.share under real MPI libraries, judged by a program that times its own MPI calls.
# shellcheck disable=SC2016,SC2154
load helpers

setup() {
	common_setup
	cd "$dir" || return
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$dir
	export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_rmaps_base_oversubscribe=1
	export UCX_TLS=self,sm HWLOC_COMPONENTS=-gl,-opencl
}

# use_mpi openmpi|mpich: builds ./app, and sets $mpirun to the words that start two ranks.
use_mpi() {
	need_root
	need "mpicc.$1"
	need "mpirun.$1"
	"mpicc.$1" -O2 -o app "$BATS_TEST_DIRNAME/mpi_ranks.c"
	mpirun=("mpirun.$1" -n 2)
	[[ $1 != mpich ]] || mpirun+=(-hosts 127.0.0.1 -localhost 127.0.0.1)
}

# Launchers listen on every address, so they get a network that has only loopback.
offline() { timeout 300 unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"; }

# Sets $with_mpi to the words that make any program map an MPI library, which it never calls,
# and $cpus to those that the test may use.
use_idle_library() {
	need_root
	cc -shared -o libmpi.so.12 -x c - <<<'int MPI_Init(void) { return 0; }'
	with_mpi=(env "LD_PRELOAD=$dir/libmpi.so.12")
	read -ra cpus < <(python3 -c 'import os; print(*os.sched_getaffinity(0))')
}

rows='def row($name): first(.rows[] | select(.metric == $name)) // {};
	def near($a; $b; $within): $a != null and ($a - $b | fabs) <= $within;'

# The report in report.json is within 3 points of what the ranks printed to own.json.
agrees() {
	jq -c '.mpi / .all' own.json
	jq -c "$rows"'row("mpi.share")' report.json
	holds --slurpfile own own.json "$rows"'
		($own | map(.mpi / .all)) as $shares | ($own | map(.mpi) | add) as $mpi |
		($own | map(.all) | add) as $all |
		($shares | length == 2 and max - min > 0.15) and .tasks == 2 and
		near(row("mpi.share").total; $mpi / $all; 0.03) and
		near(row("mpi.share").min; $shares | min; 0.03) and
		near(row("mpi.share").max; $shares | max; 0.03) and
		near(row("time.mpi").total; $mpi; 0.1 * $all) and
		all(.notes[]; test("user time only|too low") | not)' <report.json
}

around_the_launcher() {
	use_mpi "$1"
	offline hwtally run -o report.json -- "${mpirun[@]}" ./app 1 >own.json
	agrees
}

around_each_rank() {
	use_mpi "$1"
	offline "${mpirun[@]}" hwtally run --output-dir ranks -- ./app 1 >own.json
	hwtally report --format json ranks >report.json
	agrees
}

# Ranks that wait for a CPU make each other spin, until both shares are alike.
# bats test_tags=alone
@test "Open MPI: run around mpirun finds the share that the ranks measure" {
	around_the_launcher openmpi
}

# bats test_tags=alone
@test "MPICH: run around mpirun finds the share that the ranks measure" {
	around_the_launcher mpich
}

# bats test_tags=alone
@test "Open MPI: the merged files of the ranks give the share that they measure" {
	around_each_rank openmpi
}

# bats test_tags=alone
@test "MPICH: the merged files of the ranks give the share that they measure" {
	around_each_rank mpich
}

# bats test_tags=alone
@test "an ordinary user at paranoid 2 gets the share of user time, and is told so" {
	(($(cat /proc/sys/kernel/perf_event_paranoid) == 2)) || skip 'paranoid is not 2 here'
	use_mpi mpich
	share_programs
	chown 65534 .
	offline setpriv --reuid 65534 --regid 65534 --clear-groups \
		bin/hwtally run -o report.json -- "${mpirun[@]}" ./app 1 >own.json
	cat own.json
	# The kernel's own split into user and system time is only an estimate from its ticks.
	holds --slurpfile own own.json "$rows"'
		near(row("mpi.share").total; ($own | map(.mpi_user) | add) /
			($own | map(.all_user) | add); 0.06) and
		any(.notes[]; test("user time only"))' <report.json
}

@test "threads, the vDSO and callbacks count as MPI under a library that came by dlopen" {
	need_root
	cc -O2 -shared -fPIC -o libmpi.so.12 -x c - <<-'END'
		#include <time.h>
		void *MPI_Wait(void *callback)
		{
			for (struct timespec time; clock() < CLOCKS_PER_SEC / 2;) {
				for (int i = 0; i < 10000; i++)
					clock_gettime(CLOCK_MONOTONIC, &time);
				((void (*)(void))callback)();
			}
			return 0;
		}
	END
	cc -O2 -no-pie -pthread -o app -x c - -ldl <<-'END'
		#include <dlfcn.h>
		#include <pthread.h>
		static void reduce(void) { for (volatile int i = 0; i < 200000; i++); }
		int main(void)
		{
			pthread_t thread;
			pthread_create(&thread, 0, dlsym(dlopen("./libmpi.so.12", RTLD_NOW), "MPI_Wait"), reduce);
			return pthread_join(thread, 0);
		}
	END
	hwtally run -o report.json -- ./app
	holds "$rows"'row("mpi.share").total > 0.97 and near(row("time.mpi").total; 0.5; 0.15)' <report.json
}

@test "a program without MPI gets no share, even with a library of a like name" {
	cc -shared -o libmpir.so.23 -x c - <<<'int mpz_init(void) { return 0; }'
	hwtally run -o report.json -- env "LD_PRELOAD=$dir/libmpir.so.23" \
		awk 'BEGIN { for (i = 0; i < 5e6; i++) sum += i }'
	holds "$rows"'row("time.user").total > 0 and row("mpi.share").total == null and
		row("time.mpi").total == null' <report.json
}

@test "where sampling is forbidden the ranks still run, and the share has the reason" {
	need strace
	use_mpi mpich
	offline strace -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error=EPERM \
		hwtally run -o report.json -- "${mpirun[@]}" ./app 0.02 >own.json
	holds --slurp 'length == 2' <own.json
	holds "$rows"'row("mpi.share") | .total == null and .reason == "denied" and
		(.detail | test("forbids sampling"))' <report.json
}

# For bash -c. "burn TICKS" uses that much CPU time, and "sampled" waits for the clocks' rings.
steps='ticks() { read -ra stat </proc/$$/stat; ticks=$((stat[13] + stat[14])); }
	burn() { ticks; local end=$((ticks + $1)); while ((ticks < end)); do ticks; done; }
	sampled() {
		until (($(grep -c perf_event /proc/$PPID/maps) > $(getconf _NPROCESSORS_ONLN))); do
			sleep 0.05
		done
	}'

@test "samples that find the ring full are counted" {
	use_idle_library
	timeout 300 taskset -c "${cpus[0]}" hwtally run -o report.json -- "${with_mpi[@]}" bash -c \
		"$steps; sampled; burn 10; kill -STOP \$PPID; burn 100; kill -CONT \$PPID; burn 10"
	# Of 1.2 s, the ring holds half a second.
	holds "$rows"'row("mpi.share") | .total == 0 and .coverage > 0.1 and .coverage < 0.8' <report.json
	holds 'any(.notes[]; test("^[1-9][0-9]+ stack samples were lost"))' <report.json
}

@test "a process is followed to a CPU that hwtally itself may not use" {
	use_idle_library
	((${#cpus[@]} > 1)) || skip 'there is one CPU'
	timeout 300 taskset -c "${cpus[0]}" hwtally run -o report.json -- \
		taskset -c "${cpus[1]}" "${with_mpi[@]}" bash -c "$steps; sampled; burn 60"
	holds "$rows"'row("mpi.share") | .total == 0 and .coverage > 0.7' <report.json
}
