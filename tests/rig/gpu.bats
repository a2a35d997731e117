#!/usr/bin/env bats
# hwtally on a simulated Skylake GT2, Tiger Lake and DG2. The checks are in guest/gpu.sh.

load helpers
load gpu

setup() { gpu_boot gpu.sh; }

@test "a scripted load appears in snapshot" { rig_check gpu snapshot; }

@test "a scripted load appears in watch" { rig_check gpu watch; }

@test "a scripted load appears in /metrics" { rig_check gpu prometheus; }

@test "a scripted load appears in the history, across every wrap" { rig_check gpu history; }

@test "so does the next load, up to a GPU's limits" { rig_check gpu new_load; }

@test "a wrong flex value in the daemon's table fails that comparison" { rig_check gpu wrong_flex; }

@test "curl localhost:7460/v1/value/gpu.eu_stall answers" { rig_check gpu curl_value; }

@test "gpu.busy and gpu.frequency agree with intel_gpu_top beside us" { gpu_check_each top; }

@test "oa = auto waits under full load, and opens at a quiet moment" { rig_check gpu waiting; }

@test "a unit that the recorder holds is busy, and is taken when it is free" { rig_check gpu busy; }

@test "the recorder gets the unit during a pause, and we take it back" {
	rig_check gpu pause
	gpu_check_recordings
}

@test "gpu decode finds the load in what the real recorder wrote" {
	rig_check gpu pause
	for platform in skl tgl dg2; do
		file=$(rig_out gpu)/$platform
		"${HWTALLY_BUILD:-$RIG/../../build/main}/hwtally" gpu decode "$file.record" \
			--step 100ms --by gpu --format csv --long >"$file.csv"
		awk -v loads="$(<"$file.load")" -v metrics='busy|frequency|eu_(active|stall|idle|occupancy)' \
			-f "$RIG/guest/gpu-values.awk" "$file.csv"
	done
}

@test "an open that blocks for 10 s costs no CPU sample" { rig_check gpu slow_open; }

@test "lost reports and a lost buffer lower coverage, and make no spike" { rig_check gpu losses; }

@test "an unbound GPU is a gap, and then recovers" { rig_check gpu unbind; }

@test "a batch job's peak has its /dev/shm and not its cache, under cgroup v1" {
	[ ! -e "$(rig_out gpu)/no-memory-v1" ] || skip "Debian's later kernels lack v1's memory controller"
	rig_check gpu peak_v1
}

@test "the guest ends cleanly" { rig_passed gpu; }
