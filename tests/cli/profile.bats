#!/usr/bin/env bats
# run --profile on small programs: names, advice, files, saved profiles, and refusals.
# shellcheck disable=SC2016,SC2154
load helpers
load report

setup() {
	report_setup
	need_perf
	cat >spin.c <<-'END'
		#include <stdlib.h>
		#include <time.h>
		__attribute__((noinline)) void first(double s) { while (clock() < s * 1e6) for (volatile int i = 0; i < 200000; i++); }
		__attribute__((noinline)) void second(double s) { while (clock() < s * 1e6) for (volatile int i = 0; i < 200001; i++); }
		int main(int n, char **words) { (n > 2 ? second : first)(atof(words[1])); return 7; }
	END
}

# profile [OPTION...] -- COMMAND...: into report.json. The command is one like spin.
profile() { run -7 hwtally run --profile -o report.json "$@"; }
noted() { holds --arg pattern "$1" 'any(.notes[]; test($pattern))' <report.json; }
hottest() { holds ".profile.lines[0] | .share > 0.7 and $1" <report.json; }

@test "inlined C++, threads, children, handlers, plugins, libc and headers each get their share" {
	need g++
	local source=$BATS_TEST_DIRNAME/profile_shapes.cpp
	g++ -O2 -g -fno-ipa-icf -pthread -o shapes "$source" -ldl
	g++ -O2 -g -shared -fPIC -DPLUGIN -o plugin.so "$source"
	hwtally run -o report.json --folded stacks -- ./shapes ./plugin.so
	holds --argjson libc "$(grep -n '// libc' "$source" | cut -d: -f1)" \
		--argjson header "$(grep -n '// header' "$source" | cut -d: -f1)" '.profile |
		def seventh(rows): [rows] | add - 1 / 7 | fabs < 0.035;
		def named($name): .functions[] | select(.function == $name);
		seventh(named("grid::Solver<3>::inlined(int)").inclusive) and
		seventh(named("grid::Solver<3>::step()").inclusive) and
		named("grid::Solver<3>::step()").share < 0.01 and
		seventh(named("in_thread()").inclusive) and seventh(named("in_child()").inclusive) and
		seventh(named("in_handler(int)").inclusive) and
		seventh(named("in_plugin") | select(.library == "plugin.so").inclusive) and
		seventh(.callers[] | select(.line == $libc and (.library | startswith("libc"))).share) and
		seventh(.callers[] | select(.line == $header and .function == "main").share) and
		([.libraries[].share] | add - 1 | fabs < 1e-6)' <report.json
	grep -q '^shapes;_start;.*;main;.*;in_handler(int) [0-9]*$' stacks
	(($(awk '{ sum += $NF } END { print sum }' stacks) == $(jq .profile.samples report.json)))
}

@test "two callers at one depth are told apart below a frame larger than a sample's copy" {
	cc -O2 -shared -fPIC -o libbig.so -x c - <<-'END'
		#include <time.h>
		void big(clock_t span)
		{
			volatile char buffer[300000];
			for (clock_t end = clock() + span; clock() < end;)
				for (int i = 0; i < 300000; i++)
					buffer[i] = 1;
		}
	END
	cat >app.c <<-'END'
		void big(long);
		int main(void) { for (int i = 0; i < 3; i++) {
		big(100000);
		big(300000);
		} return 7; }
	END
	cc -O2 -g -o app app.c "$dir/libbig.so"
	profile -- ./app
	holds '.profile | def share($line): [.callers[] | select(.line == $line).share] | add;
		(share(3) - 0.25 | fabs) < 0.06 and (share(4) - 0.75 | fabs) < 0.06 and
		.reread > 0.9 * .samples' <report.json
	contains "$(hwtally report report.json)" 'too far up the stack'
}

@test "each thing that a file lacks is named with its fix, and the fix works" {
	mkdir -p old/src
	mv spin.c old/src
	cc -O1 -g -o full old/src/spin.c
	strip -o bare full
	objcopy --only-keep-debug full split.debug
	objcopy --strip-all --add-gnu-debuglink=split.debug full split

	profile -- ./bare 0.1
	hottest '.line == null and .file == null and (.function | test("^bare\\+0x"))'
	noted '/bare is stripped.* compile it with -g, and do not strip it'
	contains "$(hwtally report --format csv report.json | grep ,note,)" 'do not strip it'

	profile -- ./split 0.1
	hottest '.line == 3 and .file == "spin.c" and .function == "first"'
	holds 'all(.notes[]; test("source|stripped") | not)' <report.json

	cc -O0 -g -o split.debug old/src/spin.c
	profile -- ./split 0.1
	hottest '.line == null'
	noted 'debug file split.debug is missing or of another build'

	touch -d '1 hour ago' full
	profile -- ./full 0.1
	noted 'spin.c has changed since it was compiled'

	mv old new
	profile -- ./full 0.1
	hottest '.line == 3'
	noted 'old/src/spin.c is not there.*--source-dir'

	sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' new/src/spin.c
	profile --source-dir new -- ./full 0.1
	hwtally report report.json >banner
	grep -E '^# +[0-9.]+% +3  __attribute__' banner
	grep -E '^# +1  #include <stdlib.h>$' banner
}

@test "a shared library is the user's code if it has lines and source, unless it is a BLAS" {
	sed '$d' spin.c >lib.c
	sed -n '$p' spin.c | sed 's/^/#include <stdlib.h>\nvoid first(double), second(double);\n/' >app.c
	cc -O1 -g -shared -fPIC -o libmine.so lib.c
	cp libmine.so libopenblas.so
	cc -O1 -g -o mine app.c "$dir/libmine.so"
	cc -O1 -g -o blas app.c "$dir/libopenblas.so"
	profile -- ./mine 0.1
	holds '[.profile.callers[] | select(.file == "app.c").share] | add < 0.3' <report.json
	profile -- ./blas 0.1
	holds '.profile.callers[0] | .file == "app.c" and .callee == "first" and .share > 0.7' <report.json
	strip -g libmine.so libopenblas.so
	profile -- ./mine 0.1
	noted 'libmine.so has no source lines; if it is yours, compile it with -g'
	profile -- ./blas 0.1
	holds 'all(.notes[]; test("-g") | not)' <report.json
}

@test "of a function's aliases, the one that programs use names it" {
	cc -O1 -g -shared -fPIC -o libalias.so -x c - -Wl,--version-script=<(echo 'V1 {}; V2 {} V1;') <<-'END'
		#include <time.h>
		void spinf64(void) { while (clock() < 100000) for (volatile int i = 0; i < 200000; i++); }
		__asm__(".symver spinf64, spin@@V2");
	END
	strip -g libalias.so
	cc -g -o app -x c - -x none "$dir/libalias.so" <<<'void spin(void); int main(void) { spin(); return 7; }'
	profile -- ./app
	holds '.profile.functions[0].function == "spin"' <report.json
}

@test "lines come from LLVM's DWARF, from split DWARF, and from a static program" {
	need clang
	clang -O1 -g -o llvm spin.c
	cc -O1 -g -gsplit-dwarf -o split spin.c
	cc -O1 -g -static -o static spin.c
	for program in llvm split static; do
		profile --folded stacks -- ./$program 0.1
		hottest '.line == 3 and .function == "first"'
		grep -q "^$program;_start;.*;main;first " stacks
	done
}

@test "saved ranks add up by CPU time, with no binary or source, and names stay text" {
	need xmllint
	local name=$'a <b>&"c;\e[2J\xff'
	mv spin.c "$name.c"
	cc -O1 -g -o "$name" "$name.c"
	run -7 as_rank 0 3 hwtally run --profile --output-dir ranks -- "./$name" 0.2
	run -7 as_rank 1 3 hwtally run --profile --output-dir ranks -- "./$name" 0.6 second
	run -7 as_rank 2 3 hwtally run --output-dir ranks -- "./$name" 0
	rm "$name" "$name.c"
	hwtally report --format json --flamegraph all.svg --folded all.txt ranks >report.json
	holds '.profile.functions | .[0].function == "second" and (.[0].inclusive - 0.75 | fabs) < 0.04
		and .[1].function == "first" and (.[0].library | startswith("a <b>&\"c;"))' <report.json
	noted 'the profile covers only 2 of the 3 tasks'
	hwtally report report.json >banner
	grep -E '^# +[0-9.]+% +4  __attribute__\(\(noinline\)\) void second' banner
	run -1 grep -P '\x1b' banner all.txt all.svg
	# The ranks share one box. Beside it may be a sample from just before an exec.
	contains "$(xmllint --xpath 'string(//*[@data-d=1 and @data-w>0.95]/@data-n)' all.svg)" 'a <b>&"c;'
	grep -q '^a <b>&"c:[^;]*;_start;.*;main;second [0-9]*$' all.txt
	contains "$(hwtally report --format csv ranks)" \
		",profile.function,share,$(jq '.profile.functions[0].share' report.json),"
	run -1 hwtally report --folded none.txt ranks/rank-2.json
	contains "$output" 'has no profile'
}

@test "where sampling is forbidden the command still runs, and the report says what to change" {
	cc -O1 -g -o spin spin.c
	run -7 forbid_perf hwtally run --profile --flamegraph none.svg -o report.json -- ./spin 0
	holds '.profile | .reason == "denied" and .callers == null and
		(.detail | test("allow perf_event_open|perf_event_paranoid"))' <report.json
	contains "$(hwtally report report.json)" 'Profile: denied'
	grep -q perf_event none.svg
}

@test "lost samples are counted" {
	cc -O1 -g -o spin spin.c
	profile -- taskset -c "$(python3 -c 'import os; print(min(os.sched_getaffinity(0)))')" \
		sh -c 'kill -STOP $PPID; ./spin 0.8; kill -CONT $PPID; exit 7'
	holds '.profile | .lost > 40 and (.samples + .lost - 0.8 * 251 | fabs) < 40' <report.json
	contains "$(hwtally report report.json)" 'more were lost'
	holds 'all(.notes[]; test("misses a fifth") | not)' <report.json
}

@test "time in processes too short for a sample is not passed over in silence" {
	profile -- bash -c 'for ((i = 0; i < 500; i++)); do /bin/true; done; exit 7'
	holds '.profile.seconds > 0.8 * ([.rows[] | select(.metric | test("^time.(user|system)")).total] |
		add) or .profile.reason or any(.notes[]; test("misses a fifth or more"))' <report.json
}

@test "a mistake in the options keeps the command from running" {
	run -2 hwtally run --source-dir . -- touch ran
	run -2 hwtally run --profile --source-dir nowhere -- touch ran
	run -2 hwtally run --folded same --flamegraph ./same -- touch ran
	run -2 hwtally run --folded same -o ./same -- touch ran
	run -1 hwtally run --flamegraph no/such.svg -- touch ran
	contains "$output" 'cannot write no/such.svg'
	[[ ! -e ran ]]
}
