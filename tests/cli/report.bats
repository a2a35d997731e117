#!/usr/bin/env bats
# hwtally report on saved files, whose merged figures are worked out by hand.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

setup() {
	report_setup
	mkdir out
}

# saved FILE 'JQ CHANGES': a sound report of ten seconds on one CPU, changed. set(METRIC; N) sets a row.
saved() {
	jq -n 'def set($m; $v): (.rows[] | select(.metric == $m)) |= (. + {total: $v, avg: $v, min: $v,
			max: $v, coverage: 1} | if has("cumulative") then .cumulative = $v * 10 else . end);
		{job: "run-1", kind: "run", attribution: "task", command: "./xnet", hosts: ["n1"], tasks: 1,
		 start: "2026-01-01T10:00:00Z", stop: "2026-01-01T10:00:10Z", wallclock: 10, exit_status: 0,
		 cpus: "0", n_cpus: 1, rows: [
			{metric: "time.wall", unit: "s"}, {metric: "time.user", unit: "s"},
			{metric: "time.system", unit: "s"}, {metric: "memory.peak", unit: "B"},
			{metric: "cpu.flops", unit: "FLOP/s", cumulative: 0},
			{metric: "cpu.cycles", unit: "1/s", cumulative: 0},
			{metric: "cpu.ipc", unit: "ratio"}, {metric: "cpu.vector_share", unit: "share"},
			{metric: "mpi.share", unit: "share"},
			{metric: "energy.package", unit: "J", flags: ["shared"]},
			{metric: "gpu.busy", unit: "share", total: null, reason: "unsupported", detail: "no GPU here"}]}
		| set("time.wall"; 10) | set("time.user"; 10) | set("time.system"; 0) | set("memory.peak"; 1e9)
		| set("cpu.flops"; 2e9) | set("cpu.cycles"; 1e9) | set("cpu.ipc"; 2) | set("mpi.share"; 0.1)
		| set("cpu.vector_share"; 0.9) | set("energy.package"; 500) | '"$2" >"$1"
}

three_ranks() {
	saved out/rank-0.json '. + {rank: 0, size: 3, mpi: true}'
	saved out/rank-1.json '. + {rank: 1, size: 3, mpi: true, cpus: "1"} | set("cpu.flops"; 4e9)
		| set("cpu.cycles"; 2e9) | set("cpu.ipc"; 0.5)'
	saved out/rank-2.json '. + {rank: 2, size: 3, mpi: true, hosts: ["n2"], wallclock: 12,
		stop: "2026-01-01T10:00:12Z"} | set("energy.package"; 300) | set("time.user"; 5)
		| set("mpi.share"; 0.2)'
}

merged() { hwtally report --format json "$@"; }

# finds 'JQ CHANGES' FINDINGS
finds() { saved r.json "$1" && merged r.json | holds --arg want "$2" '.findings | map(split(":")[0]) | join(",") == $want'; }

@test "ranks add up, ratios are ratios of sums, and a host's energy counts once" {
	three_ranks
	merged out >r.json
	holds '.tasks == 3 and .hosts == ["n1", "n2"] and .wallclock == 12 and .n_cpus == 3 and
		.stop == "2026-01-01T10:00:12.000000Z" and (.incomplete | not)' <r.json
	row cpu.flops <r.json | holds '.total == 8e9 and .min == 2e9 and .max == 4e9 and .cumulative == 8e10'
	row cpu.ipc <r.json | holds '.total == 1.25 and .avg == 1.5 and .min == 0.5'
	row mpi.share <r.json | holds '.total == 0.12'
	row energy.package <r.json | holds '.total == 800 and .avg == 400 and .flags == ["shared"]'
	[[ $(merged r.json) == "$(cat r.json)" ]]
	run -0 hwtally report out
	for part in 'mpi_tasks : 3 on 2 nodes' '%comm     : 12' 'mem [GB]  : 3' 'gflop/sec : 8' \
		'8.00 GFLOP/s' '800 J*' 'no GPU here'; do
		contains "$output" "$part"
	done
	hwtally report out --format csv | csv_to_json |
		holds 'length == 11 and .[4].total == "8000000000" and .[10].total == "" and .[10].reason == "unsupported"'
}

@test "runs one after the other each bring their energy, and a task without a value lowers the coverage" {
	saved a.json .
	saved b.json '. + {start: "2026-01-01T11:00:00Z", stop: "2026-01-01T11:00:10Z"}
		| .rows[4] += {total: null, reason: "denied"}'
	merged b.json a.json a.json >r.json
	row energy.package <r.json | holds '.total == 1000'
	row cpu.flops <r.json | holds '.total == 2e9 and .coverage == 0.5'
}

@test "a damaged or missing rank file is named, and the rest are merged as incomplete" {
	three_ranks
	cp out/rank-1.json whole
	for damage in 'head -c 300 whole' true 'head -c 99 /dev/zero' 'echo []' 'jq .rows[1].total=null whole' \
		'jq del(.rows) whole' 'head -c 2000000 /dev/urandom'; do
		(set -f && $damage) >out/rank-1.json
		run -0 --separate-stderr merged out
		contains "$stderr" 'out/rank-1.json is left out'
		holds '.tasks == 2 and .incomplete and (.notes[0] | test("rank-1.json"))' <<<"$output"
	done
	rm out/rank-1.json
	mkfifo out/pipe.json
	run -0 hwtally report out
	contains "$output" '(incomplete)'
	contains "$output" 'rank 1 of 3 is missing'
	rm out/pipe.json
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' whole; } >out/RANK-1.JSON
	merged out | holds '.tasks == 3 and (.incomplete | not)'
	mkdir empty
	fails_with 1 'holds no file' hwtally report empty
	fails_with 1 'absent.json is left out: it cannot be read' hwtally report absent.json
}

@test "files of an earlier launch are left out" {
	three_ranks
	saved out/rank-0.json '. + {rank: 0, size: 1, start: "2026-01-01T10:00:05Z"}'
	merged out | holds '.tasks == 1 and (.incomplete | not) and (.notes | length == 2 and all(test("earlier launch")))'
	saved out/rank-0.json '. + {rank: 0, size: 3, start: "2026-01-01T11:00:00Z", stop: "2026-01-01T11:00:10Z"}'
	merged out | holds '.tasks == 1 and .incomplete'
}

@test "without a daemon, a job is found in report_dir, and an older job of that id is not mixed in" {
	saved out/4711.n1.json '. + {job: "4711", kind: "slurm"}'
	saved out/4711.n2.json '. + {job: "4711", kind: "slurm", hosts: ["n2"]}'
	saved out/4711.n3.json '. + {job: "4711", kind: "slurm", hosts: ["n3"],
		start: "2025-01-01T10:00:00Z", stop: "2025-01-01T10:00:10Z"}'
	saved out/4711.pbs.n1.json '. + {job: "4711.pbs", kind: "pbs"}'
	HWTALLY_REPORT_DIR=out merged 4711 | holds '.job == "4711" and .hosts == ["n1", "n2"] and (.notes | length == 1)'
	HWTALLY_REPORT_DIR=out fails_with 1 'no such job is saved in out; no daemon answers' hwtally report 471
	share_programs
	mkdir -p config/hwtally/conf.d
	printf '[jobs]\nreport_dir = %s\n' "$dir/out" >config/hwtally/conf.d/site.conf
	as_nobody env XDG_CONFIG_HOME="$dir/config" hwtally report 4711 --format json | holds '.tasks == 2'
	ln -s out none
	printf '[jobs]\nreport_dir = none\n' >config/hwtally/conf.d/zero.conf
	run -1 as_nobody env XDG_CONFIG_HOME="$dir/config" hwtally report 4711
}

@test "hosts that served one job at different times are all merged" {
	saved out/7.n1.json '. + {job: "7", kind: "slurm", stop: "2026-01-01T13:00:00Z"}'
	saved out/7.n2.json '. + {job: "7", kind: "slurm", hosts: ["n2"]}'
	saved out/7.n3.json '. + {job: "7", kind: "slurm", hosts: ["n3"],
		start: "2026-01-01T12:00:00Z", stop: "2026-01-01T12:00:10Z"}'
	HWTALLY_REPORT_DIR=out merged 7 | holds '.hosts == ["n1", "n2", "n3"]'
}

@test "a merged report lists all GPUs of one host, and none of several" {
	saved a.json '. + {gpus: ["0000:3b:00.0"], gpus_shared: false}'
	saved b.json '. + {job: "run-2", gpus: ["0000:5e:00.0", "0000:3b:00.0"], gpus_shared: true}'
	saved c.json '. + {hosts: ["n2"], gpus: ["0000:3b:00.0"], gpus_shared: false}'
	merged a.json b.json | holds '.gpus == ["0000:3b:00.0", "0000:5e:00.0"] and .gpus_shared'
	merged a.json c.json | holds '.hosts == ["n1", "n2"] and (has("gpus") | not)'
}

@test "findings need their numbers, and there are at most three" {
	finds . ''
	finds '.cpus = "0-7"' 'Idle CPUs'
	finds 'set("cpu.vector_share"; 0.02)' 'Scalar code'
	finds 'set("cpu.vector_share"; 0.02) | set("cpu.flops"; 1000)' ''
	finds 'set("cpu.ipc"; 0.2)' Stalls
	finds 'set("cpu.ipc"; 0.2) | .rows[6].flags = ["implausible"]' ''
	finds 'set("time.system"; 9)' 'System time'
	finds '.rows[1].max = 15' Imbalance
	finds '.cpus = "0-7" | set("cpu.ipc"; 0.2) | set("mpi.share"; 0.4) | .rows[8].min = 0.05' \
		'Imbalance,Idle CPUs,Communication'
}

# host_part N 'JQ CHANGES': the part of job 7 on the host nN.
host_part() { saved "out/7.n$1.json" ". + {job: \"7\", kind: \"slurm\", outcome: \"completed\", hosts: [\"n$1\"]} | $2"; }

# What the first release saved of a merged report.
as_first_release() { jq 'del(.merging, .runs, .commands, .outcome, .signal, .rows[].weight)'; }

@test "a share is weighted by the CPUs or GPUs that it is about, also in a report merged twice" {
	local busy='def busy($m; $v): .rows |= map(select(.metric != $m)) + [{metric: $m, unit: "share"}] | set($m; $v);'
	host_part 1 "$busy"'busy("cpu.busy"; 1) | busy("gpu.busy"; 1) | . + {cpus: "0-63", n_cpus: 64,
		gpus: ["0000:01:00.0", "0000:02:00.0", "0000:03:00.0"]}'
	host_part 2 "$busy"'busy("cpu.busy"; 0) | busy("gpu.busy"; 0) | .gpus = ["0000:01:00.0"]'
	merged out >two.json
	row cpu.busy <two.json | holds '(.total - 64 / 65 | fabs) < 1e-9'
	row gpu.busy <two.json | holds '.total == 0.75'
	host_part 3 "$busy"'busy("cpu.busy"; 0) | busy("gpu.busy"; 0) | .gpus = ["0000:01:00.0", "0000:02:00.0"]'
	merged two.json out/7.n3.json >r.json
	row cpu.busy <r.json | holds '(.total - 64 / 66 | fabs) < 1e-9'
	row gpu.busy <r.json | holds '.total == 0.5'
}

@test "jobs on one host each bring what they own, and time that no shared figure covers is a gap" {
	saved a.json '. + {job: "1", kind: "slurm"} | .rows[9].flags = []'
	saved b.json '. + {job: "2", kind: "slurm"} | .rows[9].flags = []'
	merged a.json b.json | row energy.package | holds '.total == 1000 and .coverage == 1'
	saved a.json .
	saved b.json '. + {job: "run-2", start: "2026-01-01T10:00:06Z", stop: "2026-01-01T10:00:16Z"}'
	merged a.json b.json | row energy.package | holds '.total == 500 and .coverage == 0.625'
}

@test "a merged report among its parts counts once, whichever of them are left" {
	once() { merged "$@" | holds '.tasks == 3 and .runs == 1 and (.incomplete | not) and
		(.rows[1] | .total == 25 and .min == 5)'; }
	for age in cat as_first_release; do
		three_ranks
		merged out >out/all.json
		holds '.incomplete | not' <out/all.json
		$age <out/all.json >all && mv all out/all.json
		once out
		once out/all.json out/all.json
		merged out/rank-?.json >again.json
		once out/all.json again.json
		rm out/rank-1.json
		once out
		once out again.json
		rm out/*
	done
	for n in 1 2; do host_part $n .; done
	merged out | as_first_release >all && mv all out/all.json
	merged out | holds '.tasks == 2 and .rows[1].total == 20'
}

@test "ranks that were merged in pieces make a whole launch, unless the pieces overlap" {
	three_ranks
	merged out/rank-[01].json >first.json
	holds '.incomplete and .outcome == "unknown"' <first.json
	[[ $(merged first.json) == "$(cat first.json)" ]]
	merged out/rank-2.json >second.json
	merged first.json second.json |
		holds '.tasks == 3 and .runs == 1 and (.incomplete | not) and .notes == [] and .outcome == "completed"'
	merged out/rank-[12].json >second.json
	merged first.json second.json | holds '.tasks == 2 and .incomplete and any(.notes[]; test("some of its tasks"))'
}

@test "unrelated runs and launches add up, but are shown as several and never as an imbalance" {
	saved a.json .
	saved b.json '. + {job: "run-2", command: "./post", cpus: "1-7"} | set("time.user"; 1)'
	merged a.json b.json >r.json
	holds '.runs == 2 and .command == null and .commands == ["./xnet", "./post"] and .findings == []
		and .rows[1].total == 11' <r.json
	[[ $(merged r.json) == "$(cat r.json)" ]]
	as_first_release <r.json >old.json
	merged old.json | holds '.runs == 2 and .findings == []'
	run -0 hwtally report r.json
	for part in 'job       : 2 separate runs' 'command   : ./xnet' 'command   : ./post'; do
		contains "$output" "$part"
	done

	three_ranks
	mkdir later
	for n in 0 1 2; do
		jq '.start = "2026-01-01T10:00:20Z" | .stop = "2026-01-01T10:00:32Z"' out/rank-$n.json >later/rank-$n.json
	done
	merged out later | holds '.runs == 2 and .tasks == 6 and (.incomplete | not)'
	rm out/rank-1.json
	merged out later | holds '.runs == 2 and .tasks == 5 and .incomplete'
}

@test "a host of the job that has no report is named" {
	for n in 1 2; do host_part $n '.allocated_hosts = "n[1-4]" | .hosts[0] |= ascii_upcase + ".example.org"'; done
	merged out >two.json
	holds '.incomplete and .notes == ["job 7 has 4 hosts, and there is no report from n[3-4]"]' <two.json
	rm out/*
	for n in 3 4; do host_part $n '.allocated_hosts = "n[1-4]"'; done
	merged two.json out | holds '.tasks == 4 and (.incomplete | not) and .notes == []'

	# The scheduler's names are not the hosts' own.
	for n in 3 4; do host_part $n '.allocated_hosts = "cn[1-2]"'; done
	merged out | holds '.incomplete | not'
	merged out/7.n3.json | holds '.incomplete and (.notes[0] | endswith("no report from 1 of cn[1-2]"))'
	host_part 3 '.allocated_hosts = "n[1-9000]"'
	merged out/7.n3.json | holds '.notes[0] | endswith("n[1-2,4-9000]")'
	host_part 3 '.allocated_hosts = "n[1-"'
	merged out | holds '.notes[0] | test("it is unknown whether all hosts")'
}

@test "the worst outcome wins with its signal and status, and only a success looks like one" {
	host_part 1 '. + {outcome: "failed", exit_status: 200}'
	host_part 2 '. + {outcome: "signalled", signal: "SIGKILL", exit_status: 137}'
	host_part 3 .
	merged out | holds '[.outcome, .signal, .exit_status] == ["signalled", "SIGKILL", 137]'
	hwtally report out | grep -x '# outcome   : signalled (SIGKILL) *exit      : 137'
	hwtally report out --format csv >r.csv
	[[ $(head -n 1 r.csv) == *$',detail,outcome,signal,runs\r' ]]
	csv_to_json <r.csv | holds 'all([.outcome, .signal, .exit_status] == ["signalled", "SIGKILL", "137"])'
	for outcome in unknown timeout cancelled; do
		host_part 1 ".outcome = \"$outcome\""
		hwtally report out/7.n[13].json | grep -x "# outcome   : $outcome"
		hwtally report out/7.n[13].json --format csv | csv_to_json |
			holds --arg outcome $outcome 'all(.outcome == $outcome and .exit_status == "")'
	done
}

@test "estimated and partial values are marked in the head, the rows and the CSV" {
	saved r.json '.rows[0, 3].flags = ["estimated"] | .rows[4].flags = ["partial"] | set("memory.peak"; 400 * 1048576)'
	run -0 hwtally report r.json
	for part in 'wallclock : 10 s?' 'mem [GB]  : 0.419? (400 MiB)' '400 MiB?' 'gflop/sec : 2+' 'GFLOP/s+' \
		'? is in part estimated' '+ may be too low'; do
		contains "$output" "$part"
	done
	hwtally report r.json --format csv | csv_to_json | holds '.[3].flags == "estimated" and .[4].flags == "partial"'
}

@test "a first release's peak of a batch job is shown as the one with cache, with its spread" {
	for n in 1 2; do host_part $n "del(.outcome) | set(\"memory.peak\"; $n * 1e9)"; done
	saved old.json '. + {job: "7", kind: "slurm", hosts: ["n1", "n2"], tasks: 2} |
		.rows[3] += {total: 3e9, avg: 1.5e9, min: 1e9, max: 2e9}'
	for path in out old.json; do
		merged $path >r.json
		row memory.peak <r.json | holds '.total == null'
		row memory.peak_with_cache <r.json | holds '[.total, .avg, .min, .max] == [3e9, 1.5e9, 1e9, 2e9]'
		[[ $(merged r.json) == "$(cat r.json)" ]]
	done
	hwtally report old.json | grep -E '^# peak with cache +2.79 GiB +1.40 GiB +954 MiB +1.86 GiB'
	jq '.rows[3].total = null' old.json >damaged.json
	fails_with 1 'not a whole report' hwtally report damaged.json
}

@test "no finding rests on a value with a gap" {
	finds '.cpus = "0-7" | .rows[1].coverage = 0.98' ''
	finds '.cpus = "0-7" | .rows[0].flags = ["estimated"]' ''
	finds 'set("time.system"; 9) | .rows[2].flags = ["estimated"]' ''
	finds '.rows[1] += {max: 15, coverage: 0.5}' ''
	finds 'set("cpu.vector_share"; 0.02) | .rows[7].flags = ["partial"]' ''
	finds 'set("cpu.ipc"; 0.2) | .rows[6] += {coverage: 0.3, seconds: 3}' ''
	finds 'set("cpu.ipc"; 0.2) | .rows[6] += {coverage: 0.3, seconds: 10}' Stalls # multiplexed
}

@test "each ratio merges by the divisor that its parts keep, and without one by CPU time" {
	ratio() { echo ".rows += [{metric: \"$1\", unit: \"share\", total: $2, coverage: 1, weight: $3}]"; }
	saved a.json "$(ratio cpu.branch_miss_ratio 0.5 100) | $(ratio site.hits 0.9 1)"
	saved b.json ". + {job: \"run-2\"} | $(ratio cpu.branch_miss_ratio 0.1 300) | $(ratio site.hits 0.1 3)"
	saved c.json ". + {job: \"run-3\"} | $(ratio cpu.branch_miss_ratio 0.3 400) | $(ratio site.hits 0.2 null)"
	merged a.json b.json >ab.json
	row cpu.branch_miss_ratio <ab.json | holds '.total == 0.2 and .weight == 400'
	row site.hits <ab.json | holds '.total == 0.3'
	merged ab.json c.json | row cpu.branch_miss_ratio | holds '.total == 0.25'
	merged a.json b.json c.json | row site.hits | holds '.total == 0.4 and .weight == null'
}

@test "the first release's memory in use stays the node's" {
	used='.rows += [{metric: "memory.used", unit: "B", total: 1e9, coverage: 1}]'
	saved a.json "del(.outcome) | $used"
	saved b.json "del(.outcome) | .job = \"run-2\" | $used"
	merged a.json b.json | row memory.used | holds '.total == 1e9 and .flags == ["shared"]'
	saved a.json ".outcome = \"completed\" | $used"
	saved b.json ".outcome = \"completed\" | .job = \"run-2\" | $used"
	merged a.json b.json | row memory.used | holds '.total == 2e9 and .flags == null'
}

@test "each row of a banner comes once, under its name" {
	hwtally run true 2>banner
	sed -n '/\[total\]/,/^#$/p' banner | cut -c3-22 | sed -e '1d;$d' -e 's/  .*//' >names
	[[ $(head -n 5 names | paste -sd,) == 'wallclock,user,system,FLOP rate,peak memory' ]]
	[[ -z $(sort names | uniq -d) ]]
	run -1 grep -x '' names
	run -1 grep -F '(null)' banner
}
