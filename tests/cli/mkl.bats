#!/usr/bin/env bats
# hwtally mkl, on a saved log and on what real MKL prints.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load mkl

setup() {
	common_setup
	cd "$dir" || return
	log=$root/tests/fixtures/mkl-verbose.log
	unset MKLROOT MKL_VERBOSE MKL_VERBOSE_OUTPUT_FILE
}

@test "a real log gives its 114 calls in every format" {
	local seconds
	seconds=$(sed -nE 's/.*\) ([0-9]+)[.,]([0-9]+)([mu]?)s .*/\1.\2 \3/p' "$log" |
		awk '{ sum += $1 / ($2 == "m" ? 1e3 : $2 == "u" ? 1e6 : 1) } END { printf "%.9f", sum }')
	hwtally mkl --format json <"$log" | holds --argjson seconds "$seconds" '
		def logged: .seconds + .unresolved_seconds + .overhead_seconds | . * 1e9 | round / 1e9;
		.calls == 114 and .skipped_lines == 0 and .processes == 8 and .no_work_calls == 4 and
		logged == $seconds and (.kinds | map(.calls)) == [77, 37] and .ranks == [] and
		.routines[0].name == "DGEMM" and (.routines | length) == 15 and
		(.slowest[0] | logged == 1.86 and .arguments.k == 4500 and .line == 8 and
			.threads == 2 and .flops == 2 * 4500 * 4500 * 4500)'
	hwtally mkl -n 2 --format csv "$log" 2>notes | csv_to_json | holds '
		.[0].calls == "114" and (map(select(.table == "slowest")) | length) == 2 and
		(map(select(.table == "shapes")) | map(.name) == ["DGEMM", "DGEMM", "other"] and
			(map(.calls | tonumber) | add) == 114)'
	contains "$(cat notes)" 'could not open'
	run -0 hwtally mkl "$log"
	contains "$output" '98.0               DGEMM transa=N transb=N m=4500 n=4500 k=4500'
	contains "$output" 'FFT double complex forward in-place 64:40:40x32:1:1'
	cp "$log" '=a,"b'
	hwtally mkl --format json '=a,"b' - <"$log" |
		holds '.calls == 228 and (.ranks | map([.file, .calls])) == [["-", 114], ["=a,\"b", 114]]'
}

@test "archives are read whatever their name, and a cut one fails with what was read" {
	local packer
	for _ in {1..30}; do cat "$log"; done >long
	for packer in gzip bzip2 xz zstd; do
		need "$packer"
		"$packer" -1 <long >one
		cat one one >two
		hwtally mkl --format json <two | holds '.calls == 6840 and .incomplete == false'
		head -c -40 two >short
		run -1 --separate-stderr hwtally mkl --format json short
		contains "$stderr" 'short: it is cut off'
		holds '.calls > 2000 and .calls < 6840 and .incomplete' <<<"$output"
		head -c 30 one >short
		fails_with 1 'short: it is cut off' hwtally mkl short
		# Damage in the checksum, or near it.
		python3 -c 'import sys; b = bytearray(sys.stdin.buffer.read()); b[-5] ^= 1
sys.stdout.buffer.write(b)' <one >damaged
		run -1 hwtally mkl damaged
	done
	run -1 hwtally mkl < <(gzip <"$log" | head -c 1000)
	contains "$output" DGEMM
}

@test "logs that are joined, but packed differently, are not taken for the first alone" {
	local packer
	for packer in gzip bzip2 xz zstd; do
		need "$packer"
		run -1 hwtally mkl < <("$packer" <"$log" && cat "$log")
		contains "$output" 'cut off, damaged or unreadable'
		run -1 hwtally mkl < <(cat "$log" && "$packer" <"$log" && echo)
		contains "$output" 'name the files one by one'
	done
	(gzip <"$log" && head -c 999 /dev/zero) | hwtally mkl --format json | holds '.calls == 114'
}

@test "no control character in a log, its name or a saved run reaches a terminal" {
	need script
	export name=$'a\e[2J\xc2\x9b\a' log
	printf 'MKL_VERBOSE %s\n' "oneMKL $name build 1" "Detected GPU0 $name" "D$name(1) 1ms" \
		"DSCAL($name) 1ms" 'DSCAL(1,0x1,0x1,1) 1ms GPU0' >"$name"
	jq --arg name "$name" '.mkl.versions = [$name] | .profile.stacks.names[] += $name' \
		"$root/tests/fixtures/mkl-report-0.1.json" >run.json
	cat >show <<-'END'
		for format in table csv json; do
			hwtally mkl --format $format "$name" "$log" /dev/null
			hwtally report --format $format run.json
		done
		hwtally report --folded /dev/stdout run.json
		hwtally mkl "$name-absent" || :
	END
	script -qec 'sh -e show' /dev/null </dev/null >screen
	grep -q 'GPU0 a' screen
	# All but the erasing of a line of progress.
	sed -i 's/\r\x1b\[K//g' screen
	run -1 env LC_ALL=C grep -naP '[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]' screen
}

@test "bad input is named" {
	fails_with 1 'MKL_VERBOSE=1 ./program' hwtally mkl </dev/null
	fails_with 1 'there are no MKL_VERBOSE lines' hwtally mkl "$BATS_TEST_DIRNAME/mkl_calls.c"
	fails_with 1 'cannot open absent' hwtally mkl "$log" absent
	fails_with 1 'it is a folder' hwtally mkl .
	fails_with 2 '--rows' hwtally mkl -n 0 "$log"
	fails_with 2 'at most 10000' hwtally mkl -n 10001 "$log"
	iconv -t utf-16 "$log" >wide
	fails_with 1 'UTF-16' hwtally mkl wide
	run -0 hwtally mkl < <(head -n 4 "$log" | head -c -60)
	contains "$output" '1 torn record is left out'
}

@test "progress shows only on a terminal" {
	need script
	mkfifo pipe
	background script -qfec 'hwtally mkl pipe' screen >/dev/null </dev/null
	exec 8>pipe
	shows_progress() { cat "$log" >&8 && grep -q 'calls in .*B' screen; }
	wait_until shows_progress
	exec 8>&-
	wait $!
	run -0 --separate-stderr hwtally mkl < <(sleep 0.3 && cat "$log")
	[[ -z $stderr ]]
}

@test "a live run gives exactly the calls that the program made" {
	need_mkl
	cc -o calls "$BATS_TEST_DIRNAME/mkl_calls.c" "${mkl_shared[@]}"
	MKL_VERBOSE=1 ./calls 500 | hwtally mkl --format json | holds '.skipped_lines == 0 and
		(.routines | map({ (.name): [.calls, .flops] }) | add) ==
		{ DGEMM: [1501, 180000], DGEQRF: [2, 90], FFT: [1, 1920] }'
}

@test "each known routine has the arguments that real MKL logs and declares" {
	need_mkl
	MKL_VERBOSE=1 MKL_THREADING_LAYER=SEQUENTIAL python3 "$BATS_TEST_DIRNAME/mkl_every.py" \
		"$root/client/mkl/routines.c" "$mkl" >every.log 2>called
	hwtally mkl --format json every.log | holds --argjson n "$(wc -l <called)" '
		$n > 500 and (.routines | length) == $n and .skipped_lines == 0 and
		all(.shapes[].arguments | to_entries[]; (.key | startswith("arg") | not) and
			(.key | test("^(m|n|k|nrhs)$") | not) or .value == 0)'
	MKLROOT=$mkl hwtally mkl --format json <<<'MKL_VERBOSE DPTTRF(5,0x1,0x2,0) 1us' |
		holds '.shapes[0].arguments == { n: 5, info: 0 }'
}
