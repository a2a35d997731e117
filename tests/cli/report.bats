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
	finds() { saved r.json "$1" && merged r.json | holds --arg want "$2" '.findings | map(split(":")[0]) | join(",") == $want'; }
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
