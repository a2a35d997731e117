libhwtally(3)

# NAME

libhwtally - read hwtallyd's values from shared memory

# SYNOPSIS

```
#include <hwtally.h>

enum hwtally_status hwtally_open(const char *run_dir, struct hwtally **out);
void hwtally_close(struct hwtally *connection);

enum hwtally_status hwtally_find(struct hwtally *connection, const char *name,
                                 const char *scope, struct hwtally_metric **out);
const char *hwtally_unit(const struct hwtally_metric *metric);

enum hwtally_status hwtally_read(struct hwtally_metric *metric,
                                 struct hwtally_reading *reading);
enum hwtally_status hwtally_wait(struct hwtally *connection, int timeout_ms);

const char *hwtally_status_text(enum hwtally_status status);
const char *hwtally_reason_name(uint32_t reason);
```

Build with *pkg-config --cflags --libs hwtally*.

# DESCRIPTION

At the end of each of its intervals, *hwtallyd*(8) writes every metric into _values.shm_ in its run
folder. Root, the daemon's user and the daemon's group may read that file.

*hwtally_open*() connects to the daemon whose *--run-dir* is _run_dir_. NULL means
*$HWTALLY_RUN_DIR* if that is set, and otherwise the user's own daemon
(_$XDG_RUNTIME_DIR/hwtally_, or _~/.cache/hwtally_) and then the system's (_/run/hwtally_). The
daemon must be running. *hwtally_close*() frees the connection and its metrics.

*hwtally_find*() looks a metric up. Do so once: each call makes a handle that lasts until
*hwtally_close*(), through reloads and restarts of the daemon. _scope_ is NULL or *node*, or one
socket, NUMA node, core, CPU or device, such as *socket0*, *numa1*, *core2*, *cpu3*, *gpu0* or
*net:eth0*, spelled as in a snapshot. It must be no finer than the metric is measured. A metric
that the node cannot measure is found at any scope, and reads as missing. *hwtally_unit*() gives its unit.

*hwtally_read*() copies the newest value. While the daemon is well, it reads the clock through the
vDSO and makes no system call. Two readings with the same _seq_ and _instance_ are of the same
interval.

*hwtally_wait*() sleeps until there is a sample newer than the last that this connection has read
or waited for, or that was there when it was opened. A _timeout_ms_ of 0 only looks. The call
returns early when the daemon stops or dies. The calls after that wait for a new daemon's first
sample, so a loop around it never spins.

A connection and its metrics are for one thread at a time. Give each thread its own.

# THE READING

_value_
	In base units. It is NaN unless the status is *HWTALLY_OK*.

_seconds_, _coverage_
	The time in which it was measured, and the share of that time and of the CPUs that was really
	counted. Multiplexing lowers the coverage.

_seq_, _instance_
	The sample's number and the daemon's run, as in the HTTP API. _seq_ is 0 before the first
	interval has ended.

_age_ns_, _time_ns_, _interval_ns_
	How long ago the sample ended; that moment since the Unix epoch; and the daemon's interval.

_reason_
	Why a value is missing. *hwtally_reason_name*() spells it as *hwtally*(1) does, and *hwtally
	doctor* says what to do about it.

_flags_
	*HWTALLY_FLAG_IMPLAUSIBLE* marks a value that cannot be true, and *HWTALLY_FLAG_PARTIAL* one
	that leaves out a part that could not be counted.

# RETURN VALUE

*hwtally_status_text*() gives a sentence for each of these.

*HWTALLY_OK*
	Success. It is 0.

*HWTALLY_MISSING*
	The daemon did not measure the value in this interval.

*HWTALLY_TIMEOUT*, *HWTALLY_INTERRUPTED*
	The wait ended without a new sample, at the timeout or by a signal.

*HWTALLY_STALE*
	The daemon is there, but its sample is older than one and a half intervals plus 100 ms.

*HWTALLY_STOPPED*, *HWTALLY_DEAD*
	The daemon has ended in good order, or without a word. A wait sees a death within 250 ms. A
	read alone sees it once the sample is stale.

*HWTALLY_NO_DAEMON*, *HWTALLY_DENIED*
	There is no such file, or the caller may not read it.

*HWTALLY_BAD_FILE*, *HWTALLY_BAD_VERSION*
	The file is cut, garbled or foreign, or has a layout that this library does not know. A
	reload of the daemon replaces a file that was cut or removed.

*HWTALLY_UNKNOWN_METRIC*, *HWTALLY_UNKNOWN_SCOPE*
	There is no such value. A read gives these while a reload has taken it away.

*HWTALLY_INVALID*, *HWTALLY_SYSTEM*
	An argument is NULL or negative; or the system refused, and _errno_ says why.

# NOTES

The library never prints or aborts, and starts no thread. So that a file that is cut while it is
mapped cannot kill the program, the first *hwtally_open*() installs a handler for SIGBUS. It passes
every other SIGBUS on to the handler that was there before. A program with a handler of its own
should install that first.

In a container, mount the run folder and not the file, which the daemon replaces. The container
must not shift CLOCK_MONOTONIC, or every sample counts as stale.

# EXAMPLE

```
struct hwtally *connection;
struct hwtally_metric *ipc;
struct hwtally_reading reading;

if (hwtally_open(NULL, &connection) || hwtally_find(connection, "cpu.ipc", "cpu3", &ipc))
	return 1;
while (working)
	if (!hwtally_wait(connection, 2000) && !hwtally_read(ipc, &reading))
		adapt(reading.value);
hwtally_close(connection);
```

# SEE ALSO

*hwtally*(1), *hwtallyd*(8)
