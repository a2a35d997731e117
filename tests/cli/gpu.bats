#!/usr/bin/env bats
# hwtally gpu decode: against Intel's own reader, and with files that are not what they should be.

load helpers

setup() {
	common_setup
	PATH=$BATS_TEST_DIRNAME/../tools:$PATH
	cd "$BATS_TEST_TMPDIR" || return
	oa_record.py make skl good.record
}

# percents METRIC ARGUMENT...: its values, rounded, on one line.
percents() {
	hwtally gpu decode --format json -m "$@" |
		jq -c '.series[0].values | map(if . then . * 1000 | round / 10 else . end)'
}

# spoil OFFSET BYTES: a copy of the good file with those bytes in it.
spoil() {
	cp good.record bad.record
	printf '%b' "$2" | dd of=bad.record bs=1 seek="$1" conv=notrunc status=none
}

# refused FILE WORDS
refused() {
	run -1 --separate-stderr hwtally gpu decode "$1"
	# shellcheck disable=SC2154
	contains "$stderr" "$1: $2"
	[[ -z $output ]]
}

# shortened FILE WORDS PERCENTS: it fails likewise, but gives the values before the fault.
shortened() {
	run -1 --separate-stderr hwtally gpu decode "$1" --format json -m gpu.eu_stall
	contains "$stderr" "$1: $2"
	[[ $(jq -c '.series[0].values | map(. * 1000 | round / 10)' <<<"$output") == "$3" ]]
}

@test "random recordings are within 0.01 points of i915-perf-reader" {
	need i915-perf-reader
	oa_record.py compare --seeds 1
}

@test "so are those from Meteor Lake to Panther Lake, by Debian 13's readers, with the stall reasons" {
	readers=$("$BATS_TEST_DIRNAME/../../scripts/get-igt") || missing 'intel-gpu-tools 2.0 could not be had'
	PATH=$readers:$PATH oa_record.py compare --newer --seeds 1
}

@test "a recording comes in the formats of the history" {
	[[ $(percents gpu.eu_stall good.record) == '[25,5,35,12.5,0]' ]]
	[[ $(percents gpu.eu_stall - <good.record) == '[25,5,35,12.5,0]' ]]

	run -0 hwtally gpu decode good.record
	[[ ${lines[0]} == TIME*gpu.eu_active* && ${lines[1]} == *'1.15 GHz'* ]]
	run -0 hwtally gpu decode good.record -m gpu.frequency --by gpu --format csv
	[[ ${lines[0]} == $'time,seconds,gpu.frequency<gpu0> [Hz]\r' && ${#lines[@]} == 6 ]]
	[[ ${lines[1]} == 1970-01-01T00:00:00.349525Z,0.3495* ]]
	run -0 hwtally gpu decode good.record -m gpu.busy --format csv --long
	[[ ${lines[1]} == *,good.record,gpu.busy,node,1,share,1,,$'\r' ]]
}

@test "steps and totals pool the clocks, not the percentages" {
	# The five intervals have 1, 1, 1/8, 3/8 and 0.3 parts of the clocks.
	[[ $(percents gpu.eu_active good.record --step 1s) == '[73.5,22.2]' ]]
	[[ $(percents gpu.eu_occupancy good.record --total) == '[67.6]' ]]
	hwtally gpu decode good.record --total -m gpu.eu_stall_cycles --format json |
		holds '.series[0].count / (0.390625 * 24 * 1150e6 * 4194304 / 12e6) - 1 | fabs < 1e-6'
}

@test "a loss, or a gap in which a counter may have wrapped, is missing and lowers the coverage" {
	for flaw in --lose=reports --lose=buffer --stretch=4.5; do
		oa_record.py make dg2 flawed.record "$flaw"
		[[ $(percents gpu.eu_active flawed.record) == '[60,null,10,40,0]' ]]
		hwtally gpu decode flawed.record --format json | holds '.series[0].reasons[1] == "lost"'
		hwtally gpu decode flawed.record --format json --total |
			holds '.series[0].coverage[0] | . > 0.39 and . < 0.76'
	done
}

@test "another metric set gives what it can, and a reason for the rest" {
	oa_record.py --set TestOa make skl other.record
	[[ $(percents gpu.busy other.record) == '[100,100,50,80,0]' ]]
	hwtally gpu decode other.record --format json -m gpu.eu_active |
		holds '.series[0] | .values[0] == null and (.detail | test("TestOa.*ComputeBasic"))'
	oa_record.py --set RenderBasic make skl other.record
	[[ $(percents gpu.eu_occupancy other.record) == '[null,null,null,null,null]' ]]
}

@test "Xe2 and Xe3 give the stall reasons, which overlap, and skip the reports of context switches" {
	for part in lnl ptl; do
		oa_record.py make "$part" new.record --switch
		[[ $(percents gpu.eu_stall new.record) == '[25,5,35,12.5,0]' ]]
		[[ $(percents gpu.eu_occupancy new.record) == '[70,100,20,45,0]' ]]
		[[ $(percents gpu.eu_stall_barrier new.record) == '[5,1,7,2.5,0]' ]]
		[[ $(percents gpu.eu_stall_sbid new.record) == '[20,4,28,10,0]' ]]
	done
	oa_record.py make bmg new.record --lose=buffer
	[[ $(percents gpu.eu_stall_sbid new.record) == '[20,null,28,10,0]' ]]

	oa_record.py --set ComputeBasic make bmg other.record
	hwtally gpu decode other.record --format json -m gpu.eu_stall_sbid |
		holds '.series[0].detail | test("ComputeBasic.*-m VectorEngineStalls")'
	hwtally gpu decode good.record --format json -m gpu.eu_stall_sbid |
		holds '.series[0].detail | test("of this GPU does not hold")'
	hwtally gpu decode good.record --format json | holds '.series | length == 7'
}

# The records of the good file start at 0, 16 and 360, and its reports at 392, 704 and so on.
@test "a cut file is an error with its offset" {
	for cut in '0 byte 0: the file is empty' '16 byte 16: the file is cut off before' \
		'100 byte 16: the file is cut off inside' '392 byte 392: the file ends before' \
		'708 byte 704: the file is cut off inside'; do
		head -c "${cut%% *}" good.record >cut.record
		refused cut.record "${cut#* }"
	done
}

# Those of a file of xe-perf-recorder start at 0, 16 and 360, and its reports at 408, 1040 and so on.
@test "a fault further on costs only the values after it" {
	head -c 968 good.record >cut.record
	shortened cut.record 'byte 968: the file is cut off before its last timestamp' '[25]'
	oa_record.py make bmg good.record
	head -c 2400 good.record >cut.record
	shortened cut.record 'byte 2304: the file is cut off inside' '[25,5]'
	spoil 2304 '\11'
	shortened bad.record 'byte 2304: a record of type 0x9 cannot be here' '[25,5]'
	spoil 2310 '\10\1'
	shortened bad.record 'byte 2304: a report cannot be 256 bytes long' '[25,5]'
}

@test "an absurd count costs the intervals on both sides of its report" {
	oa_record.py make bmg good.record
	for counter in 3 8 9 31; do
		spoil $((1672 + 8 + 32 + 8 * counter + 7)) '\200'
		[[ $(percents gpu.eu_stall_barrier bad.record) == '[5,null,null,2.5,0]' ]]
	done
	hwtally gpu decode bad.record --format json | holds '.series[0].reasons[1] == "lost"'
}

@test "a file of xe of an unknown version, format or part is refused" {
	oa_record.py make bmg good.record
	spoil 8 '\2'
	refused bad.record 'byte 0: the file has version 2'
	spoil 56 '\15'
	refused bad.record 'byte 16: the reports have format 13, and on Battlemage hwtally reads format 11'
	oa_record.py make bmg bad.record --pci-id 0bd5
	refused bad.record 'byte 16: hwtally cannot decode the reports of a GPU with PCI id 0x0bd5'
	oa_record.py make skl bad.record --pci-id e20b
	refused bad.record 'byte 16: the file is of i915, which does not drive Battlemage'
}

@test "a foreign or garbled file is an error too" {
	echo 'time,seconds' >text.csv
	refused text.csv 'byte 0: this is some other kind of file'
	refused . 'cannot read at byte 0: Is a directory'
	oa_record.py make skl haswell.record --pci-id 0412
	refused haswell.record 'byte 16: hwtally cannot decode the reports of a GPU with PCI id 0x0412'
	spoil 8 '\2'
	refused bad.record 'byte 0: the file has version 2'
	spoil 24 '\0\0\0\0'
	refused bad.record 'byte 16: no GPU has a timestamp of 0 Hz'
	spoil 56 '\5'
	refused bad.record 'byte 16: the reports have format 5'
	spoil 372 '\377\377'
	refused bad.record "byte 360: the GPU's topology is garbled"
	spoil 710 '\0\0'
	refused bad.record 'byte 704: a record cannot be 0 bytes long'
	spoil 710 '\20\0'
	refused bad.record 'byte 704: a report cannot be 8 bytes long'
	spoil 704 '\7'
	refused bad.record 'byte 704: a record of type 0x7 cannot be here'
	run -1 hwtally gpu decode absent.record
	[[ $output == *'cannot open absent.record: No such file'* ]]
}
