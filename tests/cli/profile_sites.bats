#!/usr/bin/env bats
# Callers of real MKL and OpenBLAS, judged by programs that time their own calls on the CPU clock.
# shellcheck disable=SC2016,SC2154
load helpers
load mkl

setup() {
	common_setup
	cd "$dir" || return
	need gfortran
	need_perf
	[[ $(uname -m) == x86_64 ]] || skip 'kernels are unwound only on x86-64'
}

# A BLAS then starts no worker. nproc would obey OpenMP's variables.
has_one_cpu() { (($(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc) == 1)); }

# agrees PROGRAM THREADS SECONDS WITHIN
agrees() {
	local lines
	lines=$(grep -n '! site [0-9]$' "$BATS_TEST_DIRNAME/profile_$1.f90" | cut -d: -f1 | jq -sc .)
	# Left on one CPU, libgomp's threads would spin through a time slice at every barrier.
	MKL_NUM_THREADS=$2 OPENBLAS_NUM_THREADS=$2 OMP_NUM_THREADS=$2 OMP_PROC_BIND=true \
		hwtally run --profile -o report.json -- "./$1" "$3" >own
	jq -c --slurpfile own own --argjson lines "$lines" '.profile |
		def share($line): [.callers[] | select(.line == $line).share] | add // 0;
		{ own: $own, found: [$lines[] as $line | share($line)], unknown: share(null),
		  inferred: ([.callers[].inferred] | add), samples, lost }' report.json | tee result.json
	holds --argjson within "$4" '(.own | length) == (.found | length) and (.own | add) > 0.4 and
		all([.own, .found] | transpose[]; .[0] - .[1] | fabs <= $within) and
		.unknown <= 0.02' <result.json
	(($2 == 1)) || has_one_cpu || holds '.inferred > 0.02' <result.json
}

# build_both LIBRARY...: its arguments link a BLAS.
build_both() {
	local program
	cc -O2 -g -c -o clock.o "$BATS_TEST_DIRNAME/profile_clock.c"
	for program in two_sites seven_sites; do
		gfortran -O2 -g -fstack-arrays -o $program "$BATS_TEST_DIRNAME/profile_$program.f90" \
			clock.o "$@"
	done
}

build_both_with_openblas() {
	grep -qw avx2 /proc/cpuinfo || skip 'the CPU has no AVX2'
	[[ $(gfortran -print-file-name=libopenblas.so.0) == /* ]] || missing 'OpenBLAS is not installed'
	cc -c -o spread.o "$BATS_TEST_DIRNAME/profile_spread.c"
	build_both spread.o -l:libopenblas.so.0
	export OPENBLAS_CORETYPE=Haswell
}

both_agree_on_one_thread() {
	agrees two_sites 1 2 0.02
	agrees seven_sites 1 6 0.02
}

# both_agree_on_two_threads SECONDS: those of the longer program.
both_agree_on_two_threads() {
	agrees two_sites 2 4 0.03
	agrees seven_sites 2 "$1" 0.03
}

@test "shared MKL: each call site gets the share that the program measures" {
	need_mkl
	build_both "${mkl_shared[@]}"
	both_agree_on_one_thread
	both_agree_on_two_threads 5
	holds '.profile | any(.callers[]; .function == "sites::factor" and .callee == "dgetrf_" and
		.file == "profile_seven_sites.f90" and (.library | startswith("libmkl"))) and
		any(.functions[]; .function // "" | test("^mkl_blas.*dgemm"))' <report.json
	holds 'all(.notes[]; test("with -g") | not)' <report.json
}

@test "static MKL: the same" {
	need_mkl
	build_both "${mkl_static[@]}"
	both_agree_on_one_thread
	both_agree_on_two_threads 5
	holds 'any(.notes[]; test("parts of .*seven_sites have no source lines"))' <report.json
}

@test "OpenBLAS's Haswell kernels: the same on one thread" {
	build_both_with_openblas
	both_agree_on_one_thread
	holds 'any(.profile.libraries[]; .share > 0.3 and (.library | test("openblas")))' <report.json
}

# On a busy machine, two threads spend most of their time in sched_yield.
# bats test_tags=alone
@test "OpenBLAS's Haswell kernels: the same on two threads" {
	build_both_with_openblas
	# Its threads leave untouched pages at many depths, and each costs a few samples their caller.
	both_agree_on_two_threads 8
	# The first call of each kernel leaves ld.so's return addresses on the stack, and the clock libc's.
	hwtally report --folded stacks report.json >/dev/null
	grep -q 'worker thread.*_HASWELL' stacks || has_one_cpu
	# Above [worker thread] is another thread's stack, which may really be in the clock.
	run -1 grep -E ';(_dl_|ld-linux|clock_gettime)[^[]*_kernel_HASWELL' stacks
}

@test "built without -g, the program gets the advice, and its callers by function" {
	need_mkl
	gfortran -O2 -fno-inline -o plain "$BATS_TEST_DIRNAME/profile_two_sites.f90" "${mkl_shared[@]}"
	MKL_NUM_THREADS=1 hwtally run --profile -o report.json -- ./plain 0.7 >own
	holds --slurpfile own own '(.profile.callers[0] | .function == "deep_" and .file == null and
		.line == null and (.share - $own[1] | fabs) < 0.05) and
		any(.notes[]; test("/plain has no source lines; compile it with -g"))' <report.json
}
