#!/usr/bin/env bats
# The rig itself: what a guest sees, and that a failure in it is a failure here.

bats_require_minimum_version 1.5.0
load helpers

setup() {
	rig_boot main --module 'loop max_loop=3' --qemu '-device pci-testdev,addr=02.0' \
		--env "GREETING=it's me" rig.sh 'two words'
	rig_booted main
}

@test "the guest reads the host's folders, and writes only to /out" {
	rig_check main folders
	[ "$(<"$(rig_out main)/note")" = "two words it's me" ]
}

@test "module parameters and QEMU arguments arrive" {
	rig_check main module
	rig_check main device
}

@test "a check fails on a failed command, a wrong number or no number, and fails the boot" {
	rig_check main near
	for check in stops_early far null empty; do
		[ -e "$(rig_out main)/checks/$check.log" ]
		run -1 rig_check main "$check"
	done
	run -1 rig_check main never_ran
	run -1 rig_passed main
}

@test "a table of expected values refuses a wrong, missing or invented value" {
	rig_check main tables
}

@test "a host without QEMU is told so: a skip, but a failure in CI" {
	mkdir "$BATS_TEST_TMPDIR/bin"
	for tool in cut dirname flock grep mkdir mktemp realpath rm sha256sum; do
		ln -s "$(command -v $tool)" "$BATS_TEST_TMPDIR/bin"
	done
	PATH=$BATS_TEST_TMPDIR/bin rig_boot bare rig.sh
	CI=true run -1 rig_check bare folders
	[[ $output == "rig unavailable: qemu-system-x86_64 is not installed"* ]]

	# shellcheck disable=SC2317 # rig_check calls it
	skip() { echo "skipped: $1" && exit; }
	CI='' run -0 rig_check bare folders
	[[ $output == "skipped: rig unavailable: "* ]]
}
