#!/usr/bin/env bats
# What /metrics promises to an engine that only sees it now and then.
# shellcheck disable=SC2154
load helpers

series() { awk -v name="$1" '$1 == name { print $2 }' "$dir/page"; }

reload_with() {
	printf '[metrics]\n%s\n' "$1" >"$dir/hwtally.conf"
	kill -HUP "$daemon"
	has_formula() { api '/v1/metrics?metrics=sum' | grep -F "${1#sum = }"; }
	wait_until has_formula "$1"
	next_interval
	api /metrics >"$dir/page"
}

@test "a counter goes on from where it was when a reload changes its formula" {
	need_perf
	printf '[metrics]\nsum = 1 * clock\n' >"$dir/hwtally.conf"
	start_daemon --event clock=cpu-clock
	sum='hwtally_custom_total{metric="sum"}' clock='hwtally_event_total{event="clock"}'
	next_interval
	api /metrics >"$dir/page"
	first=$(series "$clock")
	[[ $(series "$sum") == "$first" ]]

	# Up to the first scrape the weight was 1, and since then at most 1000.
	reload_with 'sum = 1000 * clock'
	second=$(series "$clock") high=$(series "$sum")
	((high > second && high <= first + 1000 * (second - first)))

	reload_with 'sum = 2 * clock'
	third=$(series "$clock") low=$(series "$sum")
	((low >= high + 2 * (third - second)))
	next_interval
	api /metrics >"$dir/page"
	(($(series "$sum") - low == 2 * ($(series "$clock") - third)))
}

@test "ratios come with their formulas, and an ended job with its final totals" {
	need_perf
	need promtool
	start_daemon --set jobs.track=none --set 'metrics.odd=min(1, 0.5 - cpu.migrations / cpu.page_faults)'
	hwtally run -o "$dir/report.json" -- sh -c 'exit 3' || true
	job=$(api /v1/jobs | jq -r '.jobs[0].job')
	next_interval
	api /metrics >"$dir/page"
	promtool check metrics <"$dir/page"
	grep -E "^hwtally_formula_info\{metric=\"odd\",formula=\"min\(1, 0.5 - \('.*' / '.*'\)\)\"\} 1" "$dir/page"
	run ! grep 'hwtally_formula_info{metric="memory.used"' "$dir/page"
	grep "^hwtally_job_info{jobid=\"$job\",.*} 0$" "$dir/page"
	[[ $(series "hwtally_job_exit_status{jobid=\"$job\"}") == 3 ]]
	api "/v1/jobs/$job?metrics=cpu.page_faults" |
		holds ".rows[0].cumulative == $(series "hwtally_job_cpu_page_faults_total{jobid=\"$job\"}")"
	jq -n "$(series 'hwtally_measured_seconds_total{metric="cpu.page_faults"}') /
		$(series hwtally_seconds_total)" | holds '. > 0 and . <= 1'
}
