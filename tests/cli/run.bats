#!/usr/bin/env bats
# hwtally run without a daemon: the command is undisturbed, and its report is right.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

@test "stdin, stdout, stderr, descriptors and the exit status are the command's own" {
	run --separate-stderr hwtally run -- sh -c 'cat; echo oops >&2; exit 7' <<<hello
	[[ $status == 7 && $output == hello && $stderr == $'oops\n##hwtally '* ]]
	contains "$stderr" 'exit      : 7'
	[[ $(hwtally run -o report ls /proc/self/fd) == "$(ls /proc/self/fd)" ]]
	[[ $(hwtally run -o report env | grep -v ^_=) == "$(env | grep -v ^_=)" ]]
	local odd=(env --ignore-signal=HUP --ignore-signal=CHLD --block-signal=USR1)
	local show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
	[[ $("${odd[@]}" hwtally run -o report "${show[@]}") == "$("${odd[@]}" "${show[@]}")" ]]
}

@test "a reader sees the end of the output when the command closes it" {
	hwtally run -o report sh -c 'exec >&-; until [ -e seen ]; do sleep 0.05; done' |
		{ timeout 60 cat && touch in_time; touch seen; }
	[[ -e in_time ]]
}

@test "signals reach the command, and one that kills it kills run after its report" {
	background hwtally run -o r.json -- bash -c \
		'trap "exit 9" ALRM; touch ready; while [[ -e ready ]]; do sleep 0.05; done'
	local pid=$! code=0
	wait_until test -e ready
	kill -ALRM "$pid"
	wait "$pid" || code=$?
	((code == 9))
	python3 -IS -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]) != -15)' \
		hwtally run -o r.json sh -c 'kill -TERM $$'
	holds '.exit_status == 143' <r.json
}

@test "a killed run takes its command along, and leaves no earlier report to be mistaken" {
	as_rank 0 1 hwtally run --output-dir out true
	background env PMI_RANK=0 PMI_SIZE=1 hwtally run --output-dir out -- \
		sh -c 'echo $$ >pid; exec sleep 600'
	local pid=$!
	wait_until test -s pid
	kill -KILL "$pid"
	wait_until sh -c '! grep -q "^State:.[RS]" "/proc/$(cat pid)/status"'
	fails_with 1 'rank-0.json is left out: a later run was killed' hwtally report out
}

@test "a mistake stops the command before it starts, and keeps the last report" {
	echo precious >kept
	fails_with 2 'no-such-event' hwtally run -o kept -e no-such-event touch ran
	fails_with 2 "two events are named 'cs'" hwtally run -e cs,cs=faults touch ran
	fails_with 2 '--interval needs --timeline' hwtally run --interval 1s touch ran
	fails_with 2 '--interval' hwtally run --timeline kept --interval 1ms touch ran
	fails_with 2 'either' hwtally run -o kept --output-dir out touch ran
	fails_with 2 'same file' hwtally run -o kept --timeline ./kept touch ran
	fails_with 1 'cannot write absent/r' hwtally run -o absent/r touch ran
	run -127 hwtally run -o kept ./absent
	contains "$output" 'cannot run ./absent'
	touch plain
	fails_with 126 'Permission denied' hwtally run -o kept ./plain
	run -127 hwtally run -o new.json ./absent
	holds '.outcome == "failed" and .exit_status == 127' <new.json
	[[ ! -e ran && $(cat kept) == precious ]]
	run -0 hwtally run -o /dev/full true
	contains "$output" 'cannot write /dev/full: No space'
}

@test "children's events are counted, and the timeline adds up to the report" {
	need_perf
	hwtally run -o r.json -e pf=page-faults,software/config=2/ --timeline t.csv --interval 20ms \
		sh -c 'workload faults 20000; sleep 0.1; workload faults 10000'
	row event.pf <r.json | holds '.cumulative >= 30000 and .cumulative < 45000'
	holds '(.rows[] | select(.metric == "event.software_config_2")) as $r | $r.cumulative >= 30000
		and ($r.total * .wallclock / $r.cumulative - 1 | fabs) < 1e-6' <r.json
	csv_to_json <t.csv | holds --argjson count "$(row event.pf <r.json | jq .cumulative)" \
		'length >= 2 and (map((.seconds | tonumber) * (.["event.pf<job> [1/s]"] | tonumber))
		| add / $count - 1 | fabs) < 0.001'
}

@test "times and memory agree with what the command sees itself" {
	hwtally run -o r.json python3 -IS -c 'import os, time
held = b"x" * (100 << 20)
while time.process_time() < 0.3: pass
print(sum(os.times()[:4]), flush=True); os._exit(0)' >own
	holds --argjson own "$(cat own)" '[.rows[] | {(.metric): .total}] | add |
		(.["time.user"] + .["time.system"] - $own | . > -0.01 and . < 0.28) and
		.["memory.peak"] > 104857600 and .["memory.peak"] < 140e6 and .["time.wall"] >= 0.3' <r.json
}

@test "where counting is forbidden, the command runs and the report says why" {
	run --separate-stderr forbid_perf hwtally run -o r.json --timeline t.csv -e cs sh -c 'echo ran; exit 3'
	[[ $status == 3 && $output == ran ]]
	row memory.peak <r.json | holds '.total > 0'
	for metric in cpu.flops cpu.page_faults event.cs; do
		row $metric <r.json | holds '.total == null and .reason == "denied" and (.detail | test("forbids"))'
	done
	csv_to_json <t.csv | holds '.[0]["event.cs<job> [1/s]"] == ""'
	contains "$(hwtally report r.json)" 'gflop/sec : denied'
}

@test "any name of a command stays text, and never meets a shell" {
	local name=$'=a,"b" <x> [1] $(touch pwned)\n\e[2J\xff (deleted)'
	ln -s "$(type -P sleep)" "$name"
	PATH=$dir:$PATH hwtally run -o r.json -- "$name" 0
	local words
	eval "words=($(jq -r .command r.json))"
	[[ ${#words[@]} == 2 && ${words[0]} == "$name" ]]
	hwtally report r.json --format csv | csv_to_json |
		holds --arg command "$(jq -r .command r.json)" 'all(.command == $command)'
	hwtally report r.json >banner
	contains "$(cat banner)" '=a,"b" <x> [1] $(touch pwned)'
	run -1 grep -v '^#[^[:cntrl:]]*$' banner
	[[ ! -e pwned ]]
}

@test "each launcher's ranks get a file each, and the innermost launcher decides" {
	export SLURM_PROCID=0 SLURM_JOB_ID=7
	hwtally run --output-dir batch true
	holds 'has("rank") | not' < <(cat batch/run-*.json)
	export SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=2
	SLURM_PROCID=3 hwtally run --output-dir srun true
	holds '.rank == 3 and .size == 4 and .launch == "7.2"' <srun/rank-3.json
	for rank in 0 1; do
		as_rank $rank 2 hwtally run --output-dir hydra sh -c "exit $rank" || true
		OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=2 hwtally run --output-dir ompi true
	done
	hwtally report hydra --format json | holds '.tasks == 2 and .exit_status == 1 and (.incomplete | not)'
	contains "$(hwtally report ompi)" 'mpi_tasks : 2 on 1 node'
}

@test "the ranks under a launcher are found, with their children and without the launcher" {
	cat >rank.py <<-'EOF'
		import os, sys, time
		held = b"x" * (int(sys.argv[2]) << 20)
		while time.process_time() < float(sys.argv[1]): pass
		print(sum(os.times()[:4]), flush=True)
		time.sleep(1.5)
	EOF
	hwtally run -o r.json sh -c 'export PMI_SIZE=4
		PMI_RANK=0 python3 -IS rank.py 0.2 1 >own0 &
		PMI_RANK=1 sh -c "python3 -IS rank.py 0.8 60; true" >own1 &
		python3 -IS rank.py 0.5 1 >other; wait'
	row mpi.share <r.json | holds '.total == null and (.detail | length > 0)'
	holds '.tasks == 2 and .mpi and .incomplete and any(.notes[]; test("ranks 2-3 of 4"))' <r.json
	# They can use more as they exit, but not the half second that a mix-up would add.
	holds --argjson ranks "$(jq -s add own0 own1)" --argjson other "$(cat other)" \
		'def near($own): . > $own - 0.05 and . < $own + 0.45; [.rows[] | {(.metric): .}] | add |
		(.["time.user"].total + .["time.system"].total | near($ranks)) and
		(.["time.outside_ranks"].total | near($other)) and .["time.wall"].min > 1.2 and
		.["memory.peak"].max > 60e6 and .["memory.peak"].min < 30e6' <r.json
}

@test "an ordinary user gets the counts that the kernel allows, and is told what is left out" {
	share_programs
	cp "$build/tests/tools/workload" bin
	as_nobody hwtally run --format json workload faults 5000 2>r.json
	local paranoid
	paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)
	if ((paranoid <= 2)); then
		row cpu.page_faults <r.json | holds '.cumulative >= 5000'
	fi
	if ((paranoid >= 2)); then
		row cpu.context_switches <r.json | holds '.reason == "denied"'
	fi
	if ((paranoid == 2)); then
		holds '.notes[0] | test("events in the kernel are not counted")' <r.json
	fi
}

@test "counts that a privileged program takes with it are shown as missed, and no others" {
	need_root
	misses_privileged_program
	hwtally run -o r.json workload faults 20000
	holds 'all(.rows[]; .metric != "time.uncounted") and .notes == []' <r.json
}
