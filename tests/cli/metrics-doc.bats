#!/usr/bin/env bats
# docs/metrics.md says what the data files do.

setup() { cd "$BATS_TEST_DIRNAME/../.." || return; }

@test "docs/metrics.md is up to date" { scripts/metrics-doc --check; }

@test "a changed formula makes docs/metrics.md stale" {
	cp -r --parents docs/metrics.md schema scripts/metrics-doc "$BATS_TEST_TMPDIR"
	sed -i 's/8 \* slot_cycles/9 * slot_cycles/' "$BATS_TEST_TMPDIR/schema/metrics/zen5.ini"
	run "$BATS_TEST_TMPDIR/scripts/metrics-doc" --check
	[ "$status" = 1 ]
	[[ $output == *stale* ]]
}
