# Checks and assertions, there for every guest script. It runs as root in /tmp with "set -euo pipefail".
#
# $HWTALLY_SRC (the checkout) and $HWTALLY_BUILD (first in PATH) are read-only, at their host paths.
# What is written to /out reaches the host; keep databases and sockets elsewhere. Starting a program
# costs 0.03 s (busybox's, in /rig/bin) to 0.5 s (jq, perf), so prefer builtins, and one jq to several.
# shellcheck shell=bash

export HWTALLY_WAIT=2m # an emulated daemon needs longer than the default allows

# check NAME [COMMAND...]: run COMMAND, by default the function NAME, in a subshell that stops at
# the first failure. The script goes on either way; the host asks for the result with rig_check.
check() {
	local name=$1 status
	[ $# = 1 ] || shift
	[ ! -e "/out/checks/$name.log" ] || fail "there are two checks named $name"
	set +e
	(
		set -e
		"$@"
	) >>"/out/checks/$name.log" 2>&1
	status=$?
	set -e
	if [ $status = 0 ]; then
		: >"/out/checks/$name.passed"
		echo "passed: $name"
	else
		echo "FAILED: $name (status $status)"
	fi
}

fail() {
	echo "failed: $*" >&2
	exit 1
}

# assert_equal ACTUAL EXPECTED [WHAT]
assert_equal() {
	[ "$1" = "$2" ] || fail "${3:-the value} is '$1', not '$2'"
}

# assert_contains TEXT PART [WHAT]
assert_contains() {
	case $1 in
	*"$2"*) ;;
	*) fail "${3:-the text} lacks '$2': $1" ;;
	esac
}

# assert_between ACTUAL LOW HIGH [WHAT]: the bounds may be awk expressions. Only a number passes.
assert_between() {
	/rig/bin/awk -v actual="$1" "BEGIN {
		exit !(actual ~ /^-?[0-9.]+([eE][-+]?[0-9]+)?\$/ && actual + 0 >= ($2) && actual + 0 <= ($3)) }" ||
		fail "${4:-the value} is '$1', not between $2 and $3"
}

# assert_near ACTUAL EXPECTED PERCENT [WHAT]: EXPECTED is not negative, and may be an expression.
assert_near() {
	assert_between "$1" "($2) * (1 - $3 / 100)" "($2) * (1 + $3 / 100)" "${4:-}"
}

# assert_fails COMMAND...: "! COMMAND" would not stop the check.
assert_fails() {
	if "$@"; then
		fail "'$*' succeeded"
	fi
}

# wait_until COMMAND...: retry until it succeeds, for at most $RIG_PATIENCE seconds (60).
wait_until() {
	local now end
	read -r now _ </proc/uptime
	end=$((${now%.*} + ${RIG_PATIENCE:-60}))
	until "$@"; do
		read -r now _ </proc/uptime
		[ "${now%.*}" -lt $end ] || fail "gave up waiting for '$*'"
		/rig/bin/sleep 0.2
	done
}

# cpu_offline CPU..., cpu_online CPU...: CPU 0 cannot go offline.
cpu_offline() {
	local cpu
	for cpu; do echo 0 >"/sys/devices/system/cpu/cpu$cpu/online"; done
}

cpu_online() {
	local cpu
	for cpu; do echo 1 >"/sys/devices/system/cpu/cpu$cpu/online"; done
}

# set_rate PMU CONFIG BASE [STEP]: from now on, in the units of machines/*/rates.
set_rate() {
	echo "$*" >/sys/module/simpmu/parameters/rate
}

# expected METRIC SCOPE: a cell of this machine's expected.tsv.
expected() {
	# shellcheck disable=SC2016 # awk's variables
	/rig/bin/awk -v metric="$1" -v scope="$2" '
		NR == 1 { for (i = 2; i <= NF; i++) if ($i == scope) column = i }
		$1 == metric && column { print $column; found = 1 }
		END { exit !found }' "$HWTALLY_SRC/tests/rig/machines/$RIG_MACHINE/expected.tsv" ||
		fail "there is no expected $1 for $2"
}

# assert_expected METRICS SCOPES PERCENT: compare lines of "METRIC SCOPE VALUE-OR-REASON" on standard
# input with expected.tsv. Each cell that the two regular expressions select must be there, but "-".
#   jq -r '.values[] | "\(.metric) \(.scope) \(.value // .reason)"' | assert_expected 'power.*' 'socket.' 2
assert_expected() {
	/rig/bin/awk -v metrics="^($1)\$" -v scopes="^($2)\$" -v percent="$3" \
		-f "$HWTALLY_SRC/tests/rig/guest/expected.awk" \
		"$HWTALLY_SRC/tests/rig/machines/$RIG_MACHINE/expected.tsv" - ||
		fail "the values are not those expected of $RIG_MACHINE"
}
