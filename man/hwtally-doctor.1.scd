hwtally-doctor(1)

# NAME

hwtally-doctor - find out why a metric is missing, check the counters, and look up events

# SYNOPSIS

*hwtally doctor* [*--local*]

*hwtally selftest* [*--local*] [*--cpu* _N_] [*--duration* _DURATION_] [*--flops-detail*]

*hwtally events* [_PATTERN_]

*hwtally encode* _SPEC_...

# DESCRIPTION

None of these verbs needs a daemon, and none changes a setting. Each takes *--format* table, json
or csv.

*doctor* and *selftest* use the daemon if one answers, since it may count what you may not. If none
does and none was named, or with *--local*, they open the counters themselves, with your privileges
and the default settings. The report says whose view it is. Beside a running daemon, *--local*
shares the hardware counters with it.

# DOCTOR

*doctor* lists the facts that decide what the machine can count, the metrics that work, and the
others by cause, each cause with its remedy. A metric works only if its counters were opened and
read just now. For a daemon on another host there are no facts and no remedies beyond the daemon's
own sentences. Missing metrics do not change the exit status.

CSV, and _metrics_ in JSON, have a record for each metric and cause: _metric_, _available_ (it has a
value somewhere), _scope_ (where the cause applies), _reason_, _detail_, _remedy_ and _view_ (daemon
or local). JSON also has _version_, _view_, _daemon_, _host_, _machine_ and _notes_.

# SELFTEST

*selftest* does known work on one CPU and compares it with the metrics. Run it on an idle node. It
skips the work that nothing here can measure, and takes under a minute.

[[ *Work*
:[ *Metrics*
:[ *Tolerance*
|  double FMA loop
:  cpu.instructions, cpu.flops, cpu.flops_dp
:  2 %
|  single FMA loop
:  cpu.flops, cpu.flops_sp
:  2 %
|  chain of additions
:  cpu.cycles
:  10 %
|  streaming copy
:  memory.read, memory.write, memory.bandwidth
:  20 %
|  touching new pages
:  cpu.page_faults
:  2 %
|  two threads in turn
:  cpu.context_switches
:  5 %

A multiplexed count is allowed at least 5 %. The loops are for x86-64 and aarch64; an x86 CPU without
FMA multiplies and adds. The copy needs 256 MiB to 2 GiB of memory, and may read up to twice what it
writes. A GPU gets no work, but under your own load its active and stalled shares must not add up to
more than 1, its clock must be between 1 MHz and 4 GHz, its temperature between 1 and 115 degrees,
and its memory in use within its total.

A count that disagrees is tried up to three times. Then it has *failed*, unless it is too high by no
more than other programs could have added: ten times the work's own pace for as long as they ran.
That, and a metric without a value, is *not_checked*, with the reason.

*--cpu* _N_
	Works on this CPU. The default is the idlest that counts FLOPs.

*--duration* _DURATION_
	Of each piece of work, from 100ms to 30s. The default is 1s. A daemon rounds it up to whole
	intervals.

*--flops-detail*
	Without a daemon, counts single and double precision apart.

The exit status is 1 if a check failed, and 3 if nothing could be checked. A daemon must be on the
same host and sample at least every 2 s.

CSV, and _checks_ in JSON, have _verdict_ (passed, failed or not_checked), _metric_, _scope_, _measured_, _low_ and _high_ (what the
work should count), _tolerance_, _coverage_, _others_ (other programs' CPU time over the work's),
_reason_, _detail_ and _work_.

# EVENTS

*events* lists perf's names, the kernel's aliases, and libpfm4's events for this CPU. It opens none
of them. _PATTERN_ is part of a name or a shell pattern, in any letter case. With a table's name, as
in 'skl::\*', it lists that CPU's events instead. If no name matches, _PATTERN_ is tried as
a _SPEC_. The exit status is 1 if it is none either.

# ENCODE

*encode* prints what *perf_event_open*(2) would be given for each _SPEC_, by default as JSON. There
is a record for each PMU that it covers: _event_, _pmu_, _type_, _config_, _config1_, _config2_,
_exclude_user_, _exclude_kernel_, _scale_ (base units for one count), _unit_ (of its rate), _foreign_,
_warning_, _name_ (as *run* would give it) and _group_. The exit status is 2 for a mistake, and 1 for
an event that only other nodes have.

A _SPEC_, here, after *run -e* and in the daemon's [events], follows *perf-list*(1):

*page-faults*, *L1-dcache-load-misses*, *energy-pkg*
	A name of perf's, or an alias in sysfs. On a hybrid CPU it covers each core type that has it.

*uncore_imc/cas_count_read/*, *cpu_core/cycles/*
	The same on one PMU. A PMU's name without its number covers every such box. It may leave out
	*uncore\_*, and may be a shell pattern.

*cpu/event=0x2e,umask=0x41/*
	Terms of the PMU's format, or *config*, *config1* and *config2*.

*r412e*, *4:0x412e*
	A raw code, or a type and a config. On a hybrid CPU a raw code is for the performance cores.

*LONGEST_LAT_CACHE:MISS*, *longest_lat_cache.miss*, *skl::LONGEST_LAT_CACHE:MISS*
	A name of libpfm4's. Another CPU's table encodes on any host of the same architecture, but
	such an event is _foreign_, and the daemon does not count it. Uncore events need their PMU.
	perf has tables of its own, so give a name that only perf knows by the terms that
	*perf list --details* shows.

*page-faults/name=pf/*, *mem-loads/ldlat=64/*
	Any of the names with terms. *name* names the event. *period*, *percore* and *metric-id*
	change no count.

*cycles:u*, *cpu/event=0x3c/k*
	Any of these with modifiers. *u* counts only user code, and *k* only kernel code. *p*, *P*,
	*S*, *b* and *X* change no count. Where libpfm4 takes the whole spelling, its meaning holds.

*{cycles,instructions}:u*
	A group, with modifiers for all its members. Those of one PMU are on the counters at the
	same times, so their ratios are exact. If they do not fit at once they are missing, unless
	the modifier *W* lets them be parted.

hwtally refuses these on purpose, and says why:

[[ *Spelling*
:[ *Why*
|  tracepoints (sched:sched_switch), probes, breakpoints (mem:), intel_pt
:  Tracing patches code, and shows what other users do.
|  duration_time, user_time, system_time
:  They are no events. A report has time.wall, time.user and time.system.
|  dummy, bpf-output, PMU//
:  They name nothing to count.
|  the modifiers G, H, I, and h alone
:  hwtally counts all that the node does.
|  the modifiers D and e
:  hwtally gives out the turns on the counters itself.
|  the modifier R; terms such as freq and call-graph
:  They need samples.
|  the term cpu
:  hwtally counts on every CPU; *--scope* chooses among them.

libpfm4 4.13 gives some events another code than their vendor does. If the installed library does so
for yours, hwtally counts the vendor's. *encode* and *events* show that code as _config_, and the
library's in _warning_.

# EXAMPLES

A report to send to the maintainers:

	sudo hwtally selftest --local --format json >selftest.json

Sapphire Rapids' floating-point events, from any x86 machine:

	hwtally events spr::FP_ARITH

# SEE ALSO

*hwtally*(1), *hwtallyd*(8), *hwtally.conf*(5), *perf-list*(1)
