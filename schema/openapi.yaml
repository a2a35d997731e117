openapi: 3.1.0
info:
  title: hwtally
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    Live and stored performance counters of one Linux node. Values are in base units, and counts are
    rates per second. A value that was not measured is null, with a reason. Output times are RFC 3339
    in UTC and mark an interval's end. An unknown or repeated parameter is a 400. Later versions may
    add members to any object. docs/security.md says who may call what.
servers:
  - url: http://127.0.0.1:7460
security: [{}, {token: []}]

paths:
  /v1/snapshot:
    get:
      summary: One reading of many metrics
      parameters:
        - $ref: "#/components/parameters/metrics"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/timeout"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/interval"
      responses:
        "200":
          description: The latest interval. Before the first, seq is 0 and values are warming_up.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Snapshot"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "410": {$ref: "#/components/responses/TooOld"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/value/{metric}:
    get:
      summary: One reading of one metric, as a bare number
      parameters:
        - {name: metric, in: path, required: true, schema: {type: string}, example: cpu.ipc}
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/timeout"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/interval"
      responses:
        "200":
          description: The number and a newline. A query that gives several values is a 400.
          headers:
            Hwtally-Seq: {required: true, schema: {type: integer}}
            Hwtally-Instance: {required: true, schema: {type: string}}
            Hwtally-Age:
              description: Seconds since the interval ended
              required: true
              schema: {type: number}
            Hwtally-Seconds:
              description: For how long the value was measured
              required: true
              schema: {type: number}
            Hwtally-Coverage: {required: true, schema: {type: number}}
            Hwtally-Flags: {schema: {$ref: "#/components/schemas/Flag"}}
          content:
            text/plain:
              schema: {type: string, pattern: "^-?[0-9][0-9.e+-]*\\n$"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "410": {$ref: "#/components/responses/TooOld"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503":
          description: The value is missing, and code is its reason; or the daemon is stalled or stopping.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/stream:
    get:
      summary: A snapshot for each interval, as server-sent events
      parameters:
        - $ref: "#/components/parameters/metrics"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/interval"
      responses:
        "200":
          description: |
            Each "data:" line is a snapshot that starts where the one before ended. Lines that start
            with ":" only keep the connection alive. If the daemon ends the stream, the last event
            is named "error" and its data is an Error.
          content:
            text/event-stream:
              schema: {type: string}
              x-data-schema: {$ref: "#/components/schemas/Snapshot"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}

  /v1/history:
    get:
      summary: Stored series
      description: An interval belongs to the step that holds its end. Downtime is null.
      parameters:
        - $ref: "#/components/parameters/metrics"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
        - name: from
          in: query
          description: >-
            RFC 3339, Unix seconds, "now", an offset such as -10m or "2h ago", or a day or time of day
            with its zone, such as "yesterday UTC" or 11:30Z. An hour before "to" by default.
          schema: {type: string}
        - {name: to, in: query, schema: {type: string, default: now}}
        - name: step
          in: query
          description: A duration. By default the finest that fits the limit on points; past that limit, the 400 names a step that fits.
          schema: {type: string}
        - name: total
          in: query
          description: One step for the whole range, and a count for each series that adds up.
          schema: {enum: ["yes", "no"], default: "no"}
        - name: stat
          in: query
          description: >-
            min and max give the lowest and highest value of an interval in each step, or null
            where that was not kept. Jobs have only the mean.
          schema: {enum: [mean, min, max], default: mean}
        - {name: format, in: query, schema: {enum: [json, csv], default: json}}
        - name: layout
          in: query
          description: For CSV. wide has a column for each series; long has a record for each value.
          schema: {enum: [wide, long], default: wide}
      responses:
        "200":
          description: The series
          content:
            application/json:
              schema: {$ref: "#/components/schemas/History"}
            text/csv:
              schema: {type: string, pattern: "^time,seconds,[^\\n]*\\r\\n"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/totals:
    get:
      summary: Stored counts from a cursor on, under the names of /metrics
      description: >
        Points come in the order in which they were stored, whatever the clock did. Their counts,
        added up, are the running totals of the node and of the jobs that the caller may see. A
        point is given once the next has begun, and is the same whenever it is read. A caller
        without the right to fast readings gets 403 for a cursor that splits a second.
      parameters:
        - name: after
          in: query
          description: >
            The cursor of the page before. Without it, the first page starts at the database's
            first interval, or if that has expired, at the present.
          schema: {type: string}
        - name: from
          in: query
          description: A time, as for /v1/history. What ends before its minute comes in few, long points that are marked early.
          schema: {type: string}
        - {name: step, in: query, description: "Whole seconds, up to 5m", schema: {type: string, default: 15s}}
        - {name: limit, in: query, description: Points in a page, schema: {type: integer, minimum: 1, maximum: 1000, default: 120}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Totals"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/metrics:
    get:
      summary: The catalog
      parameters:
        - $ref: "#/components/parameters/metrics"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
      responses:
        "200":
          description: Each metric once. Whether it is available comes from the latest interval.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Catalog"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /v1/topology:
    get:
      summary: The parts of the node, by the names that scope takes
      responses:
        "200":
          description: Every CPU that the daemon has seen, online or not, and its devices.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Topology"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /v1/status:
    get:
      summary: The daemon's own cost and health
      responses:
        "200":
          description: The status
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /v1/jobs:
    get:
      summary: The running and finished jobs that the caller may see
      parameters:
        - {name: state, in: query, description: "Only those in this state.", schema: {enum: [running, finished]}}
        - {name: kind, in: query, description: "Only those of this kind.", schema: {enum: [slurm, pbs, container, cgroup, run]}}
        - {name: user, in: query, description: "A name or a uid.", schema: {type: string}}
        - {name: from, in: query, description: "Only those that had not stopped by this time.", schema: {type: string}}
        - {name: to, in: query, description: "Only those that had started by this time.", schema: {type: string}}
        - {name: sort, in: query, description: "start, stop, job, user, wallclock or the metric of a row. A minus sign in front descends.", schema: {type: string, default: -start}}
        - {name: limit, in: query, description: "Up to 10000.", schema: {type: integer, default: 100}}
        - {name: metrics, in: query, description: "Shell patterns that pick the rows of a report. All by default.", schema: {type: string}}
      responses:
        "200":
          description: Their reports.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Jobs"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}
    post:
      summary: Count a waiting child of the caller, and its descendants, as a job
      parameters:
        - {name: pid, in: query, required: true, description: "A child of the calling process, of the same user. Only over the Unix socket.", schema: {type: integer}}
        - {name: command, in: query, description: "For the report.", schema: {type: string}}
        - {name: events, in: query, description: "Up to 16 lines of NAME=SPEC.", schema: {type: string}}
        - {name: interval, in: query, description: "How often its events are read, from 10ms to 1m. Below 100ms it needs [access] fast.", schema: {type: string}}
        - {name: until, in: query, description: "A time after which the caller no longer waits. The daemon then refuses with 504, since it would miss the first counts.", schema: {type: string}}
      responses:
        "201":
          description: It is being counted. Counting stops within a second of its process, and about 5 s later it ends by itself.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/jobs/{id}:
    get:
      summary: The report of one job
      parameters:
        - {name: id, in: path, required: true, description: "The newest job of this id, or self.", schema: {type: string}}
        - {name: metrics, in: query, description: "Shell patterns that pick the rows of a report. All by default.", schema: {type: string}}
      responses:
        "200":
          description: Its totals so far.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}
    post:
      summary: Announce a batch job, tell a run's usage, or end a job
      description: A user may tell of a run of their own, and end it. The rest is for operators.
      parameters:
        - {name: id, in: path, required: true, description: "The newest job of this id, or self.", schema: {type: string}}
        - {name: uid, in: query, description: "Its owner. Without end, this announces a new job.", schema: {type: integer}}
        - {name: gpus, in: query, description: "With an announcement, a comma list of the PCI addresses of its GPUs; at most 64.", schema: {type: string}}
        - {name: command, in: query, description: "For the report.", schema: {type: string}}
        - {name: end, in: query, description: "yes to end it.", schema: {type: string}}
        - {name: exit_status, in: query, description: "With end.", schema: {type: integer}}
        - {name: outcome, in: query, description: "With end. Without it, an exit_status above 0 means failed, and 0 means completed for a run and unknown for any other job.", schema: {enum: [completed, failed, signalled, timeout, cancelled, out_of_memory, unknown]}}
        - {name: signal, in: query, description: "With end, the number of the signal that ended it.", schema: {type: integer}}
        - {name: hosts, in: query, description: "All hosts of a batch job, such as n[01-04].", schema: {type: string}}
        - {name: user_time, in: query, description: "Of a run, a duration.", schema: {type: string}}
        - {name: system_time, in: query, description: "Of a run, a duration.", schema: {type: string}}
        - {name: peak_memory, in: query, description: "Of a run, in bytes.", schema: {type: integer}}
        - {name: usage, in: query, description: "Of a run, a JSON object of what else its client has measured. Without end, the figures are those so far, and stand for 2.5 s. Each member is optional: start_ns, stop_ns, wallclock, page_faults, context_switches, stolen_share, survivors, cpu_coverage, peak_estimated, memory_used (now, or with end the mean), memory_coverage and memory_estimated.", schema: {type: string}}
      responses:
        "200":
          description: Its report, which after an end is final. An empty object for a usage without end.
          content:
            application/json:
              schema: {oneOf: [{$ref: "#/components/schemas/Report"}, {type: object, maxProperties: 0}]}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}

  /v1/processes:
    get:
      summary: The processes that used most CPU, memory and I/O, of those that the caller may see
      description: |
        Without from and to, the answer covers the time between the daemon's last two looks. With
        either, it covers the stored stretches that overlap the period, each as a whole.
      parameters:
        - {name: from, in: query, description: "A time. With only to, an hour before that.", schema: {type: string}}
        - {name: to, in: query, description: "A time. With only from, now.", schema: {type: string}}
        - {name: sort, in: query, description: "cpu, memory, io or the metric of a row. The largest comes first; a rate goes by its count, and memory by its peak.", schema: {type: string, default: cpu}}
        - {name: limit, in: query, description: "Up to 500.", schema: {type: integer, default: 20}}
      responses:
        "200":
          description: The processes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Processes"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/TooMany"}
        "504": {$ref: "#/components/responses/Timeout"}

  /v1/pauses:
    get:
      summary: The pauses in force
      responses:
        "200":
          description: The hardware counters are closed while there is at least one.
          content:
            application/json:
              schema:
                type: object
                required: [pauses]
                properties:
                  pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
    post:
      summary: Lend the hardware counters to a profiler
      parameters:
        - {name: for, in: query, description: A duration of up to 30d., schema: {type: string, default: 1h}}
        - {name: scope, in: query, description: "node, or job:ID for the core counters on the CPUs that the job owns. Who may not pause the node gets job:self.", schema: {type: string}}
      responses:
        "201":
          description: The counters are closed. The pause survives a restart of the daemon, but not of the node.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Pause"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}

  /v1/pauses/{id}:
    delete:
      summary: End a pause
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: It has ended. If it was the last, the counters are open again.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Pause"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}

  /:
    get:
      summary: The dashboard
      responses:
        "200":
          description: Its page, which needs no token and asks for one if the API does.
          content:
            text/html:
              schema: {type: string, pattern: "^<!doctype html>"}

  /web/{file}:
    get:
      summary: A file that the dashboard's page loads
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}, example: main.js}
      responses:
        "200":
          description: The names of these files may change in any version.
          content:
            text/javascript: {schema: {type: string}}
            text/css: {schema: {type: string}}
            image/svg+xml: {schema: {type: string}}
        "404": {$ref: "#/components/responses/NotFound"}

  /healthz:
    get:
      summary: Whether the daemon is sampling
      responses:
        "200":
          description: A full interval has been published, and recently.
          content:
            text/plain:
              schema: {const: "ok\n"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      summary: Prometheus text
      parameters:
        - $ref: "#/components/parameters/metrics"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/scope"
      responses:
        "200":
          description: Format 0.0.4. docs/api.md lists the families.
          content:
            text/plain:
              schema: {type: string, pattern: "^# HELP "}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    metrics:
      name: metrics
      in: query
      description: A comma list of names and shell patterns, such as cpu.ipc,gpu.*. All by default.
      schema: {type: string}
    by:
      name: by
      in: query
      description: The level to sum at. A metric that is not measured so finely comes at its own finest.
      schema: {enum: [node, socket, numa, core, cpu, gpu, device, job], default: node}
    scope:
      name: scope
      in: query
      description: The part of the node to look at, such as cpu0-15,gpu0, net:eth0 or socket1; or jobs, such as job:4711 or job:self.
      schema: {type: string}
    window:
      name: window
      in: query
      description: A duration of up to 60s, rounded to whole intervals. One interval by default.
      schema: {type: string}
    after:
      name: after
      in: query
      description: Wait for an interval with a higher seq than this.
      schema: {type: integer}
    timeout:
      name: timeout
      in: query
      description: How long to wait, up to 5m. By default 10s more than an interval.
      schema: {type: string}
    since:
      name: since
      in: query
      description: Everything after the interval with this seq, which may be up to 60s old. It waits for at least one interval.
      schema: {type: integer}
    interval:
      name: interval
      in: query
      description: |
        A duration. From 1ms to just under the daemon's interval, the values come from a fast sampler
        with a seq of its own, which lives while such requests keep coming. A longer one is rounded
        to whole intervals of the daemon.
      schema: {type: string}

  responses:
    Mistake:
      description: The request has a mistake, which the sentence names.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    Unauthorized: {description: The token is missing or wrong., content: *error}
    Forbidden: {description: This caller may not do that., content: *error}
    NotFound: {description: There is no such thing., content: *error}
    TooOld: {description: That seq is no longer kept., content: *error}
    TooMany: {description: A limit is reached; the sentence gives it., content: *error}
    Unavailable: {description: "The daemon is starting, stalled or stopping.", content: *error}
    Timeout: {description: Nothing came in time., content: *error}

  schemas:
    Time: {type: string, pattern: "^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{6}Z$"}
    OptionalTime:
      oneOf: [{$ref: "#/components/schemas/Time"}, {type: "null"}]
    Share: {type: number, minimum: 0, maximum: 1}
    Reason:
      enum: [unsupported, denied, busy, waiting, paused, idle, not_scheduled, offline, lost, warming_up, undefined]
    Flag:
      enum: [implausible, shared, estimated, partial]
    Flags: {type: array, items: {$ref: "#/components/schemas/Flag"}}

    Error:
      type: object
      additionalProperties: false
      required: [error, code]
      properties:
        error: {type: string, description: One sentence}
        code: {type: string, examples: [unknown_metric]}
        reason: {$ref: "#/components/schemas/Reason"}

    SeriesNumbers:
      type: object
      description: Each key is a series as /metrics spells it
      additionalProperties: {type: number}
    SeriesLabels:
      type: object
      description: The labels of each series, with its family as __name__, and without those that are empty
      additionalProperties: {type: object, required: [__name__], additionalProperties: {type: string}}

    Totals:
      type: object
      additionalProperties: false
      required: [host, instance, now, daemon_totals, daemon_values, daemon_labels, points, labels, cursor, more, lost, database]
      properties:
        host: {type: string}
        instance: {type: string}
        now: {$ref: "#/components/schemas/Time"}
        daemon_totals: {$ref: "#/components/schemas/SeriesNumbers", description: The daemon's own counters at this moment}
        daemon_values: {$ref: "#/components/schemas/SeriesNumbers"}
        daemon_labels: {$ref: "#/components/schemas/SeriesLabels"}
        labels: {$ref: "#/components/schemas/SeriesLabels", description: Of each series in the points}
        cursor: {type: string}
        more: {type: boolean, description: Further points are stored already}
        lost: {type: integer, description: Intervals after the cursor that had expired}
        database:
          enum: [same, new, rewound]
          description: A new one is read from its start. One that has gone back is read from the cursor's time.
        points:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [start, time, early, counts, values, jobs]
            properties:
              start: {$ref: "#/components/schemas/Time"}
              time: {$ref: "#/components/schemas/Time"}
              early: {type: boolean}
              counts: {$ref: "#/components/schemas/SeriesNumbers", description: What each counter grew by}
              values: {$ref: "#/components/schemas/SeriesNumbers", description: Each gauge over the point}
              jobs:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [key, start, ended, counts, values, totals, summary]
                  properties:
                    key: {type: string, description: Tells jobs with one id apart}
                    start: {$ref: "#/components/schemas/Time"}
                    ended: {type: boolean}
                    counts: {$ref: "#/components/schemas/SeriesNumbers"}
                    values: {$ref: "#/components/schemas/SeriesNumbers"}
                    totals: {$ref: "#/components/schemas/SeriesNumbers", description: "Counters since the job's start, from a report that was stored in this point"}
                    summary: {$ref: "#/components/schemas/SeriesNumbers", description: The gauges of that report}

    Snapshot:
      type: object
      additionalProperties: false
      required: [host, instance, seq, time, seconds, values]
      properties:
        host: {type: string}
        instance: {type: string, description: Changes at each start of the daemon}
        seq: {type: integer}
        time: {$ref: "#/components/schemas/Time"}
        seconds: {type: number}
        skipped: {type: integer, description: "In a stream, how many further intervals this one covers because the reader fell behind"}
        values: {type: array, items: {$ref: "#/components/schemas/Value"}}

    Value:
      type: object
      additionalProperties: false
      required: [metric, scope, value, unit]
      properties:
        metric: {type: string}
        scope: {type: string, examples: [node, socket0, "cpu0-3,cpu8"]}
        value: {type: [number, "null"]}
        unit: {type: string}
        coverage: {$ref: "#/components/schemas/Share"}
        seconds: {type: number, description: "For how long it was measured, if that is not the snapshot's time"}
        flags: {$ref: "#/components/schemas/Flags"}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string, minLength: 1}
        cause: {type: string, description: "A code, where the cause has a known remedy: no_core_pmu, no_module:NAME, withheld, paranoid or forbidden"}
      if: {properties: {value: {type: "null"}}}
      then: {required: [reason, detail]}
      else: {required: [coverage]}

    History:
      type: object
      additionalProperties: false
      required: [host, from, to, step, times, seconds, series]
      properties:
        host: {type: string}
        from: {$ref: "#/components/schemas/Time"}
        to: {$ref: "#/components/schemas/Time"}
        step: {type: [number, "null"], description: Seconds; null for the samples as they were taken}
        stat: {enum: [min, max], description: Left out if the values are means}
        times: {type: array, items: {$ref: "#/components/schemas/Time"}}
        seconds: {type: array, items: {type: number}}
        series: {type: array, items: {$ref: "#/components/schemas/Series"}}

    Series:
      type: object
      additionalProperties: false
      required: [metric, scope, unit, additive, values, seconds, coverage, reasons]
      properties:
        metric: {type: string}
        scope: {type: string}
        address: {type: string, description: The PCI address of the GPU that the series is of}
        unit: {type: string}
        additive: {type: boolean, description: Whether the mean times seconds is a count}
        values: {type: array, items: {type: [number, "null"]}}
        seconds: {type: array, items: {type: number}, description: For how long each value was measured}
        coverage: {type: array, items: {$ref: "#/components/schemas/Share"}}
        reasons:
          type: array
          items:
            oneOf: [{$ref: "#/components/schemas/Reason"}, {type: "null"}]
        flags: {$ref: "#/components/schemas/Flags"}
        count: {type: [number, "null"], description: With total}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string, description: "With reason, if the series has no value at all"}

    Catalog:
      type: object
      additionalProperties: false
      required: [host, instance, metrics]
      properties:
        host: {type: string}
        instance: {type: string}
        metrics:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [metric, unit, description, formula, events, prometheus, level, additive, available]
            properties:
              metric: {type: string}
              unit: {type: string}
              description: {type: string}
              formula: {type: [string, "null"]}
              events: {type: array, items: {type: string}}
              prometheus: {type: string}
              level: {type: [string, "null"], description: The finest at which it is measured}
              additive: {type: boolean}
              group: {type: string, description: "The built-in metrics that views show together, such as disk"}
              headline: {type: integer, description: Its place among the metrics that views show first}
              title: {type: string}
              warning:
                type: object
                description: The limits past which the dashboard warns of it.
                additionalProperties: false
                required: [text]
                properties:
                  text: {type: string}
                  above: {type: number}
                  below: {type: number}
                  share_of: {type: string, description: The metric that the limits are shares of}
              available: {type: boolean}
              reason: {$ref: "#/components/schemas/Reason"}
              detail: {type: string}

    Jobs:
      type: object
      additionalProperties: false
      required: [host, instance, report_dir, untracked, jobs]
      properties:
        host: {type: string}
        instance: {type: string}
        report_dir: {type: [string, "null"]}
        untracked: {type: integer, description: Running jobs that have no counters}
        jobs: {type: array, items: {$ref: "#/components/schemas/Report"}}

    Report:
      type: object
      additionalProperties: false
      required: [job, kind, state, user, uid, command, hosts, start, stop, wallclock, tasks, exit_status,
                 outcome, signal, attribution, cpus, n_cpus, rows]
      properties:
        job: {type: string}
        kind: {enum: [slurm, pbs, container, cgroup, run]}
        state: {enum: [running, finished]}
        user: {type: [string, "null"]}
        uid: {type: [integer, "null"]}
        command: {type: [string, "null"]}
        hosts: {type: array, items: {type: string}}
        start: {$ref: "#/components/schemas/Time"}
        stop: {$ref: "#/components/schemas/OptionalTime"}
        wallclock: {type: number}
        tasks: {const: 1}
        exit_status: {type: [integer, "null"]}
        outcome:
          enum: [completed, failed, signalled, timeout, cancelled, out_of_memory, unknown, null]
          description: Null while it runs
        signal: {type: [string, "null"], description: "That ended it, such as SIGKILL"}
        allocated_hosts: {type: string, description: "All hosts of a batch job, if its prolog or epilog named them, such as n[01-04]"}
        attribution: {enum: [cpus, cgroup, task, none], description: Where its counts come from}
        cpus: {type: string, description: "That it could run on, such as 0-3,8"}
        n_cpus: {type: integer}
        gpus: {type: array, items: {type: string}, description: "The PCI addresses of the GPUs that it was given or has used"}
        gpus_shared: {type: boolean, description: "With gpus, whether another job or process had one of them meanwhile"}
        gpu_holds:
          type: array
          description: On a node with GPUs, the times in which it gets each GPU's values
          items:
            type: object
            additionalProperties: false
            required: [address, basis, from, to]
            properties:
              address: {type: string}
              basis: {enum: [given, used, assumed], description: "By its scheduler, by one of its processes, or because the driver does not tell who uses the GPU"}
              from: {$ref: "#/components/schemas/OptionalTime", description: Null for the job's start}
              to: {$ref: "#/components/schemas/OptionalTime", description: Null for the job's end}
        gpu_faults:
          type: array
          description: The first 100 Xid errors of its GPUs
          items:
            type: object
            additionalProperties: false
            required: [time, scope, xid]
            properties:
              time: {$ref: "#/components/schemas/Time"}
              scope: {type: string, description: "The GPU, by its number at that time, such as gpu0"}
              xid: {type: integer}
        rows: {type: array, items: {$ref: "#/components/schemas/ReportRow"}}
        findings: {type: array, items: {type: string}, description: "The sentences that end its banner; not in a list of jobs"}

    ReportRow:
      type: object
      additionalProperties: false
      required: [metric, unit, total]
      properties:
        metric: {type: string}
        unit: {type: string}
        total: {type: [number, "null"]}
        avg: {type: number}
        min: {type: number}
        max: {type: number}
        cumulative: {type: number, description: The count behind a rate that adds up}
        seconds: {type: number}
        weight: {type: number, description: "Of a ratio: its divisor over the job, or else the time of its CPUs or GPUs"}
        coverage: {$ref: "#/components/schemas/Share"}
        flags: {$ref: "#/components/schemas/Flags"}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}

    Processes:
      type: object
      required: [host, instance, from, to, seconds, processes]
      properties:
        host: {type: string}
        instance: {type: string}
        from: {$ref: "#/components/schemas/OptionalTime"}
        to: {$ref: "#/components/schemas/OptionalTime"}
        seconds: {type: number, description: In which processes were watched. With 0 there are no times.}
        processes:
          type: array
          items:
            type: object
            required: [pid, user, uid, command, job, start, rows]
            properties:
              pid: {type: integer}
              user: {type: [string, "null"]}
              uid: {type: integer, description: The effective one.}
              command: {type: [string, "null"], description: "Up to 240 bytes. A name in brackets stands for a command line that is empty or could not be read."}
              job: {type: [string, "null"]}
              start: {$ref: "#/components/schemas/OptionalTime"}
              rows:
                description: >-
                  cpu.used, memory.used, memory.peak, io.read and io.write, each over its own
                  seconds. With the flag partial, cumulative and the peak are lower bounds.
                type: array
                items: {$ref: "#/components/schemas/ReportRow"}

    Topology:
      type: object
      additionalProperties: false
      required: [host, instance, cpus, cores, numa_nodes, sockets, devices]
      properties:
        host: {type: string}
        instance: {type: string}
        cpus:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [scope, core, numa, socket]
            properties: {scope: {type: string}, core: {type: string}, numa: {type: string}, socket: {type: string}}
        cores: {$ref: "#/components/schemas/CpuGroups"}
        numa_nodes: {$ref: "#/components/schemas/CpuGroups"}
        sockets: {$ref: "#/components/schemas/CpuGroups"}
        devices:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [scope, kind, key]
            properties:
              scope: {type: string}
              kind: {type: string, description: Such as gpu or net}
              key: {type: string, description: "What stays the same when numbers shift, such as a GPU's PCI address"}

    CpuGroups:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [scope, cpus]
        properties: {scope: {type: string}, cpus: {type: string, description: "Such as 0-3,8"}}

    Pause:
      type: object
      additionalProperties: false
      required: [id, uid, from, until]
      properties:
        id: {type: string}
        uid: {type: [integer, "null"], description: Null for a caller over TCP}
        job: {type: string, description: Absent for a pause of the whole node}
        from: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}

    Status:
      type: object
      additionalProperties: false
      required: [host, instance, version, pid, started, uptime, interval, seq, late_ticks, cpu_seconds,
                 resident_bytes, cpus, gpus, streams, fast_samplers, notes, pauses, store]
      properties:
        host: {type: string}
        instance: {type: string}
        version: {type: string}
        pid: {type: integer}
        started: {$ref: "#/components/schemas/Time"}
        may_see_jobs: {type: boolean, description: "Whether this caller may see jobs and processes, be it only their own."}
        uptime: {type: number}
        interval: {type: number}
        seq: {type: integer}
        late_ticks: {type: integer, description: Ticks that the sampler was too late for; their counts are in the next interval}
        cpu_seconds: {type: number}
        resident_bytes: {type: [integer, "null"]}
        cpus: {type: integer}
        gpus:
          type: array
          items:
            type: object
            required: [scope, address]
            properties: {scope: {type: string}, address: {type: string}}
        streams: {type: integer}
        fast_samplers: {type: integer}
        jobs: {type: integer, description: That are running}
        untracked_jobs: {type: integer, description: That have no counters}
        notes: {type: array, items: {type: string}, description: "What an admin should know, such as a remedy"}
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        store:
          type: [object, "null"]
          additionalProperties: false
          required: [path, size, max_size, stored, dropped, dropped_jobs, raw_from, minutes_from, error, damage]
          properties:
            path: {type: string}
            size: {type: integer}
            max_size: {type: integer}
            stored: {type: integer, description: Intervals since the daemon started}
            dropped: {type: integer}
            dropped_jobs: {type: integer, description: Jobs whose report could not be stored}
            raw_from: {$ref: "#/components/schemas/OptionalTime"}
            minutes_from: {$ref: "#/components/schemas/OptionalTime"}
            error: {type: [string, "null"], description: Why storing fails or stalls}
            damage: {type: [string, "null"], description: Names the damaged databases that are set aside}
