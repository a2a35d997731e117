hwtally(1)

# NAME

hwtally - show what a node's performance counters say, now or in the past

# SYNOPSIS

*hwtally* _VERB_ [_OPTION_]...

# DESCRIPTION

*hwtally* asks *hwtallyd*(8) for values and prints them as tables for people, or as JSON or CSV.
Options go before or after the verb. *hwtally* _VERB_ *--help* lists those of one verb.

A value that was not measured is never printed as 0. It is missing, and has a reason.

# VERBS

*snapshot* [*--window* _DURATION_]
	Shows the latest interval, or the last _DURATION_ (up to 60s). If the daemon has only just
	started, it waits for the first interval. Without *-m*, the node's values come by group,
	so _busy_ in the group _cpu_ is cpu.busy, and the metrics that this node cannot measure are
	folded into a line for each cause. *-m '\*'* gives each metric a line of its own.

*get* _METRIC_ [*--window* _DURATION_]
	Prints one value as a bare number in base units. If it is missing, the reason goes to
	standard error and the exit status is 3. With *--format* json or csv, it prints a snapshot
	of that value.

*watch* [*--interval* _DURATION_] [*--count* _N_]
	Prints each interval as it ends, until _N_ are done or SIGINT or SIGTERM arrives. Either
	way the output ends with a whole record and the exit status is 0. The interval is the
	daemon's own by default, and may be as short as 1ms for metrics whose source allows it. A
	longer one than the daemon's is rounded to a whole number of its intervals.

	If the output is read too slowly, *watch* skips ahead and says so on standard error. If the
	daemon stops, it says so and exits with status 1.

*top* [*--hosts* _LIST_]
	A live view of one node or of several, in the terminal. See *hwtally-top*(1).

*history* [*--from* _TIME_] [*--to* _TIME_] [*--step* _DURATION_] [*--total*] [*--stat* mean|min|max] [*--db* _FILE_]
	Shows stored values, by default those of the last hour at the finest step that fits the
	limit on points. *--total* gives each series' mean over the whole range and, for a rate,
	its count: joules for watts, bytes for B/s. *--db* reads a database file and needs no
	daemon, so it also works on a copy from another machine.

	*--stat max* gives the highest value of any one interval in each step, so that a long step
	hides no spike, and *--stat min* the lowest. The node, its sockets and its devices have
	them for as long as minutes are kept. Other scopes have them for as long as intervals are
	kept, and are then _lost_. It is refused for jobs, and with *--cluster*.

*processes* [*--from* _TIME_] [*--to* _TIME_] [*--sort* cpu|memory|io] [*--limit* _N_] [*--db* _FILE_]
	Names the processes that used most, with their job if they have one; 20 by default. Users
	see their own, as for jobs. Without a time, it covers the last 1 to 10 s. *--to* alone, or
	*--db* without a time, covers an hour. With *--hosts*, it ranks those of all the nodes.

	The daemon looks every 10 s, and stores the top 8 by CPU time, by memory and by I/O; see
	*hwtally.conf*(5). A period is widened to whole stretches between looks, and after
	*keep_raw* to ten minutes. A process that lives for less than one stretch may be missed.

	_seen_ is the time in which a process was measured, and _CPUs_ and _memory_ are its means
	over that time. Memory is the resident set at each look, with shared pages counted in full.
	Its peak includes a spike between two looks at a top process, if that set a new record for it.
	CPU and I/O rank by their totals, and memory by its peak. A *+*, or the flag _partial_ with a
	coverage below 1, marks a lower bound: the process has ended, or was not always among the top
	few. I/O is the bytes in a process's calls and in those of the children that it has waited
	for. The kernel shows it only for processes of the daemon's own user.

*metrics* [*-v*, *--verbose*]
	Lists each metric with its unit, the finest level at which it is measured, its meaning, and
	why it is missing if it is. *--verbose* adds the formula, the events and the Prometheus
	name, which JSON and CSV always have.

*status*
	Shows the daemon's version, its cost in CPU time and memory, late and dropped intervals,
	its jobs and pauses, and how far back its history reaches.

*pause* [*--for* _DURATION_] [*--wait* _DURATION_] [*--* _CMD_ [_ARG_]...]
	Has the daemon close its hardware counters, so that a profiler gets all of them. They are
	free when *pause* returns or starts _CMD_. Their metrics read *paused* meanwhile, also in
	the history. Pauses may overlap. A GPU's OA unit may stay taken for longer: *pause* waits
	only 2 s for a driver that is blocking the daemon's open of it. NVIDIA GPUs are let go
	altogether, so they can be reset; there too it waits only 2 s for a driver that hangs.

	An ordinary user can pause from inside a job that has its CPUs to itself, which frees the
	core counters of just those.

	Without _CMD_, it prints the id of a pause that lasts _DURATION_, by default 1h. If the
	id cannot be printed, the pause is ended again.

	If the daemon does not answer within *--wait*, by default 3s, _CMD_ runs without a pause,
	after a warning.

	With _CMD_, the pause lasts as long as the command runs, but no longer than _DURATION_ if
	that is given. It is a chain of one-minute pauses, renewed every 10 s, so it lapses within a
	minute if *hwtally* is killed or stopped. Signals are passed on. If no daemon answers,
	_CMD_ still runs; if the daemon refuses, it does not.

*resume* [_ID_]
	Ends that pause, or all of the caller's own. Over TCP, those are the ones made over TCP. A
	running *pause* _CMD_ pauses again at its next renewal.

*run*, *report*, *jobs*
	Measure a command, show the report of a job or of saved runs, and list jobs. See
	*hwtally-run*(1).

*events*, *encode*, *doctor*, *selftest*
	List and encode hardware events, explain what is missing, and check the counters against
	known work. See *hwtally-doctor*(1).

*mkl* [_FILE_]...
	Summarises MKL_VERBOSE logs. See *hwtally-mkl*(1).

*push* _WRITE_URL_
	Sends the stored totals to Prometheus or VictoriaMetrics. See *hwtally-push*(1).

*gpu decode* _FILE_
	Shows a recording of Intel GPU counters as a history. See *hwtally-gpu*(1).

# OPTIONS

## Choosing values

*-m*, *--metrics* _METRICS_
	A comma list of names and shell patterns, such as *cpu.ipc,memory.\**. It may be repeated.
	The metrics of a GPU vendor that the node lacks are left out, unless nothing else matches.
	The default is every metric.

*--by* node|socket|numa|core|cpu|gpu|device|job
	One value for each of these. The default is node. A metric that is not measured so finely
	comes at its own finest level. The jobs are those that the caller may see.

*--scope* _LIST_
	Only part of the node, such as *cpu0-15,gpu0*, *socket1* or *net:eth0*; or jobs, such as
	*job:4711* or *job:self*. It may be repeated.

## Output

*--format* table|json|csv
	See *FORMATS*. The default is table.

*--long*
	CSV with one row for each value, from *snapshot*, *watch* and *history*.

*-h*, *--help*; *-V*, *--version*
	Prints the help or the version.

## Reaching the daemon

*--url* _URL_
	*unix:*_PATH_, *http://*_HOST_:_PORT_ or *https://*_HOST_:_PORT_. Without it or
	*HWTALLY_URL*, the first of these that takes a connection is used:

	. _$XDG_RUNTIME_DIR/hwtally/api.sock_, or _~/.cache/hwtally/api.sock_ if that variable is
	  unset: a daemon of the user's own. Root has none.
	. _/run/hwtally/api.sock_
	. _http://127.0.0.1:7460_

*--token-file* _FILE_
	Sends the token in _FILE_ as *Authorization: Bearer*. White space around it and a byte-order
	mark are ignored. Sending it over plain HTTP beyond loopback gives a warning.

*--ca-file* _FILE_
	For https, trusts the PEM certificates in _FILE_ in place of the system's.

The client gives up after 5 s without a connection or 10 s without a word from the daemon. A
history and a new daemon's first interval get a minute more.

## Several nodes

*snapshot*, *get*, *history*, *jobs* and *report* take these, and *top* takes *--hosts* and
*--timeout*. See *SEVERAL NODES*.

*--hosts* _LIST_
	Asks these daemons, all at once. Commas or white space separate the items, *#* starts a
	comment, and the option may be repeated. An item is _HOST_, _HOST_:_PORT_ or a URL as for *--url*; the
	default port is 7460. Ranges in brackets may stand anywhere in it, as in Slurm:
	*'n[01-16,20]'*, *'https://r[1-4]n[1-8]'*, *'127.0.0.1:[7460-7463]'*. Every host gets
	*--token-file* and *--ca-file*.

*--cluster* _URL_
	Asks Prometheus or VictoriaMetrics at that base URL, and no daemon. With *--hosts*, only
	about the hosts whose label _instance_ is one of those names, with or without a port. A user
	and password in the URL are sent as basic authentication, and *--token-file* as a bearer
	token. *HWTALLY_TOKEN_FILE* is for daemons, and is never sent to an engine.

*--timeout* _DURATION_
	How long each host gets, from the lookup of its name to the end of its reply: 5s by
	default, and 20s for *history*. With *--cluster*, how long each query gets: 1m.

# SEVERAL NODES

The formats are those of one node, with these additions. A host goes by its name in *--hosts*, or
by its label _instance_.

table
	A column HOST. *get* prints a line with the host and the number for each host that has one.

json
	Each value, series and job has a _host_, and each value its own _time_ and _seconds_. At the
	top, _hosts_ lists those that answered, and _failed_ has the _host_, _reason_ and _detail_
	of each other one.

csv
	A column _host_ after _seconds_, and a row for each host and time. _seconds_ is the longest
	that any value of the row was measured for.

A host that does not answer is named on standard error, and its values are missing with the reason
*timeout*, *unreachable*, *denied*, *refused* (it found a mistake in the question, such as a metric
that only other hosts have) or *failed*. The rest is printed, and the exit status is 1.

*history* gives every host the same steps. The default is the finest round step, of 1s or more, that
gives at most 4000 points over all hosts, or 60 for each. *jobs* has a row for each job and host,
sorted and limited as one list. *report* merges the hosts that know the job, and does not look in the
_report_dir_. If a host did not answer, the report says so and is marked as incomplete.
For *jobs* and *report*, a daemon that has several of the names counts once, under the first.

## From an engine

Values come from the engine's raw samples: a rate is the increase of a counter over the time that it
was measured for, and a ratio is the node's own formula over such rates. A restart of a daemon loses
only what it counted after the last scrape. A metric that rests on no counter, such as
*memory.used*, is the mean of its samples.

*snapshot* shows the time between each host's last two samples, or the *--window*, which may be of
any length. A host whose last sample is older than two of its intervals and 15 s is *offline*, and
is listed as such for a day. That is a warning, unless *--hosts* names it.

*--by* gives the levels that were scraped, and *--scope* is refused.

*jobs* reaches back a day unless *--from* is given, and *report* a year. An engine has no command
lines and no uids. A job whose samples stopped 10 minutes ago without an end is shown as finished at
its last sample, with a note.

# TIMES

A _DURATION_ is written like *500us*, *10ms*, *1.5s*, *1h30m*, *90d* or *2 days*. The units are *ns*,
*us*, *ms*, *s*, *m* or *min*, *h*, *d*, *w*, *mo* (30 days) and *y* (365 days), or their names. A
bare number is seconds. *M* is refused, since it could be minutes or months.

A _TIME_ is one of these. Neither a time nor a duration needs quotes.

*now*, *-10m*, *-2 days*, *2h ago*
	Now, or a duration before it.

*2026-12-25*, *today*, *yesterday*
	The start of that day.

*2026-12-25 10:00*, *yesterday 3pm*
	A time on that day.

*11:30*, *11:30:15*, *3pm*, *noon*, *midnight*
	The latest time at which the clock showed that: in the morning, *22:00* is last night. After
	*--to* it is the next such time after *--from*, if *--from* has a time of day too or would
	otherwise be the later; but it is never after today.

*2026-12-25T10:00:00Z*, *1798192800*
	RFC 3339, or Unix seconds. A number that is more likely a date or a time of day, such as
	*20261225*, is refused.

Days and times of day are local, unless *Z*, *UTC* or an offset such as *+01:00* follows. A local
time that a clock change skips or repeats is refused; add its offset.

A printed time marks the end of an interval. It is local in tables, and RFC 3339 in UTC otherwise.

# FORMATS

No format depends on the locale. Notes and warnings that are not part of a table go to standard
error.

## table

Three digits in a fitting unit: percent, GHz, GB/s, GiB, and k, M or G a second. A missing value
shows its reason. Where there is no column for them, *~* marks a value that was counted for only
part of the time or of the CPUs, and *!* one that is flagged, for instance as implausible.

Without *-m*, *watch* and *history* leave out the metrics that the node cannot measure and, on a
terminal, those that do not fit. They say so once. The layout of tables may change; scripts should
use another format.

## json

The daemon's reply as it came, in base units. A share runs from 0 to 1. *watch* prints one snapshot
on each line.

## csv

RFC 4180, with one header row, the same numbers as JSON, and an empty cell for a missing value:

```
time,seconds,cpu.frequency<cpu0> [Hz],cpu.frequency<cpu1> [Hz]
```

The first interval fixes the columns of *watch*. A series that vanishes later has empty cells, and
one that appears is left out, each with a warning. *--long* has every series, with its coverage,
reason and flags, such as partial. Without it, a warning names each metric that has a flag.

```
time,seconds,host,metric,scope,value,unit,coverage,reason,flags
```

There _seconds_ is the time that the value was measured for, live as in a history: a rate times it
is the count, and it is 0 for a missing value.

*history --total* has a row for each series. Its _seconds_ is the time that was measured:

```
from,to,host,metric,scope,count,count_unit,seconds,mean,unit,coverage,reason,flags
```

With *--stat*, the column _mean_ is named _min_ or _max_.

# REASONS

*unsupported*
	This node has no such counter, or hwtally has no formula for it.

*denied*
	The kernel did not permit the daemon to count it.

*busy*, *not_scheduled*
	Another program holds the counters, or the kernel found no free one in this interval.

*paused*
	The hardware counters are lent out.

*warming_up*, *waiting*, *lost*
	There is no full interval yet, no new reading in this one, or its reading was lost.

*idle*, *offline*
	The device was asleep, or the CPU or device was offline.

*undefined*
	The formula divides by zero in this interval.

# EXIT STATUS

*0*
	Success.

*1*
	A failure: no daemon, no permission, one of *--hosts* that did not answer, or output that
	could not be written.

*2*
	A mistake in the command, such as an unknown option, metric or scope.

*3*
	*get* has no value to print, or none for one of the hosts; or *selftest* could check nothing.

*run* and *pause* _CMD_ exit as _CMD_ did: with its status or by the signal that killed it, with 127 if it was
not found, or 126 if it could not be run.

# ENVIRONMENT

*HWTALLY_URL*, *HWTALLY_TOKEN_FILE*, *HWTALLY_CA_FILE*
	The defaults for *--url*, *--token-file* and *--ca-file*.

*HWTALLY_WAIT*
	The default for *--wait* of *run* and *pause*.

*HWTALLY_REPORT_DIR*
	Where *report* looks for the files of a job; see *hwtally-run*(1).

*http_proxy*, *https_proxy*, *no_proxy*
	As for *curl*(1). A Unix socket or loopback address is never reached through a proxy.

*TZ*
	The zone of local times.

# EXAMPLES

Which CPUs are stalled?

	hwtally snapshot -m cpu.ipc,cpu.frequency --by cpu

A timeline for a spreadsheet:

	hwtally watch -m 'memory.\*' --by socket --interval 100ms --format csv >run.csv

The energy that the last night took:

	hwtally history -m 'power.\*' --from '2026-12-24 18:00' --to '2026-12-25 08:00' --total

Which nodes of a job are idle, and what has the cluster's last day taken?

	hwtally snapshot --hosts "$SLURM_JOB_NODELIST" -m cpu.busy,cpu.ipc

	hwtally history --cluster http://127.0.0.1:9090 -m power.package --from -24h --total

All the counters for a profiler:

	hwtally pause -- perf stat ./solver

# SEE ALSO

*hwtally-doctor*(1), *hwtally-gpu*(1), *hwtally-mkl*(1), *hwtally-push*(1), *hwtally-run*(1),
*hwtally-top*(1), *hwtallyd*(8), *hwtally.conf*(5), *libhwtally*(3), *perf-stat*(1)

The manual, which starts at _README.md_, is installed in _share/doc/hwtally_ under the prefix, such
as _/usr_. Its page _docs/limits.md_ has the limits on lists, files and queries.
