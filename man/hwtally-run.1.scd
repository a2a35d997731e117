hwtally-run(1)

# NAME

hwtally-run - measure a command, and report on jobs

# SYNOPSIS

*hwtally run* [_OPTION_]... [--] _CMD_ [_ARG_]...

*hwtally report* [_OPTION_]... _JOB_|_PATH_...

*hwtally jobs* [_OPTION_]...

# RUN

*hwtally run* runs _CMD_, counts it and all its descendants, and writes a report to standard error.
The daemon does the counting if one answers on a Unix socket. Otherwise *run* opens events of its
own, which cannot measure memory traffic or the CPUs' energy, and reads the NVIDIA and AMD GPUs that
_CMD_ uses. If the kernel forbids those events too, _CMD_
still runs, and the report has times, memory and the reason.

_CMD_ keeps its standard input, output and error, its environment, and the signals that were blocked
or ignored. No shell is involved. Processes that it orphans have *hwtally* as their parent,
so that their CPU time counts. Signals sent to *hwtally* are passed on, except those of job
control and of faults, and _CMD_ is killed if *hwtally* is. A signal that a program sends to the
whole process group can therefore reach _CMD_ twice; Ctrl-C reaches it once.

*-o*, *--output* _FILE_
	Writes the report to _FILE_. A name that ends in .json or .csv chooses that format.

*--output-dir* _DIR_
	Saves the report as JSON in _DIR_, which is created if need be. An MPI rank writes
	rank-_N_.json, replacing that of an earlier launch. Any other run gets a name of its own.

*--format* table|json|csv
	The default is a banner like IPM's. *hwtally report* reads only JSON.

*-e*, *--event* [_NAME_=]_SPEC_
	Counts a further event, as the row event._NAME_. It takes what *perf stat -e* takes, as in
	'{cycles,instructions}:u,page-faults/name=pf/'; see ENCODE in *hwtally-doctor*(1). Repeat
	the option or use commas, for up to 16 events. Without _NAME_, an event has the name of its
	term *name*, or else of its spelling, with *\_2* if that is taken. The members of
	_NAME_={...} are event._NAME_._MEMBER_.

*--timeline* _FILE_
	Writes a CSV row for each interval, with a column for each metric and event. The last
	interval ends with the command.

*--interval* _DURATION_
	The time between the timeline's rows, from 10ms to 1m. The default is the daemon's
	interval, or 1s without one. If the daemon refuses the interval, *run* counts by itself and
	says so in the report.

*--wait* _DURATION_
	How long to wait for the daemon, before _CMD_ and again after it; also *HWTALLY_WAIT*. By
	default _CMD_ starts within 1 s, and *run* ends within 2 s of it. If the daemon is too late
	at the start, *run* counts by itself. If it is at the end, the counters are missing from this
	report, and the daemon's own report of the run has them.

*--mkl*
	Adds a summary of the command's MKL calls, and the rows time.mkl and
	time.mkl_unresolved_max. See *hwtally-mkl*(1).

*--profile*
	Adds hot spots to the report. See *PROFILES*.

*--folded* _FILE_
	Writes the profile's stacks, one on each line, as names with semicolons between them and a
	number of samples. It implies *--profile*.

*--flamegraph* _FILE_
	Writes the profile as a flame graph: an SVG file that needs no other, with zoom and search
	in a browser. It implies *--profile*. For one picture of all ranks, save them with
	*--output-dir*, and give this option or *--folded* to *hwtally report*.

*--source-dir* _DIR_
	Looks there first for source files that have moved. For /a/b/c.f90 it tries _DIR_/a/b/c.f90,
	_DIR_/b/c.f90 and _DIR_/c.f90.

## Files

In the name of a _FILE_ or of the *--output-dir*, *%r* is the rank (0 outside a launch), *%h* the
host, *%j* the Slurm or PBS job (*none* outside one), and *%%* a %. If a _FILE_ has no *%r*, one of
several ranks writes _NAME_._RANK_._EXT_.

A report or a picture replaces its file whole or not at all, and the file keeps its links, owner and
permissions. A report that cannot be saved, or whose file another program has written meanwhile,
goes to standard error. A timeline is written in place. Pipes, devices and descriptors such as
/dev/stdout are added to, and keep their name under a launcher.

It is a mistake if a _FILE_ is a program, the command's standard input or a file that its
arguments name, or if a timeline or a picture would replace a saved report. A command that cannot be
started replaces no file, other than a rank's JSON report.

While a rank runs, its JSON report is an empty file, or the earlier one with a file ._NAME_.rerun
beside it. If the rank is killed, these tell *hwtally report* so.

## MPI

A process is a rank if its environment has one of these pairs. The first that it has decides.

[[ *Launcher*
:[ *Rank*
:[ *Size*
|  Open MPI
:  OMPI_COMM_WORLD_RANK
:  OMPI_COMM_WORLD_SIZE
|  MPICH, Intel MPI
:  PMI_RANK
:  PMI_SIZE
|  srun
:  SLURM_PROCID
:  SLURM_STEP_NUM_TASKS

*hwtally run -- mpirun* ... finds the ranks among its descendants, which are those on this node.
*mpirun hwtally run --output-dir* _DIR_ *--* _CMD_ measures each rank by itself, on any number of
nodes, and is the form for *srun*.

When a process maps an MPI library, *run* samples call stacks. The row mpi.share, which the banner
calls %comm, is the share of the CPU time with that library on the stack, and time.mpi is that time.

# PROFILES

With *--profile*, *run* samples the stack of each thread of _CMD_ and its descendants 251 times in a
second of CPU time. With more than 15 CPUs to run on, it takes 4001 samples a second over all of
them. It needs no hardware counters and no daemon. Time asleep is in no sample, nor is a
process or thread that ends within 4 ms of CPU time. A note says so if a fifth of the time is missed.

Samples in MKL's logging are left out. Their CPU time is given apart, in JSON as
*mkl_logging_seconds*.

The report then has four tables, whose shares are of all samples, and the source around the hottest
lines.

*Libraries*, *Functions*, *Lines*
	Where the CPU was. An inlined function counts as itself, and system time as [kernel]. A
	function's total includes what it called.

*Callers*
	The time outside your code, by the line of your code that called it, and by the function and
	library that it called. Time in a library's own threads goes to the line that your code was
	at meanwhile. If no caller was found, the line is (unknown).

Your code is what was compiled with *-g* from source files that are on this machine, apart from
system headers, the libraries under /usr/lib and /lib, and the shared libraries of MPI, MKL,
OpenBLAS, BLIS and compilers. If the source of the main program is
gone, all the program's code with lines is yours. If the main program has no lines, all the
program's code is yours, and callers are known by function only.

A separate debug file is found by its build ID under /usr/lib/debug, or by its link: beside the
binary, in .debug there, or under /usr/lib/debug. No debuginfod server is asked. A note names each
file that lacks lines, names or source for more than 2% of the samples, and says what to do.

Sampling needs kernel.perf_event_paranoid 2 or less, and 1 or less for system time. Where it is
forbidden, _CMD_ still runs, and the report says what to change. Lost samples are counted.

A profile keeps up to 30000 distinct frames, 2 MiB of names of up to 1000 bytes, the innermost 252
frames of a stack, and 50000 nodes of the tree of stacks. Further stacks keep only their caller,
what it called, and their innermost frame, which leaves every table exact but for the functions'
totals. After 50000 more nodes, and past the limits on frames and names, the rest is [other].

# REPORT

*hwtally report* merges the reports that it is given, and prints the result in the *--format* asked
for. A _PATH_ is a saved report, or a folder whose files \*.json are such reports.

Any other word is the id of a _JOB_, or *self* for the job that the caller is in. The job's parts
are the daemon's report and the files _JOB_._HOST_.json in the site's report folder. That folder is
*HWTALLY_REPORT_DIR*, or else the daemon's *report_dir*, or else *report_dir* under *[jobs]* in this
machine's configuration files. *report* and *jobs* can also ask several nodes, with *--hosts* or
*--cluster*: see *SEVERAL NODES* in *hwtally*(1).

A saved profile holds its names, stacks and quoted lines of source, so it needs no binary and no
source file to be shown again. Those of several reports add up by their CPU time. *--folded* and
*--flamegraph* write the sum as for *run*.

A file that is damaged or unreadable, a rank that has no file, and a host of the job that has no
report are named in the report, which is then marked incomplete. With JSON or CSV they are also
named on standard error. What is left of an earlier launch in the same folder, and the files of an
earlier job with the same id, are named and left out. A task counts once, even if a merged report
also holds it. Separate runs, launches and jobs add up, and are shown as several.

Profiles and MKL calls are added up one file at a time, so each rank takes only about 20 kB of
memory. If some reports are left out, the other files may be read twice, and *report* fails if one
of those has changed in between.

# JOBS

*hwtally jobs* lists the running and finished jobs that the daemon knows, the latest first. Users
see their own, and an operator sees all. JSON is the reply of GET /v1/jobs.

*--state* running|finished, *--kind* slurm|pbs|container|cgroup|run, *--user* _NAME_|_UID_
	Only the jobs that match.

*--from* _TIME_, *--to* _TIME_
	Only the jobs that ran at some time in between. Times are as in *hwtally*(1).

*--sort* [-]_KEY_
	By start, stop, job, user, wallclock or the total of a metric. A minus sign descends.
	Missing values come last.

*--limit* _N_
	At most _N_ jobs. The default is 100, and the most is 10000.

*-m*, *--metrics* _METRICS_
	A comma list of names and shell patterns. By default a table has time.user, memory.peak,
	cpu.flops and cpu.ipc, and JSON and CSV have all. The metric of *--sort* is always there.

The table shows each ended job's outcome, with the signal that ended it. After *command*, CSV has
*outcome*, *signal*, *coverage* (such as _time.user=0.75_, for each row below 1) and *flags* (such
as _memory.peak=estimated_).

# OUTPUT

A report's JSON is one object with *job*, *kind*, *state*, *command*, *user*, *uid*, *hosts*, *start*,
*stop*, *wallclock*, *tasks*, *attribution* (where its counts come from), *cpus*,
*n_cpus*, *exit_status*, *mpi*, *incomplete*, *notes*, *findings* and *rows*. A rank's own report
adds *rank*, *size* and *launch*.

*outcome* is completed, failed, signalled, timeout, cancelled, out_of_memory or unknown, and null
while the job runs. *signal* is the name of the one that ended it, or null. *allocated_hosts* is the
scheduler's list of a batch job's hosts.

*runs* is the number of separate runs, launches and jobs in it. If there are several, *commands*
lists theirs, and *command* is null unless they have the same. The key *merging* is for
*hwtally report*, and may change.

A *command* is quoted so that it can be pasted into a shell. One that was cut ends with three dots.
On a terminal, CSV and JSON show control characters as escapes such as \\u001b.

Each row has *metric*, *unit* and *total*, in base units. A measured row adds *avg*, *min* and *max*
over the tasks, which are null where only the total is known, *coverage*, any *flags*, and for a
rate the count, *cumulative*, or for a ratio its divisor, *weight*. A missing row has a *total* of null, a *reason* and a *detail*.

With a profile, the object has *profile*. That has *samples*, the further samples that were *lost*,
those whose caller was *reread* from the process, the *seconds* of CPU time, whether a limit has
*shortened* it, and four arrays of up to 200 entries, each with a *share*, the largest first:

[[ *Array*
:[ *Further keys*
|  libraries
:  library
|  functions
:  function, library, inclusive (the share with what it called)
|  lines
:  file (without its folder), path, line, function, library
|  callers
:  the same, callee, inferred (the part spent in a library's own threads)

What is unknown is null. Without samples the arrays are null, and there are a *reason* and a
*detail*. The key *stacks* is for *hwtally report*, and its layout may change.

CSV has a record for each row, which repeats the job's own fields. Its *exit_status* is 0 only if
its *outcome* is completed. A profile adds up to 50 records
each of profile.library, profile.function, profile.line and profile.caller, named in *detail*.
Each note is a record whose metric is *note*, with its text in *detail*.

# EXIT STATUS

*run* exits as _CMD_ did: with its status or by the signal that killed it, with 127 if it was not
found, or 126 if it could not be run. It does not start _CMD_, and exits with 2, after a mistake in
its own options, or with 1 if it cannot open a file. A write that fails later is logged, and leaves
the status alone.

*report* exits with 0 if it printed a report, even an incomplete one.

# EXAMPLES

	hwtally run -e page-faults --timeline solver.csv -- ./solver input.dat

	srun hwtally run --output-dir ranks -- ./solver && hwtally report ranks

	hwtally run --profile --flamegraph solver.svg -- ./solver

# SEE ALSO

*hwtally*(1), *hwtally-mkl*(1), *hwtallyd*(8), *hwtally.conf*(5), *time*(1)
