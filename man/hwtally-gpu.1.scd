hwtally-gpu(1)

# NAME

hwtally-gpu - show a recording of an Intel GPU's counters

# SYNOPSIS

*hwtally gpu decode* [_OPTION_]... _FILE_

# DESCRIPTION

*hwtally gpu decode* reads a file of *i915-perf-recorder* or *xe-perf-recorder* with the decoder
that *hwtallyd*(8) uses, and prints it as *hwtally history* would. It needs neither a daemon nor a
GPU. The _FILE_ *-* is standard input.

Each pair of neighbouring reports is one interval; from Xe2 on, only the reports of the timer count.
A recording holds no date, so the first report is at 1970-01-01T00:00:00Z. The file's name stands for the host.

What a file gives depends on the metric set that was recorded:

*ComputeBasic*
	gpu.busy, gpu.frequency, gpu.eu_active, gpu.eu_stall, gpu.eu_idle, gpu.eu_stall_cycles and
	gpu.eu_occupancy.

*RenderBasic*
	The same, but before Gen12 without gpu.eu_occupancy.

*VectorEngineStalls*
	From Xe2 on: the same, and the nine reasons for stalls, such as gpu.eu_stall_barrier. They
	overlap, so they can add up to more than gpu.eu_stall.

Any other, and on Xe3 the first two
	gpu.busy and gpu.frequency.

In a recording, gpu.busy is the OA unit's own figure, which leaves out the video and copy engines.

An interval is missing, with the reason *lost*, if the driver reported a loss in it, if it is so
long that a counter may have wrapped, or if its counts are impossible, as they are after a reset.

# OPTIONS

*-m*, *--metrics* _METRICS_
	A comma list of names and shell patterns. The default is all of the above that the file has.

*--by* node|gpu
	Whether the series are named *node*, which is the default, or *gpu0*.

*--step* _DURATION_
	Pools the intervals that end in each step. The output is limited to 200000 values for each
	metric, which at the recorder's default period is about three minutes.

*--total*
	One mean for the whole file and, for gpu.eu_stall_cycles, the count.

*--format* table|json|csv, *--long*
	As in *hwtally*(1).

# EXIT STATUS

0, 2 for wrong usage, or 1 if the file is cut off, garbled, of another kind or from a GPU that
hwtally does not know. The message names the byte offset, and the values of the intervals before
that offset are still printed.

# COMPARING WITH INTEL'S RECORDER

The daemon loads a register configuration of its own, which has not yet run on an Intel GPU. To
check it, start a load that stays the same for a minute, and as root measure it both ways:

```
hwtally snapshot -m 'gpu.eu_*' --by gpu --window 10s
hwtally pause -- timeout -s INT 10 i915-perf-recorder -m ComputeBasic -p 0.01 -o load.record
hwtally gpu decode --total load.record
```

From Xe2 on, record with *xe-perf-recorder -m VectorEngineStalls* and the same other options.

The first line uses hwtally's configuration, and the recorder uses Intel's. The shares should agree
to within the load's own variation. If the load keeps the GPU busy throughout, set *[gpu] oa =
always* or start the daemon first. With several GPUs, choose one with the recorder's *-d*.

# SEE ALSO

*hwtally*(1), *hwtallyd*(8), *hwtally.conf*(5)
