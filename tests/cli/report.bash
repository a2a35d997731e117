# What the tests of run and report share, beyond helpers.bash.
# shellcheck disable=SC2016,SC2154 # helpers.bash sets dir

# Each test starts in its scratch folder.
report_setup() {
	common_setup
	cd "$dir" || return
	unset HWTALLY_REPORT_DIR
}

setup() { report_setup; }

# row METRIC: that row of the report on stdin.
row() { jq -c --arg metric "$1" '.rows[] | select(.metric == $metric)'; }

# as_rank NUMBER SIZE COMMAND...
as_rank() { PMI_RANK=$1 PMI_SIZE=$2 "${@:3}"; }

# A program that gains a group is one that the kernel does not count. It leaves r.json.
misses_privileged_program() {
	! findmnt -no OPTIONS -T . | grep -qw nosuid || skip 'the scratch folder is mounted nosuid'
	install -g 65534 -m 2755 "$(type -P awk)" gains
	hwtally run -o r.json -e pf=page-faults sh -c 'awk -v ticks=10 "$0"; ./gains -v ticks=50 "$0"' \
		'BEGIN { f = "/proc/self/stat"; while ((getline <f) > 0 && $14 + $15 < ticks) close(f) }'
	holds '([.rows[] | {(.metric): .}] | add) as $r | ($r["time.user"].total + $r["time.system"].total) as $all |
		($r["time.uncounted"].total / $all | . > 0.6 and . < 0.93) and $r["time.user"].coverage == 1 and
		($r["event.pf"].coverage + $r["time.uncounted"].total / $all - 1 | fabs) < 0.05 and
		any(.notes[]; test("set-user-ID"))' <r.json
}
