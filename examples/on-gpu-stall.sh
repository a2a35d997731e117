#!/bin/bash
# Runs a command whenever a GPU's share of stalled EUs rises above HIGH or falls back below LOW.
# The command gets three more arguments: "stalled" or "flowing", the GPU, and the share.
#
#   on-gpu-stall.sh 0.2 0.4 logger -t gpu-stall
set -euo pipefail
if (($# < 3)); then
	echo 'Usage: on-gpu-stall.sh LOW HIGH COMMAND [ARGUMENT]...' >&2
	exit 2
fi
low=$1 high=$2
shift 2
declare -A states reasons

exceeds() { LC_ALL=C awk -v a="$1" -v b="$2" 'BEGIN { exit !(a + 0 > b + 0) }'; }

hwtally watch -m gpu.eu_stall --by gpu --format csv --long |
	while IFS=, read -r _ _ _ metric gpu share _ _ reason _; do
		[[ $metric == gpu.eu_stall ]] || continue
		# A missing value is an empty cell. It is no cause to react, but is said once.
		[[ -z $reason || $reason == "${reasons[$gpu]:-}" ]] ||
			echo "gpu.eu_stall of $gpu is missing ($reason); see 'hwtally doctor'" >&2
		reasons[$gpu]=$reason
		[[ -n $share ]] || continue
		if [[ ${states[$gpu]:-} != stalled ]] && exceeds "$share" "$high"; then
			states[$gpu]=stalled
		elif [[ ${states[$gpu]:-} == stalled ]] && exceeds "$low" "$share"; then
			states[$gpu]=flowing
		else
			continue
		fi
		"$@" "${states[$gpu]}" "$gpu" "$share" </dev/null
	done
