#!/usr/bin/env bats
# Times, durations and limits as people write them, in verbs, routes and the configuration.
# shellcheck disable=SC2154,SC2016 # helpers.bash's variables, and jq's
load helpers

# A zone in which it is now between 12:00 and 13:00, so that no test meets midnight.
at_noon() { export TZ=NOON$(($(date -u +%-H) - 12)); }
utc() { date -u -d "@$(date -d "$1" +%s)" +%FT%T.000000Z; }
range_of() { hwtally history -m memory.used --total --format json "$@"; }

@test "verbs take times of day, named days and offsets in words" {
	at_noon
	start_daemon
	range_of --from 11:30 | holds ".from == \"$(utc 11:30)\""
	range_of --from 22:00 --to 6am |
		holds ".from == \"$(utc 'yesterday 22:00')\" and .to == \"$(utc 06:00)\""
	range_of --from 11:30 --to 15:00 | holds ".to == \"$(utc 15:00)\""
	range_of --from yesterday --db "$dir/state/history.db" |
		holds ".from == \"$(utc 'yesterday 00:00')\""
	length='[.to, .from | .[:19] + "Z" | fromdate] | .[0] - .[1]'
	range_of --from 2h ago | holds "$length == 7200"
	range_of --from '-2 days' --hosts "unix:$socket" | holds "$length == 172800"
	hwtally run -- true
	hwtally jobs --from 11:30 --to 15:00 --format json | holds '.jobs | length == 1'
	hwtally jobs --from yesterday --to 2 hours ago --format json | holds '.jobs == []'
	run -2 hwtally history --from -1M
	contains "$output" 'could be minutes or months; write 1min, or 1mo for 30 days'
}

@test "routes take the same, with a zone where the caller's matters" {
	start_daemon
	for route in history jobs totals; do
		for from in 2h+ago -2+days yesterday+UTC 11:30Z; do
			[[ $(code api "/v1/$route?from=$from") == 200 ]]
		done
		[[ $(code api "/v1/$route?from=11:30") == 400 ]]
		holds '.error | contains("needs a zone")' <"$dir/body"
		[[ $(code api "/v1/$route?from=-1M") == 400 ]]
		holds '.error | contains("minutes or months")' <"$dir/body"
	done
	api '/v1/history?step=2+minutes' | holds '.step == 120'
}

@test "a limit that may be meant as larger is refused" {
	check() { hwtallyd -c /dev/null --check --set "store.$1"; }
	for setting in keep_minutes=6m 'keep_jobs=6 m' keep_jobs=1y6m keep_raw=6M 'keep_raw=6M 2d'; do
		run -2 check "$setting"
		contains "$output" 'could be minutes or months; write 6min, or 6mo for 180 days'
	done
	for setting in keep_jobs=365 max_size=10485760; do
		run -2 check "$setting"
		contains "$output" 'needs a unit'
	done
	for setting in keep_jobs=1.095d max_size=5.000MB; do
		run -2 check "$setting"
		contains "$output" 'could mark thousands'
	done
	for setting in keep_raw=30m 'keep_raw=2 days' keep_minutes=6min 'keep_jobs=6 months' \
		keep_minutes=1h30m max_size=2147483648 max_size=1.5GiB; do
		check "$setting"
	done
}

@test "a reload with a retention of 6m deletes nothing" {
	need sqlite3
	db=$dir/state/history.db
	mkdir "$dir/state"
	gunzip <"$root/tests/fixtures/format1/wide.db.gz" >"$db"
	oldest() { sqlite3 -readonly "$db" 'SELECT min(time) FROM metric_minutes'; }
	before=$(oldest)
	start_daemon
	printf '[store]\nkeep_minutes = 6m\n' >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	wait_until grep -q 'configuration' "$dir/log"
	stop_daemon
	[[ $(oldest) == "$before" ]]
	grep -q 'keeping the old configuration.*minutes or months' "$dir/log"
}
