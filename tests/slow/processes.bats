# The top processes under the default settings.
# shellcheck disable=SC2016 # the $names in single quotes are jq's
load ../cli/helpers

@test "processes that hog a CPU or memory for 20 s are named afterwards, wherever those fall" {
	start_daemon --interval 1s
	hogs=()
	# The daemon looks every 10 s, and nothing asks it to look in between.
	for hog in 'while True: pass' 'held = b"x" * (500 << 20); signal.pause()'{,} 'while True: pass'; do
		background python3 -c "import signal; signal.alarm(20)
$hog"
		hogs+=($!)
		sleep 3.2
	done
	wait "${hogs[@]}" || true
	named() {
		hwtally processes --from -2m --sort "$1" --format json |
			holds --argjson pid "$2" "any(.processes[]; .pid == \$pid and $3)"
	}
	for i in 0 3; do named cpu "${hogs[i]}" '.rows[0].seconds > 9'; done
	for i in 1 2; do named memory "${hogs[i]}" '.rows[2].total > 500 * 1048576'; done
}
