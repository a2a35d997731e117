hwtally-top(1)

# NAME

hwtally-top - look at a node's counters, or at several nodes, live in the terminal

# SYNOPSIS

*hwtally top* [*-m* _METRICS_] [*--interval* _DURATION_] [*--hosts* _LIST_ [*--timeout* _DURATION_]]

# DESCRIPTION

*hwtally top* shows what *hwtallyd*(8) measures, in seven panes. It fits 80 by 24 characters, and
uses more where there are more.

*1* metrics
	Every metric that the node can measure, the headlines first. Each has a sparkline with a
	column for each interval, which starts from the daemon's history. That of a share goes up to
	100 %, and any other to its highest value. Where there is room, the selected metric also
	gets a chart.

*2* map
	The selected metric for each CPU, core, NUMA node, socket or GPU. A few get a meter each.
	More get a coloured cell each, with a socket's CPUs together and the number of the first at
	the start of each line. If they still do not fit, a cell is the mean of several, and the
	title says of how many.

*3* socket, *4* gpu
	A row for each, with a column for each metric that is measured that finely.

*5* job
	The running jobs that you may see, with their values in the last interval. The columns are
	the first twelve metrics that are measured for CPUs or sockets, the selected one, and
	*memory.peak*. A job's value of a GPU metric is that of all the node's GPUs.
	Below them come up to 20 jobs that ended in the last minute, each with its outcome.

*6* device
	A row for each named device, such as *net:eth0*. It comes last when lines are short.
	Unless *-m* is given, all kinds share their columns: _in_ is bytes received or read, and
	_out_ is bytes sent or written.

*7* process
	The top processes that you may see, every 2 s, as *hwtally processes* has them.

The titles of columns leave out *cpu.*, or in the pane of the GPUs *gpu.*.

# KEYS

*m*, *M*
	The next and the previous metric.

*l*, *L*
	The next coarser and finer level of the map, among those at which the metric is measured.

*s*, *S* (or *>*, *<*); *r*
	Sorts by the next or the previous column; reverses the order. They act on the table in
	focus, and otherwise on the jobs. A column that did not fit comes into view when the table
	is sorted by it. Missing values come last in either order.

*Tab*, *Shift-Tab*
	Moves the focus to the next or the previous pane.

*Up*, *Down* (or *k*, *j*), *PgUp*, *PgDn*, *Home*, *End*
	Moves within the pane.

*Left*, *Right*
	The level, or in a table the column to sort by.

*1* to *7*; *Enter*
	Shows that pane alone; shows the one in focus alone. The same key again, or *Esc*, goes back.

*u*
	Lists what is missing or marked, with each reason and remedy.

*?*; *Ctrl-L*; *q*
	Lists the keys; redraws the screen; quits.

# MISSING VALUES

A value that was not measured is never drawn as 0. It is its reason in a list, a cross in the map
and a blank in a plot, where 0 is a low line. Metrics that the node cannot measure at all are folded
into one note at the bottom, which gives the first cause. The cause of a GPU that is lost comes
before it.

*~* marks a value that was counted for only part of the time or of the CPUs. *!* marks one that a
job shares with others, or that is estimated, partial or implausible.

When the daemon goes away, or its values are 2 s overdue, every value is replaced by a dash and a
banner says since when and why. *hwtally top* connects again once a second, and fills the gap from
the history where that has values. It also waits for a daemon that has not started yet. The keys
work throughout.

# SEVERAL NODES

With *--hosts*, there is a row for each node, with a sparkline of its first metric. Each node is
asked on its own, so a slow one holds up no other. One that fails, or whose next interval is 2 s
overdue, has the cause in place of its values, and is also named at the bottom.

*Enter* looks at the node under the cursor, and *Esc* goes back. The metric and the level stay the
same from one node to the next.

# OPTIONS

*-m*, *--metrics* _METRICS_
	A comma list of names and shell patterns: only these metrics, in this order. With hundreds
	of hosts, a short list saves most of the traffic.

*--interval* _DURATION_
	The time between values, from 100ms to 1m; by default 1s. It is rounded to whole intervals
	of the daemon, so *hwtally top* never starts a fast sampler.

*--hosts* _LIST_
	The daemons to ask, such as *'n[01-16]'*. See *hwtally*(1).

*--timeout* _DURATION_
	With *--hosts*, when to give a request up and ask that node anew; by default 5s.

*--url*, *--token-file* and *--ca-file* are as in *hwtally*(1).

# ENVIRONMENT

*NO_COLOR*
	If it is not empty, there is no colour. Then, and on a terminal without 256 colours, a cell
	of the map shows its value by its height.

*LC_ALL*, *LC_CTYPE*, *LANG*
	Unless they name an installed UTF-8 locale, everything is drawn in ASCII. *LC_ALL=C* also
	helps with a font that lacks the block characters.

*TERM*
	The type of the terminal.

# EXIT STATUS

0 after *q*. 2 for wrong usage, such as an unknown metric, or standard input or output that is not
a terminal. 1 if the daemon refuses the caller at the start, or the terminal's type is unknown. On
SIGINT, SIGTERM, SIGHUP or SIGQUIT, it restores the terminal and then dies of that signal.

# SEE ALSO

*hwtally*(1), *hwtallyd*(8)
