hwtallyd(8)

# NAME

hwtallyd - count what a node does, keep the history, and serve both over HTTP

# SYNOPSIS

*hwtallyd* [_OPTION_]...

# DESCRIPTION

*hwtallyd* reads the node's performance counters at a fixed interval, stores them in an SQLite
database, and answers *hwtally*(1), *curl*(1) and Prometheus. It stays in the foreground, logs to
standard error, and needs no configuration.

What it cannot measure does not stop it. Such a metric is missing, with a reason and a remedy.
Without permission for *perf_event_open*(2) it still gives what _/proc_ has.

# OPTIONS

Options come after the files, and so override them.

*-c*, *--config* _FILE_
	Read _FILE_ in place of the default. If it is named _hwtally.conf_, the _conf.d_ beside it is
	read too. *-c /dev/null* reads nothing.

*--listen* _ADDR_
	The same as *listen* in *[http]*: _HOST_:_PORT_ or *unix:*_PATH_. It may be repeated.

*--db* _FILE_
	The same as *path* in *[store]*.

*--run-dir* _DIR_
	The folder for the default socket and the other files that last no longer than a boot. Only
	one daemon can use it. Given *--listen*, *--db* and *--run-dir*, the daemon writes nowhere
	else, so several can run side by side.

*--interval* _DURATION_
	The same as *interval* in *[sample]*.

*--event* [_NAME_=]_SPEC_
	Further lines of *[events]*, typed and named as for *-e* in *hwtally-run*(1).

*--set* _SECTION_._KEY_=_VALUE_
	Sets any key of *hwtally.conf*(5).

*--user* _NAME_
	When started as root, become this user (a name or a number), with its groups, once the
	listeners are bound. Folders that the daemon creates become that user's. With or without
	it, every capability stays behind in the helper process *hwtally-opener*; see
	_docs/security.md_.

*--check*
	Check the configuration, with its events, formulas, tokens and certificate, and exit. It
	opens no counter and writes nothing.

*-h*, *--help*; *-V*, *--version*
	Show a summary of the options, or the version.

# SIGNALS

*SIGHUP*
	Reads the configuration again. If it has a mistake, the daemon logs it and keeps the old
	one. A series that has not changed loses no count.

*SIGTERM*, *SIGINT*
	Ends streams and waiting requests with a reason, stores the rest, and exits.

# FILES

The daemon creates the folders that it needs, and replaces a socket that nothing answers on.

[[ *What*
:[ *For root*
:[ *For an ordinary user*
|  configuration
:  /etc/hwtally
:  $XDG_CONFIG_HOME/hwtally
|  hwtally.db
:  /var/lib/hwtally
:  $XDG_STATE_HOME/hwtally
|  api.sock, values.shm
:  /run/hwtally
:  $XDG_RUNTIME_DIR/hwtally

Without those variables, the folders are in _~/.config_, _~/.local/state_ and _~/.cache_. In a build
from source, _/etc_ is the one that *configure* chose; *--help* shows it.

_values.shm_ holds the last interval's values for *libhwtally*(3), and has mode 0640. If the daemon
cannot create it, it goes on and says so in its log and in *hwtally status*.

Lustre's statistics and powercap's energy are *denied* to a daemon that is not root. For each,
_/usr/share/hwtally/opt-in_ has a drop-in file for the unit, which allows it without a capability.

# ENVIRONMENT

*NOTIFY_SOCKET*, *WATCHDOG_USEC*, *WATCHDOG_PID* and *JOURNAL_STREAM*, as *systemd*(1) sets them.

# EXIT STATUS

0 after a signal to stop; 2 for a mistake in an option or the configuration; 1 for any other failure,
such as a database that is in use, newer than the daemon, or another program's, or the death of
*hwtally-opener*. A full disk or a damaged database does not stop it. The database is renamed to
_FILE_*.damaged-*_N_, a new one is begun, and *hwtally status* says so.

# EXAMPLES

Count two more events and their ratio, on scratch paths:

```
hwtallyd --listen unix:/tmp/t/api.sock --db /tmp/t/db --run-dir /tmp/t \\
    --event minor=minor-faults --event major=major-faults \\
    --set 'metrics.major_share=major / (minor + major)'
hwtally --url unix:/tmp/t/api.sock watch -m 'event.*,major_share'
```

# SEE ALSO

*hwtally*(1), *libhwtally*(3), *hwtally.conf*(5), *perf_event_open*(2)
