#!/usr/bin/env bats
# The client against the real daemon. "void" is a metric that never has a value.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load client

setup() {
	common_setup
	cd "$dir" || return
	db=$dir/state/history.db
	start_daemon --set store.flush=100ms --set 'metrics.void=cpu.busy / (cpu.busy - cpu.busy)'
}

# No node has every metric.
unsupported_metric() {
	api /v1/metrics | jq -er 'first(.metrics[] | select(.reason == "unsupported") | .metric)'
}

has_history() {
	hwtally history -m cpu.page_faults --format json | holds '.times | length >= 4'
}

# Sets range to options that pick the same stored intervals each time.
pick_range() {
	wait_until has_history
	mapfile -t range < <(hwtally history -m cpu.page_faults --format json |
		jq -r '"--from", .times[0], "--to", .times[-1]')
}

@test "snapshot shows values in units for people, and folds what cannot be measured" {
	run -0 hwtally snapshot
	grep -E '^cpu +busy +[0-9.]+ %' <<<"$output"
	grep -E '^memory +used +[0-9.]+ [MGT]iB' <<<"$output"
	absent=$(unsupported_metric)
	grep -E '^[a-z_.]+ (is|and [0-9]+ more are) unsupported: ' <<<"$output"
	(($(wc -l <<<"$output") <= 26))

	hwtally snapshot -m cpu.busy -m "$absent" | grep -E "^$absent +unsupported +[A-Za-z]"
	hwtally snapshot -m cpu.busy --by cpu | grep -w cpu0
}

@test "snapshot gives JSON and both layouts of CSV" {
	hwtally --format json snapshot -m 'memory.used,void' |
		holds '.values | .[0].value > 1e6 and .[1].value == null and .[1].reason == "undefined"'
	hwtally snapshot -m memory.used,void --format csv | csv_to_json |
		holds 'length == 1 and (.[0] | (.["memory.used<node> [B]"] | tonumber) > 1e6 and
			(to_entries | map(.key)[:2] == ["time", "seconds"] and .[3].value == ""))'
	hwtally snapshot -m cpu.page_faults --by cpu --long | csv_to_json |
		holds "length == $(getconf _NPROCESSORS_ONLN) and .[0].scope == \"cpu0\" and .[0].unit == \"1/s\""
}

@test "get prints a bare number, or exits with 3 and the reason" {
	run -0 hwtally get memory.used
	[[ $output =~ ^[0-9.e+]+$ ]]
	hwtally get cpu.busy --scope cpu0 --window 300ms | holds '. >= 0 and . <= 1'
	fails_with 3 'void has no value (undefined): ' hwtally get void
	fails_with 2 'get prints one value' hwtally get 'cpu.*'
	run -3 --separate-stderr hwtally get void --format json
	holds '.values[0].reason == "undefined"' <<<"$output"
}

@test "the daemon's verdict on a query is a mistake with status 2" {
	for verb in snapshot watch history metrics; do
		fails_with 2 "did you mean 'cpu.busy'?" hwtally "$verb" -m cpu.bussy
	done
	fails_with 2 rack hwtally snapshot --by rack
	fails_with 2 cpu60000 hwtally snapshot --scope cpu60000
	fails_with 2 window hwtally get cpu.busy --window 2h
}

@test "watch gives as many whole intervals as asked, in each format" {
	hwtally watch -m cpu.page_faults --count 3 --format json >out.json
	[[ $(wc -l <out.json) == 3 ]]
	holds '[inputs | fromjson] | all(.seconds > 0 and .values[0].value >= 0) and
		.[0].seq < .[1].seq' -nR <out.json
	hwtally watch --by cpu --count 3 --format csv | csv_to_json |
		holds 'length == 3 and all(.["cpu.page_faults<cpu0> [1/s]"] | tonumber >= 0)'
	hwtally watch -m memory.used,void --count 2 --long | csv_to_json |
		holds 'map(.reason) == ["", "undefined", "", "undefined"]'
	run -0 --separate-stderr hwtally watch --count 2
	[[ ${#lines[@]} == 3 && ${lines[0]} == TIME*' cpu.busy '* ]]
	[[ "${lines[0]} " != *" $(unsupported_metric) "* ]]
	[[ $stderr == *'left out '*' that this node cannot measure'* ]]
}

@test "a signal ends watch with whole records, which came as they were made" {
	for signal in INT TERM; do
		background hwtally watch -m cpu.page_faults --by cpu --format csv >out.csv
		wait_until has_lines 3 out.csv
		kill -"$signal" $!
		wait $!
		csv_to_json <out.csv | holds 'length >= 2'
	done
}

@test "watch says so when it was too slow for a fast stream" {
	need_perf
	background hwtally watch -m cpu.context_switches --interval 1ms --format json >out.json 2>errors
	wait_until has_lines 1 out.json
	kill -STOP $!
	for _ in 1 2 3 4 5; do next_interval; done
	kill -CONT $!
	wait_until grep 'fell behind and skipped' errors
	kill -INT $!
	wait $!
	holds 'any(.skipped > 0 and .seconds > 0.05)' -s <out.json
}

@test "watch ends quietly when its reader does" {
	run -0 bash -c 'env --default-signal=PIPE hwtally watch -m memory.used | head -n 1'
	[[ ${#lines[@]} == 1 ]]
}

@test "output that cannot be written is a failure" {
	for verb in snapshot 'get memory.used' 'watch -m memory.used' 'history --long' metrics status -h; do
		fails_with 1 'cannot write the output: No space left' bash -c "hwtally $verb >/dev/full"
	done
}

@test "history has the same numbers in JSON and CSV, from the daemon and from the file" {
	pick_range
	query=(history -m cpu.page_faults --by cpu "${range[@]}")
	hwtally "${query[@]}" --format json >live.json
	hwtally "${query[@]}" --format json --db "$db" | cmp - live.json
	hwtally "${query[@]}" --format csv | csv_to_json | holds --slurpfile live live.json \
		'length >= 3 and map(.["cpu.page_faults<cpu0> [1/s]"] | tonumber) == $live[0].series[0].values'
	[[ $(hwtally "${query[@]}" | grep -cw cpu0) == $(jq '.times | length' live.json) ]]
}

@test "live and stored CSV have the same header" {
	pick_range
	for layout in --format=csv --long; do
		hwtally snapshot -m 'cpu.*' --by cpu "$layout" >live.csv
		hwtally history -m 'cpu.*' --by cpu "$layout" >stored.csv
		[[ $(head -n 1 live.csv) == "$(head -n 1 stored.csv)" ]]
	done
}

@test "history --total gives a count for a rate, and only a mean for a level" {
	pick_range
	query=(history -m 'cpu.context_switches,memory.used' "${range[@]}")
	sum=$(hwtally "${query[@]}" --format json | jq '.series[0] | [.values, .seconds] | transpose |
		map(.[0] * .[1]) | add')
	hwtally "${query[@]}" --total --format csv | csv_to_json |
		holds "(.[0].count | tonumber / $sum - 1 | fabs) < 1e-6 and .[1].count == \"\" and
			(.[1].mean | tonumber) > 1e6"
	hwtally "${query[@]}" --total | grep -E '^cpu\.context_switches +node +[0-9.]+ .*/s'
}

@test "history says when there is nothing, or no such database" {
	run -0 hwtally history -m cpu.busy --from 2001-01-01 --to 2001-01-02
	[[ $output == *'nothing is stored from 2001-01-01 00:00:00'* ]]
	fails_with 1 absent.db hwtally history --db absent.db
	[[ ! -e absent.db ]]
}

@test "metrics lists the catalog in each format" {
	hwtally metrics | grep -E '^cpu\.busy +share +cpu +Share of'
	hwtally metrics -v -m void | grep -E '^formula +.*/'
	hwtally metrics --format json >catalog.json
	hwtally metrics --format csv | csv_to_json | holds --slurpfile all catalog.json \
		'map([.metric, .available]) == ($all[0].metrics | map([.metric, (.available | tostring)]))'
}

@test "status describes the daemon in each format" {
	run -0 hwtally status
	[[ $output == *'every 100 ms'* && $output == *"$db"* && $output != *nan* ]]
	pid=$(hwtally status --format json | jq .pid)
	[[ $(<"/proc/$pid/comm") == hwtallyd ]]
	hwtally status --format csv | csv_to_json |
		holds "length == 1 and .[0].pid == \"$pid\" and .[0].interval == \"0.1\""
}

@test "a German locale changes no byte" {
	localedef -i de_DE -f ISO-8859-1 "$PWD/de_DE" || missing 'it needs the locales package'
	# glibc leaks its copy of LOCPATH, which a sanitized build would report.
	german=(env LOCPATH="$PWD" LC_ALL=de_DE LANGUAGE=de ASAN_OPTIONS=detect_leaks=0)
	[[ $("${german[@]}" printf %.1f 1) == 1,0 ]]
	pick_range
	for form in --format={table,json,csv} --total; do
		query=(history "${range[@]}" --db "$db" "$form")
		cmp <(LC_ALL=C hwtally "${query[@]}" 2>&1) <("${german[@]}" hwtally "${query[@]}" 2>&1)
	done
	"${german[@]}" hwtally snapshot --window 0.3s --format csv | csv_to_json |
		holds '.[0].seconds | test("^[0-9]+\\.[0-9]+$")'
}

@test "a proxy is not used for the socket or for loopback" {
	for url in "$HWTALLY_URL" "http://127.0.0.1:$port"; do
		env -u no_proxy -u NO_PROXY {http,all}_proxy="socks5h://localhost$PWD/no-proxy.sock" \
			hwtally --url "$url" get memory.used
	done
}

@test "bash completes the daemon's own metrics" {
	[[ $(complete_line 'hwtally get vo') == void ]]
	[[ $(complete_line 'hwtally watch -m void,memory.us') == void,memory.used ]]
}

@test "snapshot waits for a new daemon's first interval, and watch says when it stops" {
	stop_daemon
	launch_daemon --interval 1s
	wait_until hwtally status
	hwtally snapshot -m memory.used --format json | holds '.seq >= 1 and .values[0].value > 0'
	background hwtally watch -m memory.used --format json >out.json 2>errors
	watch=$!
	wait_until has_lines 1 out.json
	stop_daemon
	status=0
	wait "$watch" || status=$?
	[[ $status == 1 ]]
	grep -i 'stop\|shut' errors
}
