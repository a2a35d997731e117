hwtally-push(1)

# NAME

hwtally-push - send a node's totals to Prometheus or VictoriaMetrics

# SYNOPSIS

*hwtally push* [_OPTION_]... _WRITE_URL_

# DESCRIPTION

*hwtally push* reads what *hwtallyd*(8) has stored, and sends it by Prometheus remote write 1.0. The
series are those of the daemon's /metrics, summed over the node but for named devices, with the
labels *instance* (the host) and *job* (hwtally). They include the jobs that the caller may see.

For both engines, _WRITE_URL_ is http(s)://_HOST_:_PORT_/api/v1/write.

It keeps its place and its totals in a state file, which changes only after the engine has taken a
page. While the engine or the daemon is away, it tries again after 1 to 10 seconds, and afterwards
sends what was stored meanwhile. It may be killed at any moment: a page that is sent again holds
the same samples.

Counters go on across restarts of the daemon. They start again at 0 only with a new database. Gauges
are over the time since the sample before.

The total of a series that has been missing for a day, such as that of an unmounted file system, is
dropped from the state. If the series returns, it begins at 0.

Without a state file it starts at the database's first interval, so that the totals come out as
they did before. If that interval has expired, it starts at the present, from 0.

# OPTIONS

*--state* _FILE_
	The default is push.json in the daemon's default state folder: /var/lib/hwtally for root, and
	otherwise $XDG_STATE_HOME/hwtally. Each engine needs a file of its own. _FILE_.lock and
	_FILE_.new are beside it.

*--interval* _DURATION_
	The time between samples, in whole seconds up to 5m. The default is 15s. A sample reaches the
	engine up to one interval after it ends.

*--backfill* _DURATION_
	Sends no sample that is older; the first that is sent holds their counts. The default is 24h.

*--label* _NAME_=_VALUE_
	Adds a label to every series that has none of that name, or replaces *instance* or *job*. It
	may be repeated. Names that say what a value is of, such as *metric*, *jobid*, or *gpu* with a
	number, are refused.

*--once*
	Sends the intervals that are complete, and exits. It does not try again.

*--write-token-file* _FILE_
	Holds a bearer token for the engine. It is read for each request.

*--write-password-file* _FILE_
	Holds the password for basic authentication, as the user in https://_USER_@_HOST_/. It is read
	for each request. A password in the URL works too, but *ps*(1) shows it.

*--write-header* _HEADER_
	A further header, such as 'X-Scope-OrgID: hpc'. It may be repeated. Remote write reserves
	Content-Encoding, Content-Type, User-Agent and X-Prometheus-Remote-Write-Version.

*--write-ca-file* _FILE_
	Trusts only these authorities for the engine's certificate, in place of the system's.

*--write-cert-file* _FILE_, *--write-key-file* _FILE_
	A client certificate and its key, as PEM.

*--url*, *--token-file* and *--ca-file* are about the daemon; see *hwtally*(1). The variables
https_proxy, http_proxy and no_proxy apply, except to loopback. Redirects are not followed.

# LATE SAMPLES

VictoriaMetrics takes late samples within its *-retentionPeriod*, and needs no setting. Give it
*-dedup.minScrapeInterval=1ms*, or it keeps both copies of a page that was sent twice.

Prometheus needs *--web.enable-remote-write-receiver*. It takes samples up to an hour older than
its newest. For longer outages, put this in its configuration (version 2.39 or later):

```
storage:
  tsdb:
    out_of_order_time_window: 24h
```

If the engine rejects a page (400, 409 or 422) but takes an empty request, push sends the newest
part of the page that it does take, logs the reason, and counts the rest in
*hwtally_push_rejected_samples_total*. The node's totals stay right. Every other failure is
retried, and nothing is skipped. After a 413, pages are halved.

# SYSTEMD

hwtally-push.service runs once /etc/hwtally/push.conf exists:

```
WRITE_URL=https://metrics.example.org/api/v1/write
OPTIONS=--write-token-file /run/credentials/hwtally-push.service/token
```

The unit copies the root-only files push-token, push-password and push-key from /etc/hwtally to
that folder, as token, password and key. It runs as a user of its own in the group hwtally, and
keeps its state in /var/lib/hwtally-push.

# EXIT STATUS

0 after SIGTERM or SIGINT, and 2 for wrong usage. 1 if the state file cannot be used; with *--once*,
also for any failure or rejected sample.

# SEE ALSO

*hwtally*(1), *hwtallyd*(8), and cluster.md in the manual
