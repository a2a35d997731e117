hwtally.conf(5)

# NAME

hwtally.conf - the configuration of hwtallyd

# DESCRIPTION

*hwtallyd*(8) reads _hwtally.conf_, then _conf.d/\*.conf_ in order of their names, then its options. A
later value replaces an earlier one. None of the files has to exist.

A line is *[*_section_*]* or _key_ *=* _value_, in UTF-8, with any system's line ends. *#* or *;*
starts a comment at the beginning of a line or after a space. Letter case matters only in paths and
in the names of metrics and PMUs and of your own events. A value may stand in single or double
quotes. _docs/limits.md_ has the limits on lines, names and formulas.

A _DURATION_ is such as *500us*, *10ms*, *1.5s*, *5min*, *1h30m*, *2 days*, *6mo* or *1y*; *hwtally*(1)
has the units. A _SIZE_ is such as *500MB* or *2GiB*. A _PATH_ may be *none*; *~* and *$*_NAME_ in it
are refused, as nothing expands them.

A limit of the store that is read as too small would delete history, so these are refused:

- the unit *M* in any duration, and *m* for *keep_minutes* and *keep_jobs* unless it follows hours.
  Write *min* for minutes, or *mo* for months of 30 days.
- a number without a unit for the *keep\_* keys, and one below 1000000000 for *max_size*.
- a number such as *1.500*, whose dot could mark thousands.

Keys marked (restart) take effect at the next start. A reload applies the others.

# SAMPLE

*interval* = _DURATION_
	From 10ms to 1m; 1s by default. A source that cannot be read so often, such as _/proc_ at
	100ms, keeps its own pace, and a live reading then has its last whole interval.

*defaults* = *yes*|*no*
	With *no*, only *[events]* are counted.

*flops_detail* = *no*|*yes*
	Also count *cpu.flops_dp*, *cpu.flops_sp* and *cpu.vector_share* where they need further
	counters. Other hardware metrics then get less of the time.

*topdown_detail* = *no*|*yes*
	Also count *topdown.memory_bound* and *topdown.core_bound* from Skylake to Ice Lake, where
	they take five further counters. Other hardware metrics then get less of the time. Later
	CPUs have the two metrics without this.

*metrics_dir* = _PATH_
	A folder of files that add or replace CPU families; _metrics.d_ in the configuration's
	folder by default. _docs/metrics.md_ has their format.

*run_on* = _CPUS_ (restart)
	Keeps the daemon's threads and its opener on these CPUs, such as *0-1*. It still counts on
	all.

# EVENTS

_NAME_ = _SPEC_ counts an event on every CPU or box that has it, as the rate *event.*_NAME_. A name
starts with a letter, and has letters, digits, *\_*, *.* or *-*.

_SPEC_ is what *perf stat -e* takes; ENCODE in *hwtally-doctor*(1) has the grammar, and what is
refused. A line with several events, such as *mem = {cycles,LLC-loads}*, gives *event.mem.cycles*
and *event.mem.LLC-loads*. Those in one pair of braces are counted at the same times.

[[ *Spelling*
:[ *Example*
|  a name of perf
:  page-faults, cycles
|  a name of libpfm4
:  LONGEST_LAT_CACHE:MISS
|  an alias from sysfs
:  uncore_imc/cas_count_read/
|  terms from sysfs
:  cpu/event=0x3c,umask=0x1/
|  a raw code
:  r01c2

*uncore_imc* stands for all of *uncore_imc_0*, *uncore_imc_1* and so on. An alias with a unit comes
in base units: joules as watts, MiB as B/s. The modifier *u* or *k*, as in *cycles:u*, counts only
user or kernel code. *hwtally events* lists what this node has.

A name that nothing knows is a mistake. An event of a PMU or CPU that this node lacks, or one that
the kernel refuses, is only missing, so one file can serve unlike nodes.

# METRICS

_NAME_ = _FORMULA_ defines a metric. A formula has numbers, metrics, events (with or
without *event.*), *+ - \* /*, *<* and *>* (which give 0 or 1), brackets, *min(*_a_, _b_*)*,
*max(*_a_, _b_*)* and *avg(*_a_*)*. A name with a minus sign stands in single quotes.

An event stands for its rate, summed over the CPUs asked for, so a quotient is a ratio of sums.
Inside *avg()* it is the mean over them. Only CPUs that have every operand take part. A weighted
sum of rates has the unit 1/s and, if it subtracts nothing, is a Prometheus counter; anything else
has the unit ratio.

```
[events]
misses = LONGEST_LAT_CACHE:MISS

[metrics]
mpki = 1000 * misses / cpu.instructions
```

# STORE

*path* = _PATH_ (restart)
	The database. *none* keeps no history, for a node without a disk.

*flush* = _DURATION_
	How often it is written, from 10ms to 30s; 5s by default. A crash loses at most this much.
	A history query to the daemon flushes first.

*keep_raw* = _DURATION_
	For how long each interval is kept; 24h by default.

*keep_minutes* = _DURATION_
	For how long minute totals are kept; 90d by default.

*keep_jobs* = _DURATION_
	For how long the reports of finished jobs are kept; 1y by default.

*max_size* = _SIZE_
	The limit for the database and its log, at least 4MiB; 2GiB by default. It comes before the
	times above, and *hwtally status* shows what they reach.

# HTTP

*listen* = _ADDR_[, _ADDR_]... (restart)
	Each is *unix:*_PATH_ or _HOST_:_PORT_, where _HOST_ is *localhost*, an IPv4 address or
	an IPv6 address in brackets. Port 0 takes any free port, which is logged. By default
	_api.sock_ in the run folder, and *127.0.0.1:7460*. The lines of one file add up. An address
	beyond loopback needs a token file, or *anonymous* in *[access]*.

*token_file* = _PATH_
	A file with one word. Who sends it as a bearer token is an operator.

*read_token_file* = _PATH_
	The same for scrapers, who may read everything and change nothing.

*tls_cert*, *tls_key* = _PATH_ (restart)
	PEM files. With them, every TCP listener speaks TLS.

# ACCESS

_docs/security.md_ says who is an operator, and what others may do.

*owner* means operators, and each user on the Unix socket for their own jobs.

*fast* = *operator*|*owner*|*anyone*
	Who may read faster than the daemon's interval, windows below 100ms, and energy over less
	than 1s. An owner gets their job's live values that finely, apart from energy, and only
	while *jobs* is *owner* too.

*pause* = *owner*|*operator*|*anyone*
	Who may pause the hardware counters. An owner pauses the core counters on the CPUs that
	their job has to itself.

*jobs* = *owner*|*operator*|*anyone*
	Who may see a job's record and values, and processes. With *operator*, others cannot register a run either.

*anonymous* = *no*|*yes*
	Whether a listener beyond loopback serves callers without a token.

# JOBS

*track* = _LIST_
	Which cgroups are jobs: *schedulers* (Slurm and PBS), *containers* (Docker, Podman and
	Kubernetes), *none*, and shell patterns of paths such as _/system.slice/\*.service_. By
	default schedulers, containers.

*max_counted* = _NUMBER_
	How many jobs that share their CPUs get events on their cgroup; 16 by default. Each costs
	descriptors, and time at each switch between cgroups. The others get only CPU time and memory.

*cgroup_root* = _FOLDER_
	The host's cgroup v2 tree, for a daemon in a container. By default it looks at the mounts.

*report_dir* = _FOLDER_
	Where the Slurm epilog saves each job's report, as _JOB.HOST.json_. By default none is saved.

# PROCESSES

*top* = _NUMBER_
	How many processes are kept for each stretch of time, by each of CPU time, memory and I/O;
	8 by default, and up to 32. So that one user's processes do not hide all others, the
	largest of as many further users is kept too, if it has 1 % of a CPU, 100 MiB or 1 MB/s.
	Less than 0.1 % of a CPU earns no place. With 0, the daemon does not look at processes.

*interval* = _DURATION_
	The time between two looks, from 100ms to 10m; 10s by default. It grows by itself where
	looks would take more than 0.2 % of a CPU. While callers ask for the processes, the daemon
	looks up to once a second, within 1 % of a CPU.

# GPU

*oa* = *auto*|*always*|*off*
	When to open an Intel GPU's OA stream, which gives the *gpu.eu_\** metrics but keeps the GPU
	awake and profilers out. *auto* waits for a quiet moment. See _docs/gpu.md_.

*oa_gen11* = *no*|*yes*
	Also open it on Gen11, where that can disturb video work.

*nvml* = *yes*|*no*
	Read NVIDIA's GPUs, which keeps them awake and their devices open. With *no* they keep their
	numbers, and the driver's library is not loaded.

# SEE ALSO

*hwtallyd*(8), *hwtally*(1)
