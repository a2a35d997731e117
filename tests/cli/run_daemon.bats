#!/usr/bin/env bats
# hwtally run, report and jobs with a daemon.
# bats file_tags=asan,tsan
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

setup() {
	report_setup
	need_perf
	start_daemon
}

@test "the daemon counts for a user who may not, with a timeline, and keeps the report" {
	share_programs
	cp "$build"/tests/tools/{workload,forbid_perf} bin
	install -d -m 777 out
	run -5 as_nobody forbid_perf hwtally run -o out/r.json -e pf=page-faults --timeline out/t.csv \
		--interval 100ms sh -c 'workload faults 20000; sleep 0.3; workload faults 10000; exit 5'
	holds '.uid == 65534 and .notes == []' <out/r.json
	row event.pf <out/r.json | holds '.cumulative >= 30000 and .cumulative < 45000'
	csv_to_json <out/t.csv | holds --argjson count "$(row event.pf <out/r.json | jq .cumulative)" \
		'length >= 2 and (map((.seconds | tonumber) * (.["event.pf<job> [1/s]"] | tonumber))
		| add / $count - 1 | fabs) < 0.001'
	as_nobody hwtally report "$(jq -r .job out/r.json)" --format json | holds --slurpfile own out/r.json \
		'def peak: .rows[] | select(.metric == "memory.peak").total;
		.exit_status == 5 and peak == ($own[0] | peak)'
	hwtally run -o roots.json true
	fails_with 1 'is no file' as_nobody hwtally report "$(jq -r .job roots.json)"
	as_nobody hwtally jobs --format json | holds '.jobs | length == 1'
}

@test "counts that a privileged program takes with it are shown as missed, also in the kept report" {
	need_root
	misses_privileged_program
	hwtally report "$(jq -r .job r.json)" --format json | holds 'any(.notes[]; test("set-user-ID"))'
}

@test "the shortest command has a timeline, and a bad event stops one before it starts" {
	run -0 hwtally run -o r.json --timeline t.csv true
	[[ -z $output ]]
	holds '.notes == []' <r.json
	csv_to_json <t.csv | holds 'map(.["cpu.page_faults<job> [1/s]"] | tonumber) | add > 0'
	fails_with 2 no-such-event hwtally run -e no-such-event touch ran
	run -127 hwtally run ./absent
	[[ ! -e ran ]]
	hwtally jobs --state running --format json | holds '.jobs == []'
}

@test "a run's count is exact and whole, however short the run is" {
	hwtally run -o r.json --timeline t.csv --interval 1m true
	csv_to_json <t.csv | jq 'map((.seconds | tonumber) * (.["cpu.page_faults<job> [1/s]"] | tonumber)) | add | round' >counted
	hwtally report "$(jq -r .job r.json)" --format json >kept.json
	for report in r.json kept.json; do
		holds --argjson n "$(<counted)" '.wallclock as $wall | .rows[] | select(.metric == "cpu.page_faults") |
			$n > 0 and .cumulative == $n and .coverage == 1 and (.total * $wall / $n - 1 | fabs) < 1e-6' <$report
	done
}

@test "the daemon counts each of many ranks that start together" {
	local rank pids=()
	for rank in {0..39}; do
		as_rank "$rank" 40 hwtally run --output-dir out workload faults 100 &
		pids+=($!)
	done
	wait "${pids[@]}"
	hwtally report out --format json >r.json
	holds '.tasks == 40 and .notes == []' <r.json
	row cpu.page_faults <r.json | holds '.cumulative >= 4000 and .coverage > 0.99'
}

@test "a daemon that refuses or dies costs the counters at most, and the report says so" {
	HWTALLY_URL=127.0.0.1:$port hwtally run -o r.json workload faults 1000
	holds '.notes[0] | test("the daemon did not count this run")' <r.json
	row cpu.page_faults <r.json | holds '.cumulative >= 1000'
	run -4 hwtally run -o r.json --timeline t.csv sh -c "kill -KILL $daemon; exit 4"
	row cpu.page_faults <r.json | holds '.total == null and .reason == "lost"'
	row time.wall <r.json | holds '.total > 0'
	holds '.notes[0] | test("the timeline ends early")' <r.json
}

@test "jobs are listed, filtered and sorted, and every CSV record fits the header" {
	local name=$'a,"b"\n\e[2J'
	hwtally run -o r.json workload faults 20000
	hwtally run -o r.json -e cs true "$name"
	background hwtally run -o r.json sleep 600
	wait_until sh -c 'hwtally jobs --state running | grep "sleep 600"'
	hwtally jobs --format csv | csv_to_json | holds --arg name "\$'a,\"b\"\\n\\033[2J'" \
		'map(.command) == ["sleep 600", "true " + $name, "workload faults 20000"] and
		map(.["event.cs [1/s]"] != "") == [false, true, false] and .[0].stop == ""'
	hwtally jobs --state finished --sort -cpu.page_faults --format csv | csv_to_json |
		holds 'map(.["cpu.page_faults [1/s]"] | tonumber) | length == 2 and .[0] > .[1]'
	hwtally jobs --sort start --limit 1 --format json | holds '.jobs | map(.command[:8]) == ["workload"]'
	for filter in '--kind slurm' '--user 12345' '--to 2020-01-01'; do
		# shellcheck disable=SC2086
		hwtally jobs $filter --format json | holds '.jobs == []'
	done
	run -0 hwtally jobs --sort cpu.page_faults
	[[ ${lines[0]} == JOB*WALLCLOCK*cpu.page_faults*COMMAND && $output != *$'\e'* ]]
	run -0 --separate-stderr hwtally jobs --sort -cpu.flopz
	contains "$stderr" "metric 'cpu.flopz'; did you mean 'cpu.flops'"
	fails_with 2 sleeping hwtally jobs --state sleeping
}
