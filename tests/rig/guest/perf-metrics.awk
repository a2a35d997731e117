# Turns the output of "perf stat -a -A -x';' --no-scale --no-merge" into "METRIC SCOPE VALUE" lines.
# It knows events only by the names that perf and the kernel give them.
BEGIN { FS = ";" }
/^CPU/ {
	cpu = substr($1, 4)
	file = "/sys/devices/system/cpu/cpu" cpu "/topology/physical_package_id"
	getline socket <file
	close(file)
	if ($5 + 0 == 0)
		next
	rate = $2 / $5 * 1e9 * ($3 == "MiB" ? 1048576 : 1)
	event = $4

	if (event ~ /msr.tsc/) tsc = rate
	else if (event ~ /aperf/) add("aperf", rate)
	else if (event ~ /mperf/) add("mperf", rate)
	else if (event ~ /ref-cycles/) add("reference", rate)
	else if (event ~ /cycles/) add("cpu.cycles", rate)
	else if (event ~ /instructions/) add("cpu.instructions", rate)
	else if (event ~ /branches/) add("branches", rate)
	else if (event ~ /branch-misses/) add("mispredicted", rate)
	else if (event ~ /cache-references|l3_lookup_state/) add("references", rate)
	else if (event ~ /cache-misses|l3_misses/) add("misses", rate)
	else if (event ~ /fp_ret_sse_avx_ops/) add("cpu.flops", rate)
	else if (event ~ /fp_arith/) add_flops()
	else if (event ~ /^flops_/) {
		add("cpu." substr(event, 1, 8), rate)
		add("cpu.flops", rate)
	} else if (event ~ /^lines_/) {
		rate *= 64
		add_bytes(event ~ /read/ ? "memory.read" : "memory.write")
	} else if (event ~ /dram_channel/) add("memory.bandwidth", 64 * rate)
	else if (event ~ /read|write/) add_bytes(event ~ /read/ ? "memory.read" : "memory.write")
	else if (event ~ /energy-pkg/) add("power.package", rate)
	else if (event ~ /energy-ram/) add("power.dram", rate)
}
END {
	for (scope in scopes) {
		for (name in names)
			print name, scope, (scope, name) in sum ? sum[scope, name] : "unsupported"
		ratio("cpu.ipc", "cpu.instructions", "cpu.cycles", 1)
		ratio("cpu.frequency", "aperf", "mperf", tsc)
		if ((scope, "reference") in sum)
			ratio("cpu.frequency", "cpu.cycles", "reference", tsc)
		ratio("cpu.vector_share", "packed", "cpu.flops", 1)
		ratio("cpu.branch_miss_ratio", "mispredicted", "branches", 1)
		ratio("cpu.llc_miss_ratio", "misses", "references", 1)
		ratio("cpu.flops_per_byte", "cpu.flops", "memory.bandwidth", 1)
		split("cpu.flops_dp cpu.flops_sp memory.read memory.write power.dram", optional, " ")
		for (i in optional)
			if (!(optional[i] in names))
				print optional[i], scope, "unsupported"
	}
}
function add(name, value) {
	names[name] = scopes["node"] = scopes["socket" socket] = scopes["cpu" cpu] = 1
	sum["node", name] += value
	sum["socket" socket, name] += value
	sum["cpu" cpu, name] += value
}
function add_bytes(name) {
	add(name, rate)
	add("memory.bandwidth", rate)
}
function add_flops(bits, lanes) {
	bits = event ~ /double/ ? 64 : 32
	lanes = match(event, /[0-9]+b_packed/) ? substr(event, RSTART, 3) / bits : 1
	add(bits == 64 ? "cpu.flops_dp" : "cpu.flops_sp", lanes * rate)
	add("cpu.flops", lanes * rate)
	add("packed", lanes > 1 ? lanes * rate : 0)
}
function ratio(metric, over, under, factor) {
	if ((scope, over) in sum && (scope, under) in sum)
		print metric, scope, factor * sum[scope, over] / sum[scope, under]
	else
		print metric, scope, "unsupported"
}
