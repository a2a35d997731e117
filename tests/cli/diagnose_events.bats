#!/usr/bin/env bats
# hwtally events and hwtally encode, which need no daemon.
# shellcheck disable=SC2016,SC2154

load helpers
load client

need_x86() { [[ $HOSTTYPE == x86_64 ]] || skip "libpfm4 has x86 tables only on x86"; }

@test "encode gives the vendor's value for every x86 core event on which libpfm4 agrees" {
	need_x86
	local vendor specs
	vendor=$(awk -F'\t' '$9 == "agree" && $2 !~ /^arm/ { print $3, 4, $4, "null" }' \
		"$BATS_TEST_DIRNAME/../fixtures/event-encodings.tsv")
	mapfile -t specs < <(cut -d' ' -f1 <<<"$vendor")
	((${#specs[@]} >= 249))
	diff - <(hwtally encode "${specs[@]}" | jq -r '.[] | "\(.event) \(.type) \(.config) \(.warning)"') <<<"$vendor"
}

@test "encode prints JSON unless told otherwise" {
	hwtally encode r412e:u page-faults | holds '.[0] | [.event, .type, .config, .exclude_kernel] == ["r412e:u", 4, "0x412e", true]'
	hwtally --format csv encode page-faults software/config=2,config1=0/ | csv_to_json |
		holds 'map([.type, .config]) == [["1", "0x2"], ["1", "0x2"]]'
	hwtally encode --format table cs | grep -E '^cs +software +1 +0x3 '
}

@test "encode gives the vendor's code where libpfm4 has another" {
	need_x86
	run -0 --separate-stderr hwtally encode spr::TOPDOWN:BAD_SPEC_SLOTS
	holds '.[0].config == "0x4a4"' <<<"$output"
	[ -z "$stderr" ]
}

@test "encode tells a mistake from an event that only other nodes have" {
	fails_with 2 "did you mean 'page-faults'?" hwtally encode cycles page-fault
	fails_with 2 'encode needs SPEC' hwtally encode
	fails_with 2 '--format' hwtally encode --format xml cycles
	fails_with 1 "no PMU 'nonesuch'" hwtally encode nonesuch/event=1/
	need_x86
	fails_with 1 'no PMU for the uncore event' hwtally encode knl_unc_edc_eclk0::UNC_E_RPQ_INSERTS
}

@test "every event that is listed with a config encodes to that config" {
	local listed specs
	listed=$(hwtally events --format json | jq -r '.[] | select(.config) | "\(.event) \(.config)"')
	mapfile -t specs < <(cut -d' ' -f1 <<<"$listed")
	[[ $listed == *$'\npage-faults 0x2\n'* && $listed == *$'\nL1-DCACHE-LOAD-MISSES '* ]]
	run -1 grep -vxFf <(hwtally encode "${specs[@]}" | jq -r '.[] | "\(.event) \(.config)"') <<<"$listed"
}

@test "events takes part of a name or a shell pattern, in any letter case" {
	hwtally events MAJOR-F --format csv | csv_to_json | holds 'map(.event) == ["major-faults"]'
	hwtally events 'm*or-faults' --format json | holds 'map(.event) == ["minor-faults", "major-faults"]'
	hwtally events cpu-migr | grep -E '^cpu-migrations +perf +0x4 +Moves'
	run -1 hwtally events nonesuch
	contains "$output" "no event matches 'nonesuch'"
}

@test "events lists another CPU's table" {
	need_x86
	hwtally events 'skl::*' --format json | holds 'length > 300 and all(.event | startswith("skl::")) and
		any(.event == "skl::LONGEST_LAT_CACHE:MISS" and .config == "0x412e")'
	hwtally events 'SK?::longest_lat_cache:miss' --format json |
		holds 'map(.event[:3]) | unique == ["skl", "skx"]'
}
