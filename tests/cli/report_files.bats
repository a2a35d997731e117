#!/usr/bin/env bats
# The files that run and report write: whose they are, and what they never replace.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

# A limit on the size of files fails a write part of the way, as a full disk does.
on_full_disk() { prlimit --fsize=1000 "$@" 2>&1 | cat; }

@test "ranks never share a file, and a name can hold the rank, the host and the job" {
	mkdir a.b
	for rank in 0 1; do
		as_rank $rank 2 hwtally run -o r.json --timeline a.b/t --folded .f true
		SLURM_JOB_ID=7 as_rank $rank 2 hwtally run -o '%j-%h-%r-%%r-5%.json' true
		as_rank $rank 2 hwtally run -o /dev/stdout true >>log
	done
	ls r.{0,1}.json a.b/t.{0,1} .f.{0,1} "7-$(uname -n)-"{0,1}-%r-5%.json
	[[ ! -e r.json && $(grep -c '^##hwtally' log) == 2 ]]
	hwtally report r.*.json --format json | holds '.tasks == 2 and (.incomplete | not)'
	as_rank 0 1 hwtally run -o only.json true
	env -u SLURM_JOB_ID -u PBS_JOBID hwtally run -o '%j-%r.json' true
	env -u SLURM_JOB_ID PBS_JOBID=8.pbs PMI_RANK=0 PMI_SIZE=1 hwtally run --output-dir 'ranks-%j' true
	ls only.json none-0.json ranks-8.pbs/rank-0.json
}

@test "two runs never write one timeline" {
	background hwtally run -o r.json --timeline t.csv sh -c 'touch started; exec sleep 600'
	wait_until test -e started
	fails_with 1 'another run is writing it' hwtally run --timeline t.csv true
}

@test "no output replaces the command's program or an input, by any name" {
	mkdir bin
	printf '#!/bin/sh\ntouch ran\n' | tee data >bin/app
	chmod +x bin/app
	ln -s data soft
	ln data hard
	PATH=$dir/bin:$PATH fails_with 2 "bin/app is the command's program" hwtally run -o bin/app app
	for option in --output --timeline --flamegraph; do
		fails_with 2 'soft is an argument of the command' hwtally run $option soft bin/app data
	done
	fails_with 2 'an argument' hwtally run -o hard bin/app --input=data
	fails_with 2 'named in the command' hwtally run -o data sh -c 'bin/app <data'
	fails_with 2 'named in the command' hwtally run -o data bin/app -fdata
	fails_with 2 'named in the command' hwtally run -o data bin/app @data
	fails_with 2 'standard input' hwtally run -o data bin/app <hard
	[[ ! -e ran ]]
	cmp data bin/app

	run -0 hwtally run -o result sh -c 'echo 42 >result'
	[[ $(cat result) == 42 && $output == *'another program has written it'*'##hwtally'* ]]
}

@test "an option whose file was forgotten replaces no program" {
	cp /bin/true solver
	printf '#!/bin/sh\n' >script
	chmod +x script
	sha256sum solver script >sums
	for option in --output --timeline --flamegraph --folded; do
		fails_with 2 'solver is a program' hwtally run $option ./solver true
		fails_with 2 'script is a program' hwtally run $option ./script true
	done
	sha256sum -c sums

	# On some file systems every file is executable.
	hwtally run -o r.json true
	chmod +x r.json
	hwtally run -o r.json true
}

@test "a command that never starts replaces no file" {
	echo earlier | tee r.json t.csv f.svg >f.txt
	run -127 hwtally run -o r.json --timeline t.csv --flamegraph f.svg --folded f.txt ./absent
	[[ $(sort r.json t.csv f.svg f.txt | uniq -c | xargs) == '4 earlier' ]]
	run -127 hwtally run --timeline t.csv --flamegraph f.svg --folded f.txt ./absent
	[[ $(sort t.csv f.svg f.txt | uniq -c | xargs) == '3 earlier' ]]
}

@test "a rerun replaces its own kind of output, but no picture or timeline a saved report" {
	for _ in 1 2; do
		hwtally run -o r.json --timeline t.csv --flamegraph f.svg --folded f.txt sh -c ': r.json t.csv f.svg'
	done
	[[ $(grep -c ^time t.csv) == 1 && $(grep -c '<svg' f.svg) == 1 && $(wc -l <r.json) == 1 ]]
	jq -S . r.json >sorted
	hwtally report r.json >banner
	hwtally report r.json --format csv >table
	head -c 100 r.json >torn
	sha256sum r.json sorted banner table torn >sums
	for file in sorted banner table torn; do
		fails_with 2 "$file is a saved report" hwtally report --folded $file r.json
		fails_with 2 "$file is a saved report" hwtally run --timeline $file true
	done
	fails_with 2 'r.json is an input' hwtally report --flamegraph r.json r.json
	sha256sum -c sums
	ln -s new link
	fails_with 2 'same file' hwtally run -o link --folded ./new true
}

@test "a report that cannot be saved is printed, and the earlier one stays whole" {
	need prlimit
	echo earlier | tee plain.json >linked.json
	ln linked.json other-name
	for file in plain.json linked.json new.json /dev/full; do
		run -0 on_full_disk hwtally run -o $file --format json true
		contains "${lines[0]}" "cannot write $file"
		holds '.command == "true"' <<<"${lines[1]}"
	done
	[[ $(cat plain.json linked.json) == $'earlier\nearlier' && $(ls -A) == $'linked.json\nother-name\nplain.json' ]]
}

@test "a killed rank keeps its earlier report, which is not taken for the new one" {
	for rank in 0 1; do as_rank $rank 2 hwtally run --output-dir out true; done
	cp out/rank-1.json earlier
	as_rank 0 2 hwtally run --output-dir out true
	run -137 as_rank 1 2 hwtally run --output-dir out sh -c 'kill -KILL $PPID; exec sleep 600'
	cmp earlier out/rank-1.json
	hwtally report out --format json | holds '.tasks == 1 and .incomplete and .outcome == "unknown" and
		(.notes[0] | test("rank-1.json is left out: a later run was killed"))'
	as_rank 1 2 hwtally run --output-dir out true
	[[ $(ls -A out) == $'rank-0.json\nrank-1.json' ]]

	run -137 as_rank 1 2 hwtally run -o r.json sh -c 'kill -KILL $PPID; exec sleep 600'
	fails_with 1 'r.1.json is left out: it is empty' hwtally report r.1.json
}

@test "a replaced file keeps its links, its permissions and its owner" {
	share_programs
	mkdir real
	ln -s real/r.json link.json
	hwtally run -o link.json true
	chown 65534:65534 real/r.json
	chmod 640 real/r.json
	hwtally run -o link.json true second
	[[ -L link.json && $(stat -c '%a %u %g' real/r.json) == '640 65534 65534' ]]
	holds '.command == "true second"' <real/r.json

	as_nobody hwtally run -o real/r.json true # in a folder that is closed to it
	holds '.command == "true"' <real/r.json
	fails_with 1 'cannot write real/new.json: Permission denied' as_nobody hwtally run -o real/new.json true
	chmod 777 real
	chmod 440 real/r.json
	fails_with 1 'Permission denied' as_nobody hwtally run -o real/r.json true

	ln real/r.json hard.json
	hwtally run -o hard.json true third
	holds '.command == "true third"' <real/r.json
}

@test "streams are added to, and a wait for a FIFO's reader can be ended" {
	{ echo before && hwtally run -o /dev/stdout echo during && echo after; } >log
	[[ $(grep -v '^#' log | xargs) == 'before during after' && $(tail -n 2 log) == '###'*after ]]
	# shellcheck disable=SC2094
	hwtally run -o log echo own >log
	[[ $(head -n 2 log) == $'own\n##hwtally'* ]]
	echo before >log
	hwtally run -o /dev/fd/7 true 7>>log
	[[ $(head -n 2 log) == $'before\n##hwtally'* ]]

	mkfifo pipe.json
	run -124 timeout -k 30 0.3 hwtally run -o pipe.json true
	background as_rank 0 2 hwtally run -o pipe.json true
	holds '.rank == 0' <pipe.json
	[[ -p pipe.json ]]
}
