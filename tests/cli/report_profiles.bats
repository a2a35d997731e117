#!/usr/bin/env bats
# hwtally report adds up the ranks' profiles and MKL calls without holding them all.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

# ranks FOLDER SIZE FRAMES: a launch. Rank N has N + 1 samples in function fN, and the fixture's MKL calls.
ranks() {
	mkdir "$1"
	jq -c --argjson size "$2" --argjson frames "$3" 'range($size) as $rank |
		. + {rank: $rank, size: $size, launch: "of\($size)", mpi: true, profile: {
			samples: ($rank + 1), lost: 0, reread: 0, stacks: {names: [range($frames) | "f\(.)"],
			frames: [range($frames) | [1, 0, ., null, null]], nodes: [[0, $rank, $rank + 1]]}}}' \
		"$fixture" | split -l 1 -d -a 3 --additional-suffix .json - "$1/rank-"
}

setup() {
	report_setup
	fixture=$BATS_TEST_DIRNAME/../fixtures/mkl-report-0.1.json
}

# has_ranks SIZE: the report on stdin has the samples and calls of each rank, once.
has_ranks() {
	holds --argjson n "$1" --argjson calls "$(jq .mkl.calls "$fixture")" '.tasks == $n and
		$calls > 0 and .mkl.calls == $n * $calls and .profile.samples == $n * ($n + 1) / 2 and
		.profile.seconds == .profile.samples and .profile.functions[0].function == "f\($n - 1)"'
}

@test "memory does not grow with the ranks' profiles" {
	for size in 10 110; do
		ranks "out$size" "$size" 1000
		hwtally run -o "usage$size.json" hwtally report --format json "out$size" | has_ranks "$size"
	done
	# One such profile takes over 300 kB, and the rest of a report under 20 kB.
	jq -s 'map(.rows[] | select(.metric == "memory.peak") | .total)' usage{10,110}.json |
		holds '.[0] > 0 and (.[1] - .[0]) / 100 < 60e3'
}

@test "a report that is left out adds no samples or calls, and a pipe is read only once" {
	ranks out 3 3
	hwtally report --format json out >all.json
	has_ranks 3 <all.json
	hwtally report --format json all.json out | has_ranks 3
	hwtally report --format json out out | cmp - all.json
	hwtally report --format json <(cat out/rank-000.json) out | cmp - all.json
	hwtally report --format json out <(cat out/rank-000.json) | cmp - all.json
}

@test "a file that changes between two readings is named, and never mixed with its earlier self" {
	ranks out 2 2
	mkfifo last
	# The FIFO opens once the folder has been read. Its repeat of a rank causes the second reading.
	timeout 60 sh -c 'exec >last; cp out/rank-000.json new; mv new out/rank-001.json
		cat out/rank-000.json' 3>&- &
	fails_with 1 'out/rank-001.json: it changed while' hwtally report out last
}
