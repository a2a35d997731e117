# Compares what "i915-perf-reader -c all -r" prints for each interval with a steady load.
# Set platform, and load as in guest/gpu-lib.sh.

BEGIN {
	split(load, part, " ")
	want["GpuBusy"] = part[1]
	want["EuActive"] = part[2]
	want["EuStall"] = part[3]
	want["EuThreadOccupancy"] = part[4]
	# On DG2 the reader halves the timestamp, yet divides by its full rate.
	want["AvgGpuCoreFrequency"] = part[5] * (platform == "dg2" ? 2 : 1)
}

function judge(  name) {
	# In a shorter interval the reader's integer divisions would show.
	if (got["GpuTime"] < 1e6)
		return
	judged[reason]++
	for (name in want)
		if (!(name in got) || got[name] > want[name] * 1.001 || got[name] < want[name] * 0.999) {
			print "line " NR ": " name " is " got[name] ", not " want[name]
			bad = 1
		}
}

/^ report[0-9]+ = / {
	judge()
	split("", got)
	reason = $3
}

reason && /^   [A-Za-z]/ {
	sub(/:$/, "", $1)
	sub(/^Xve/, "Eu", $1)
	got[$1] = $1 == "AvgGpuCoreFrequency" ? $2 / 1e6 : $2
}

END {
	judge()
	for (reason in judged) {
		print judged[reason] " intervals start with a report of the kind " reason
		kinds += judged[reason] >= 10
	}
	exit bad || kinds < 2
}
