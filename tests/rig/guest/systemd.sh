# The rig's systemd mode: a unit from --overlay runs, as a user of its own, on a simulated machine.
# shellcheck shell=bash

unit() {
	assert_equal "$(</proc/1/comm)" systemd
	systemctl start counting.service
	assert_contains "$(</out/unit)" ',cycles,'
	assert_between "$(cut -d, -f1 /out/unit)" 1 1e12 "the count"
}

check unit
