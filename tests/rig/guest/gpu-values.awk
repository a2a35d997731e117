# Compares hwtally's long CSV with the loads of gpu0, gpu1 and gpu2, to within one point (or percent).
# Each metric that matches "metrics" must have a value for each GPU; with gaps=1 it may also be missing
# at times. "loads" holds the three loads of gpu-lib.sh, with commas.

BEGIN {
	FS = ","
	split("24 80 448", eus, " ")
	split("1 2 2", video_engines, " ")
	for (i = split(loads, load, ","); i; i--) {
		split(load[i], part, " ")
		scope = "gpu" (i - 1)
		share("busy", part[1])
		share("eu_active", part[2])
		share("eu_stall", part[3])
		share("eu_idle", 100 - part[2] - part[3])
		share("eu_occupancy", part[4])
		share("copy_busy", part[6])
		share("video_busy", part[7] / video_engines[i])
		rate("frequency", part[5] * 1e6)
		rate("eu_stall_cycles", part[5] * 1e6 * eus[i] * part[3] / 100)
	}
}

function expect(name, value, margin) {
	if (name ~ "^(" metrics ")$") {
		want["gpu." name " " scope] = value
		slack["gpu." name " " scope] = margin
	}
}

function share(name, percent) { expect(name, percent / 100, 0.01) }
function rate(name, value) { expect(name, value, value / 100) }

function complain(text) {
	print text
	bad = 1
}

($4 " " $5) in want {
	key = $4 " " $5
	if ($6 == "") {
		# "waiting" is no gap: the next interval of that series covers its time.
		if (!gaps && $9 !~ /^waiting/)
			complain("missing: " $0)
	} else if ($6 < want[key] - slack[key] || $6 > want[key] + slack[key]) {
		complain("wrong: " $0 " should be " want[key])
	} else {
		right[key]++
		total++
	}
}

END {
	for (key in want)
		if (!right[key])
			complain("no right value of " key)
	print total + 0 " values are right"
	exit bad || !total
}
