#!/usr/bin/env bats
# hwtally run --mkl, around a program that makes a known number of calls to real MKL.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report
load mkl

setup() {
	report_setup
	mkdir tmp
	export TMPDIR=$dir/tmp
	unset MKL_VERBOSE MKL_VERBOSE_OUTPUT_FILE
}

build_calls() {
	need_mkl
	cc -o calls "$BATS_TEST_DIRNAME/mkl_calls.c" "${mkl_shared[@]}"
}

@test "the calls of threads and children are in the report, and not in the output" {
	build_calls
	./calls 1 >plain
	MKL_VERBOSE_OUTPUT_FILE=kept.log hwtally run --mkl -o report.json -- ./calls 3000 >out 2>&1
	cmp plain out
	[[ -z $(ls tmp) ]]
	holds '.mkl.seconds as $seconds | .mkl.skipped_lines == 0 and
		(.mkl.routines | map({ (.name): [.calls, .flops] }) | add) ==
		{ DGEMM: [9001, 1080000], DGEQRF: [2, 90], FFT: [1, 1920] } and
		any(.rows[]; .metric == "time.mkl" and .total == $seconds)' <report.json
	hwtally mkl --format json kept.log | holds '.calls == 9004'
	run -0 hwtally report report.json
	contains "$output" '# MKL: 9004 calls took'
	contains "$output" 'DGEMM transa=N transb=N m=3 n=4'
}

@test "the log's space is given back while the command runs" {
	# The command is a stand-in that ends once its 4 MB take less than 1 MB.
	hwtally run --mkl -o report.json -- timeout 60 sh -c '
		yes "MKL_VERBOSE DSCAL(10,0x1,0x1,1) 1.00us" | head -n 100000 >>"$MKL_VERBOSE_OUTPUT_FILE"
		until [ "$(stat -c %b "$MKL_VERBOSE_OUTPUT_FILE")" -lt 2000 ]; do sleep 0.05; done'
	holds '.mkl.calls == 100000 and .mkl.seconds == 0.1' <report.json
}

@test "around a launcher, only the sum and the mean of the ranks' time in MKL are known" {
	hwtally run --mkl -o report.json -- sh -c 'for rank in 0 1; do
		PMI_SIZE=2 PMI_RANK=$rank sleep 1 &
		echo "MKL_VERBOSE DSCAL(10,0x1,0x1,1) 1.${rank}s" >>"$MKL_VERBOSE_OUTPUT_FILE"
	done; wait'
	row time.mkl <report.json | holds '[.total, .avg, .min, .max] == [2.1, 1.05, null, null]'
}

@test "a full disk under the log is named" {
	need_root
	unshare --mount sh -ec 'mount -t tmpfs -o size=64k none tmp
		cat /dev/zero >tmp/other 2>/dev/null || hwtally run --mkl -o report.json true'
	holds '.mkl.incomplete and (.notes | length == 1 and (.[0] | test("was full; set TMPDIR")))' <report.json
}

@test "with a profile, the report warns that the logging is in it" {
	need_perf
	hwtally run --mkl --profile -o report.json -- awk 'BEGIN { while (i < 1e6) i++
		print "MKL_VERBOSE DSCAL(10,0x1,0x1,1) 1us" >>ENVIRON["MKL_VERBOSE_OUTPUT_FILE"] }'
	holds '.mkl.calls == 1 and .profile.samples > 0 and any(.notes[]; test("leave out --mkl"))' <report.json
}

@test "saved ranks merge, and a run without --mkl among them is noted" {
	build_calls
	as_rank 0 3 hwtally run --mkl --output-dir ranks -- ./calls 1
	as_rank 1 3 hwtally run --mkl --output-dir ranks -- ./calls 10
	as_rank 2 3 hwtally run --output-dir ranks -- true
	hwtally report --format json ranks | holds '.mkl.calls == 41 and
		(.mkl.ranks | map([.rank, .calls]) | sort) == [[0, 7], [1, 34]] and
		(.mkl.shapes | map(select(.name == "DGEMM").calls) | sort) == [2, 33] and
		any(.notes[]; test("MKL.* 2 of the 3 tasks"))'
}

@test "under mpirun, the ranks are all counted" {
	need_root
	need mpirun.openmpi
	build_calls
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-gl,-opencl
	# The launcher listens on every address, so it gets a network that has only loopback.
	timeout 300 unshare --net sh -ec 'ip link set lo up
		hwtally run --mkl -o report.json -- "$@" ./calls 100 >out
		MKL_VERBOSE=1 "$@" --tag-output ./calls 2000 >tagged' sh mpirun.openmpi --oversubscribe -n 2
	run -1 grep MKL_VERBOSE out
	holds '.mkl.calls == 608 and .mkl.processes == 4' <report.json
	hwtally mkl --format json tagged | holds '.skipped_lines == 0 and
		(.ranks | map([.rank, .calls]) | sort) == [[0, 6004], [1, 6004]]'
}

@test "a command without MKL gets a note, and a log that cannot be made an error" {
	run -3 hwtally run --mkl -- sh -c 'exit 3'
	contains "$output" 'no MKL call was logged'
	TMPDIR=/absent fails_with 1 'cannot make a file in /absent' hwtally run --mkl -- touch ran
	MKL_VERBOSE_OUTPUT_FILE=absent/log fails_with 1 'cannot open absent/log' \
		hwtally run --mkl -- touch ran
	[[ ! -e ran && -z $(ls tmp) ]]
}
