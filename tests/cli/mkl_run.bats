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
		yes "MKL_VERBOSE DSCAL(10,0x1,0x1,1) 1.00ms" | head -n 100000 >>"$MKL_VERBOSE_OUTPUT_FILE"
		until [ "$(stat -c %b "$MKL_VERBOSE_OUTPUT_FILE")" -lt 2000 ]; do sleep 0.05; done'
	holds '.mkl.calls == 100000 and (.mkl | .seconds + .overhead_seconds | round) == 100' <report.json
}

@test "around a launcher, only the sum and the mean of the ranks' time in MKL are known" {
	hwtally run --mkl -o report.json -- sh -c 'for rank in 0 1; do
		PMI_SIZE=2 PMI_RANK=$rank sleep 1 &
		echo "MKL_VERBOSE DSCAL(10,0x1,0x1,1) 1.${rank}s" >>"$MKL_VERBOSE_OUTPUT_FILE"
	done; wait'
	row time.mkl <report.json | holds '[(.total, .avg | . * 100 | round), .min, .max] == [210, 105, null, null]'
}

@test "a full disk under the log is named" {
	need_root
	unshare --mount sh -ec 'mount -t tmpfs -o size=64k none tmp
		cat /dev/zero >tmp/other 2>/dev/null || hwtally run --mkl -o report.json true'
	holds '.mkl.incomplete and (.notes | length == 1 and (.[0] | test("was full; set TMPDIR")))' <report.json
}

# Sets $own to the share that the tiny calls have in a run without the log.
build_phases() {
	cc -g -o phases "$BATS_TEST_DIRNAME/mkl_phases.c" "$@"
	export MKL_NUM_THREADS=1
	own=$(./phases)
}

# tiny_calls_have_their_share: in the profile of report.json
tiny_calls_have_their_share() {
	holds --argjson own "$own" '.profile |
		def total($name): [.functions[] | select(.function == $name).inclusive] | add // 0;
		.mkl_logging_seconds > 0.1 and total("tiny") < $own + 0.15 and
		total("large") > 0.75 - $own and
		all(.functions[].function; . // "" | test("verbose_info|dsecnd|frequency") | not)' <report.json
}

# The reference is another run of the program, which other work must not slow differently.
# bats test_tags=alone
@test "tiny calls do not outrank large ones, in the log or in the profile" {
	need_perf
	need_mkl
	build_phases "${mkl_shared[@]}"
	MKL_VERBOSE_OUTPUT_FILE=kept hwtally run --mkl --flamegraph flame.svg -o report.json ./phases
	hwtally report --format json report.json | jq .mkl >saved.json
	hwtally mkl --format json kept >log.json
	for summary in saved.json log.json; do
		holds --argjson own "$own" '.calls == 80012 and
			(.shapes[0] | .arguments.n == 1000 and .share > 0.9 - $own)' <$summary
	done
	tiny_calls_have_their_share
	grep -q "logging are left out" flame.svg
	run -0 hwtally report report.json
	contains "$output" "MKL's logging took another"
	contains "$output" "CPU times and counters include MKL's logging"
}

# bats test_tags=alone
@test "a profile leaves out the log of a static MKL, whoever switched it on" {
	need_perf
	need_mkl
	build_phases "${mkl_static[@]}"
	MKL_VERBOSE=1 hwtally run --profile -o report.json ./phases >/dev/null
	tiny_calls_have_their_share
}

@test "the program's own use of MKL's clock is no logging" {
	need_perf
	need_mkl
	cc -g -o phases "$BATS_TEST_DIRNAME/mkl_phases.c" "${mkl_shared[@]}"
	hwtally run --mkl --profile -o report.json ./phases wait
	holds '.profile | .mkl_logging_seconds == 0 and .callers[0].function == "wait_by_mkl"' <report.json
}

@test "calls too short to time are a row of their own, and are not time.mkl" {
	hwtally run --mkl -o report.json -- sh -c \
		'yes "MKL_VERBOSE DSCAL(1,0x1,0x1,1) 100us" | head -n 1000 >>"$MKL_VERBOSE_OUTPUT_FILE"'
	row time.mkl <report.json | holds '.total == null and (.detail | test("too short"))'
	row time.mkl_unresolved_max <report.json | holds '.total > 0 and .total <= 0.1'
}

@test "figures that are mostly MKL's logging support no finding" {
	hwtally run --mkl -o logged.json -- sh -c \
		'yes "MKL_VERBOSE DSCAL(1,0x1,0x1,1) 4us" | head -n 100000 >>"$MKL_VERBOSE_OUTPUT_FILE"
		sleep 1'
	jq 'del(.mkl)' logged.json >plain.json
	hwtally report --format json plain.json | holds 'any(.findings[]; test("Idle CPUs"))'
	holds '.findings == []' <logged.json
}

@test "a report of the first release opens whole, and says what its times include" {
	local old=$root/tests/fixtures/mkl-report-0.1.json
	hwtally report --format json "$old" >again.json
	holds --slurpfile old "$old" '
		def figures: [(.mkl | .shapes[], .routines[], .slowest[] | [.call, .calls, .seconds]),
			.profile.callers[].line];
		figures == ($old[0] | figures)' <again.json
	run -0 hwtally report again.json
	contains "$output" 'an earlier hwtally saved these times'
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

@test "each rank keeps a log of its own, and a run around them still gets all calls" {
	export log='echo "MKL_VERBOSE DSCAL($1,0x1,0x1,1) 1ms" >>"$MKL_VERBOSE_OUTPUT_FILE"'
	for rank in 0 1; do
		MKL_VERBOSE_OUTPUT_FILE=kept.log as_rank $rank 2 hwtally run --mkl sh -c "$log" sh 1$rank
		[[ $(cat kept.$rank.log) == "MKL_VERBOSE DSCAL(1$rank,0x1,0x1,1) 1ms" ]]
	done
	[[ ! -e kept.log ]]
	hwtally run --mkl -o outer.json -- sh -c 'for rank in 0 1; do
		PMI_SIZE=2 PMI_RANK=$rank hwtally run --mkl sh -c "$log" sh 1; done'
	holds '.mkl.calls == 2' <outer.json
	[[ -z $(ls tmp) ]]
}

@test "the kept log is added to no input, saved report or other output" {
	echo data >input
	hwtally run -o saved.json true
	cp saved.json before.json
	MKL_VERBOSE_OUTPUT_FILE=./input fails_with 2 'is an input' hwtally run --mkl cat input
	MKL_VERBOSE_OUTPUT_FILE=saved.json fails_with 2 'saved report' hwtally run --mkl touch ran
	MKL_VERBOSE_OUTPUT_FILE=./t.csv fails_with 2 'and --timeline name the same file' \
		hwtally run --mkl --timeline t.csv touch ran
	cmp saved.json before.json
	[[ $(cat input) == data && ! -e ran ]]
	for _ in 1 2; do
		MKL_VERBOSE_OUTPUT_FILE=kept hwtally run --mkl \
			sh -c 'echo "MKL_VERBOSE DSCAL(1,0x1,0x1,1) 1ms" >>"$MKL_VERBOSE_OUTPUT_FILE"'
	done
	hwtally mkl --format json kept | holds '.calls == 2'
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
