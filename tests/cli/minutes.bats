#!/usr/bin/env bats
# A file of its own, since it waits for the clock to reach a full minute.
# shellcheck disable=SC2154
load helpers

@test "the stock sqlite3 shell reads metric_minutes while the daemon runs" {
	need sqlite3
	start_daemon --set store.flush=500ms
	query() {
		sqlite3 -readonly -json "$dir/state/history.db" \
			"SELECT * FROM metric_minutes WHERE metric = 'memory.used' AND scope = 'node'"
	}
	has_a_minute() { [[ -n $(query) ]]; }
	wait_until has_a_minute || wait_until has_a_minute
	query | holds '.[0] | .min > 1e6 and .min <= .mean and .mean <= .max and .coverage > 0'
	api /healthz -f
}
