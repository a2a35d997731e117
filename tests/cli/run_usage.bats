#!/usr/bin/env bats
# A run's CPU time, peak memory, wallclock and outcome, against programs that do known work.
# Tests that rest on the task clock run alone, since that also counts the interrupts of other work.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

setup_file() {
	cc -O1 -o "$BATS_FILE_TMPDIR/known" "$BATS_TEST_DIRNAME/run_known.c"
}

setup() {
	report_setup
	cp "$BATS_FILE_TMPDIR/known" .
}

rows='def row($name): first(.rows[] | select(.metric == $name));
	def cpu: row("time.user").total + row("time.system").total;
	def estimated($name): row($name).flags // [] | index("estimated") != null;
	def within($want; $share): . / $want - 1 | fabs <= $share;'

# kept: the daemon's report of the run in r.json.
kept() { hwtally report "$(jq -r .job r.json)" --format json; }

# Each worker stops at 0.6 s of its own CPU clock.
counts_every_descendant() {
	local how
	for how in unwaited orphan survivor; do
		hwtally run -o r.json ./known $how 0.6
		holds "$rows"'(cpu | within(0.6; 0.02)) and (estimated("time.user") | not)' <r.json
	done
	for how in ignored discarded; do
		hwtally run -o r.json ./known $how 0.6
		holds "$rows"'(cpu | within(0.6; 0.02)) and estimated("time.user") and
			estimated("time.system") and row("time.user").total > 0.5' <r.json
	done
}

# bats test_tags=alone
@test "every descendant's CPU time counts without a daemon, whether or not it is waited for" {
	need_perf
	counts_every_descendant
}

# bats test_tags=alone
@test "every descendant's CPU time counts with a daemon, which keeps the same figures" {
	need_perf
	start_daemon
	counts_every_descendant
	kept | holds --slurpfile own r.json "$rows"'[., $own[0] | [.start, .stop, .wallclock,
		row("time.wall", "time.user", "time.system", "memory.peak")]] | .[0] == .[1]'
}

@test "a Python pool under forkserver has its workers' time" {
	cat >pool.py <<-'EOF'
		import multiprocessing, time
		def burn(_):
		    while time.process_time() < 0.5: sum(range(10000))
		if __name__ == '__main__':
		    with multiprocessing.get_context('forkserver').Pool(2, maxtasksperchild=1) as pool:
		        pool.map(burn, range(2), 1)
	EOF
	hwtally run -o r.json python3 pool.py
	holds "$rows"'cpu >= 1 and cpu < 2' <r.json
}

@test "where perf is forbidden, orphans count and discarded time shows as a gap" {
	forbid_perf hwtally run -o r.json ./known orphan 0.6
	holds "$rows"'(cpu | within(0.6; 0.02)) and row("time.user").coverage == 1' <r.json
	for how in ignored discarded; do
		forbid_perf hwtally run -o r.json ./known $how 1
		holds "$rows"'cpu > 0.4 and cpu < 1.02 and row("time.user").coverage < 0.995 and
			estimated("time.user")' <r.json
	done
}

@test "run neither waits for what the command leaves behind, nor counts the shell's children" {
	hwtally run -o r.json sh -c 'sleep 30 >/dev/null 2>&1 3>&- & echo $! >pid'
	kill "$(<pid)"
	mkfifo spun
	sh -c './known spin 0.3 >spun & exec hwtally run -o r.json cat spun'
	holds "$rows"'cpu < 0.1' <r.json
}

@test "peak memory is the most that the tree held at once, with shared pages counted once" {
	local case
	for case in 'private 40 160' 'inherited 100 100' 'copied 30 150' 'shared 100 100' \
		'in_turn 100 100' 'borrowed 100 100' 'faults 100 100'; do
		read -r how amount want <<<"$case"
		hwtally run -o r.json ./known "$how" "$amount"
		holds --argjson want "$want" "$rows"'row("memory.peak").total / 1048576 | within($want; 0.05)' <r.json
	done
}

@test "sharing too large to read within the budget is estimated, and marked" {
	hwtally run -o r.json ./known crowded 300
	holds "$rows"'(row("memory.peak").total / 1048576 | within(300; 0.05)) and estimated("memory.peak")' <r.json
}

@test "the estimate tells pages that a forked child copies from those that it frees and takes again" {
	hwtally run -o r.json ./known churned 500
	holds "$rows"'row("memory.peak").total / 1048576 | within(500; 0.05)' <r.json
	hwtally run -o r.json ./known half_copied 1200
	holds "$rows"'row("memory.peak").total / 1048576 | within(1800; 0.05)' <r.json
}

@test "a rank's peak has only its share of the pages that it unmapped before its end" {
	truncate -s 100M window
	cat >rank.py <<-'EOF'
		import mmap, os, time
		window = mmap.mmap(os.open('window', os.O_RDWR), 0)
		window[::4096]
		time.sleep(1.5)
		window.close()
		time.sleep(0.5)
	EOF
	hwtally run -o r.json sh -c 'for i in 0 1; do PMI_SIZE=2 PMI_RANK=$i python3 -IS rank.py & done; wait'
	holds "$rows"'.tasks == 2 and row("memory.peak").min < 90 * 1048576' <r.json
}

# bats test_tags=alone
@test "the exit of a large process is not taken for a privileged program, and hides no faults" {
	need_root
	hwtally run -o r.json ./known faults 800
	holds "$rows"'row("cpu.page_faults").coverage == 1 and .notes == []' <r.json
}

# bats test_tags=alone
@test "a program that often sleeps has no uncounted part" {
	need_root
	hwtally run -o r.json -e pf=page-faults ./known nap 5000
	holds "$rows"'row("event.pf").coverage == 1 and (estimated("time.user") | not) and .notes == []' <r.json
}

@test "the smallest command's peak is its own, not the client's" {
	need time
	hwtally run -o r.json true
	holds --argjson kib "$(command time -f %M true 2>&1)" \
		"$rows"'row("memory.peak").total / 1024 | within($kib; 0.5)' <r.json
}

@test "under a launcher the peak is the whole tree's, in the banner and in the list of jobs" {
	need_perf
	start_daemon
	hwtally run -o r.json sh -c 'export PMI_SIZE=2
		PMI_RANK=0 ./known inherited 100; PMI_RANK=1 ./known inherited 50'
	holds "$rows"'.tasks == 2 and (row("memory.peak") | (.total / 1048576 | within(100; 0.05)) and
		(.max / 1048576 | within(100; 0.05)) and (.min / 1048576 | within(50; 0.05)))' <r.json
	hwtally jobs --format json | holds --slurpfile own r.json \
		"$rows"'[.jobs[0], $own[0] | row("memory.peak").total] | .[0] == .[1]'
}

# bats test_tags=alone
@test "the faults of a privileged program count, however small its share of the time" {
	need_root
	! findmnt -no OPTIONS -T . | grep -qw nosuid || skip 'the scratch folder is mounted nosuid'
	install -g 65534 -m 2755 known gains
	hwtally run -o r.json -e pf=page-faults sh -c './known spin 1; ./gains faults 80'
	holds --argjson want $(((80 << 20) / $(getconf PAGESIZE))) "$rows"'
		(row("cpu.page_faults").cumulative | within($want; 0.05)) and
		row("event.pf").coverage < 0.995 and row("time.uncounted").total > 0' <r.json
}

@test "a report says how the command ended, and so does the daemon's" {
	need_perf
	start_daemon
	ended() { holds "$1" <r.json && kept | holds "$1"; }
	hwtally run -o r.json true
	ended '.outcome == "completed" and .signal == null'
	run -143 hwtally run -o r.json sh -c 'exit 143'
	ended '.outcome == "failed" and .signal == null'
	run -137 hwtally run -o r.json sh -c 'kill -KILL $$'
	ended '.outcome == "signalled" and .signal == "SIGKILL"'
	run -127 hwtally run ./absent
	hwtally jobs --format json | holds '.jobs[0] | .outcome == "failed" and .exit_status == 127'
}

@test "a stalled daemon holds up neither the command nor the end, and stores the true wallclock" {
	need_perf
	start_daemon
	unset HWTALLY_WAIT
	# Were run to wait for the daemon, it would never end: the test goes on with it only afterwards.
	timeout -s KILL 8 hwtally run --wait 3s -o r.json --timeline t.csv sh -c "kill -STOP $daemon; sleep 0.2"
	timeout -s KILL 8 hwtally run -o alone.json --timeline t.csv touch ran
	run -143 timeout -s KILL 8 timeout --preserve-status 0.5 hwtally run -o r2.json sleep 600
	run -0 timeout -s KILL 8 hwtally pause --wait 300ms -- echo ran
	contains "$output" $'runs without a pause'
	[[ -e ran && ${lines[1]} == ran ]]
	holds '.notes[0] | test("did not answer in time")' <alone.json
	kill -CONT "$daemon"
	is_finished() { kept | holds '.outcome == "completed"'; }
	wait_until is_finished
	kept | holds --slurpfile own r.json "$rows"'.wallclock == $own[0].wallclock and .stop == $own[0].stop and
		(row("cpu.page_faults") as $f | $f.total * .wallclock | within($f.cumulative; 1e-6))'
	hwtally jobs --format json | holds '.jobs | length == 1'
}

@test "a pause whose id cannot be printed is ended again" {
	start_daemon
	fails_with 1 'the pause is ended again' sh -c 'hwtally pause >/dev/full'
	python3 -IS -c 'import os, subprocess; r, w = os.pipe(); os.close(r)
assert subprocess.call(["hwtally", "pause"], stdout=w) == 1'
	api /v1/pauses | holds '.pauses == []'
}
