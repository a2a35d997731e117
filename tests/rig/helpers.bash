# For bats files: boot a guest once, and turn each of its checks into a test.
#
#   load helpers
#   setup_file() { rig_boot main --machine zen3 example.sh; }
#   @test "IPC is right" { rig_check main ipc; }
#   @test "the guest ends cleanly" { rig_passed main; }
# shellcheck shell=bash

RIG=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# rig_boot BOOT [OPTION]... SCRIPT [ARGUMENT]...: run tests/rig/run, unless this file already has a
# boot of that name. So it may stand in each test instead, and "bats --filter" boots only what it needs.
rig_boot() (
	local out status=0
	out=$(rig_out "$1")
	exec 9>"$out.lock"
	flock 9
	[[ ! -e $out.status ]] || exit 0
	"$RIG/run" --out "$out" "${@:2}" >"$out.report" 2>&1 3>&- 9>&- || status=$?
	echo "$status" >"$out.status"
)

# rig_out BOOT: the folder that was /out in the guest.
rig_out() { echo "$BATS_FILE_TMPDIR/rig-$1"; }

# rig_missing REASON: skip the test; in CI, fail it.
rig_missing() {
	[[ ${CI:-} == true ]] || skip "$1"
	echo "$1"
	return 1
}

# rig_require: for a test that needs the rig before it boots, to build a program for it, say.
rig_require() {
	local reason status=0
	reason=$("$RIG/prepare" --kernel-only 2>&1) || status=$?
	((status != 77)) || rig_missing "$reason" || return
	((status == 0)) || { echo "$reason" && return 1; }
}

# rig_booted BOOT: skips or fails unless this host could boot it.
rig_booted() {
	local out
	out=$(rig_out "$1")
	[[ -e $out.status ]] || { echo "there was no rig_boot named $1" && return 1; }
	[[ $(<"$out.status") != 77 ]] || rig_missing "$(tail -n 1 "$out.report")"
}

# rig_check BOOT CHECK: passes if the guest ran that check and it passed.
rig_check() {
	local out
	rig_booted "$1" || return
	out=$(rig_out "$1")
	[[ ! -e $out/checks/$2.passed ]] || return 0
	echo "the check $2 failed or never ran; the guest reported:"
	cat "$out.report"
	return 1
}

# rig_passed BOOT: passes if the script reached its end, every check passed, and the kernel logged
# no warning. Call it for every boot: it also catches a check that no test asks for.
rig_passed() {
	local out
	rig_booted "$1" || return
	out=$(rig_out "$1")
	[[ $(<"$out.status") == 0 ]] || { cat "$out.report" && return 1; }
}

# rig_compare_saved BOOT MACHINE SAVED METRICS: what guest/cpu.sh saved is within 2 % of the
# machine's expected values at every level, even where events take turns.
rig_compare_saved() {
	echo "comparing $3"
	jq -rsf "$RIG/cpu-values.jq" "$(rig_out "$1")/$3.json" |
		awk -v metrics="^($4)\$" -v scopes=. -v percent=2 \
			-f "$RIG/guest/expected.awk" "$RIG/machines/$2/expected.tsv" -
}
