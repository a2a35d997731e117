-- Format 1. docs/storage.md explains these tables and the bytes in a chunk.

CREATE TABLE node (
	id INTEGER PRIMARY KEY CHECK (id = 1),
	host TEXT NOT NULL,
	identity INTEGER NOT NULL -- random; tells this database from one that takes its place
);

-- The topology, counters and formulas that give records their meaning.
CREATE TABLE layouts (
	id INTEGER PRIMARY KEY,
	checksum INTEGER NOT NULL, -- of the JSON
	json TEXT NOT NULL
);

-- A run of intervals with one layout. Every interval has a number, its seq.
CREATE TABLE spans (
	seq INTEGER PRIMARY KEY, -- of its first interval
	layout INTEGER NOT NULL,
	sums_layout INTEGER      -- NULL if it has no sums
);

-- Successive records of one tier and span.
CREATE TABLE batches (
	tier INTEGER NOT NULL,        -- 0 raw, 1 raw sums, 2 minutes, 3 minute sums, 4 minute_values
	seq INTEGER NOT NULL,         -- of its first interval
	end_seq INTEGER NOT NULL,     -- one past its last
	span INTEGER NOT NULL,
	min_us INTEGER NOT NULL,      -- the earliest and latest end of an interval, in Unix microseconds
	max_us INTEGER NOT NULL,
	recorded_ns INTEGER NOT NULL, -- the length of all intervals so far: the clock for retention
	n_records INTEGER NOT NULL,
	n_columns INTEGER NOT NULL,
	in_journal INTEGER NOT NULL,  -- 1: its chunks are in journal; 0: in chunks
	chunk INTEGER NOT NULL,       -- the id of its first chunk
	bytes INTEGER NOT NULL,       -- about what it takes in the file
	checksum INTEGER NOT NULL,    -- of the columns above
	PRIMARY KEY (tier, seq)
) WITHOUT ROWID;

-- Not those in the journal, which are the last of their tier: a flush would write one more page.
CREATE INDEX batches_by_time ON batches (tier, max_us, min_us, end_seq, in_journal)
WHERE in_journal = 0 AND tier < 4;

CREATE TABLE journal (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE chunks (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);

CREATE TABLE series (
	id INTEGER PRIMARY KEY,
	metric TEXT NOT NULL,
	scope TEXT NOT NULL,
	unit TEXT NOT NULL,
	UNIQUE (metric, scope, unit)
);

CREATE TABLE minute_values (
	seq INTEGER NOT NULL, -- of a batch in tier 4
	series INTEGER NOT NULL,
	mean REAL,
	min REAL,
	max REAL,
	coverage REAL NOT NULL,
	seconds REAL NOT NULL,
	reason TEXT,
	flags TEXT,
	PRIMARY KEY (seq, series)
) WITHOUT ROWID;

-- Node and socket metrics for each minute. The time is the minute's end, in UTC.
CREATE VIEW metric_minutes AS
SELECT datetime((max_us + 59999999) / 60000000 * 60, 'unixepoch') AS time,
       metric, scope, unit, mean, min, max, coverage, seconds, reason, flags
FROM batches
CROSS JOIN minute_values ON minute_values.seq = batches.seq
CROSS JOIN series ON series.id = minute_values.series
WHERE tier = 4;

-- One row for each job. The report is the JSON that GET /v1/jobs/ID gives.
CREATE TABLE jobs (
	key INTEGER PRIMARY KEY,      -- grows with the start; a reused id has a new one
	uid INTEGER,
	start_us INTEGER NOT NULL,
	stop_us INTEGER,              -- NULL while it runs
	recorded_ns INTEGER NOT NULL, -- as in batches, when the row was written
	bytes INTEGER NOT NULL,
	layout INTEGER,               -- of its own events, if it has any
	id TEXT NOT NULL,
	state TEXT,                   -- what finds a running job again after a restart
	report TEXT NOT NULL,
	n_places INTEGER NOT NULL,    -- its rows in job_places
	checksum INTEGER NOT NULL     -- of the columns above
);
CREATE INDEX jobs_by_id ON jobs (id);
CREATE INDEX jobs_by_age ON jobs (recorded_ns) WHERE stop_us IS NOT NULL;
CREATE INDEX jobs_by_time ON jobs (stop_us, start_us, uid);
CREATE INDEX jobs_by_layout ON jobs (layout) WHERE layout IS NOT NULL;

-- The CPUs of a job, from one time until that of its next row or its stop.
CREATE TABLE job_places (
	job INTEGER NOT NULL,
	from_us INTEGER NOT NULL,
	owned INTEGER NOT NULL,
	cpus TEXT NOT NULL,
	checksum INTEGER NOT NULL, -- of the columns above
	PRIMARY KEY (job, from_us)
) WITHOUT ROWID;

-- What a job's own events counted: one record, as little-endian 64-bit words.
CREATE TABLE job_intervals (
	id INTEGER PRIMARY KEY,
	job INTEGER NOT NULL,
	end_us INTEGER NOT NULL,
	layout INTEGER NOT NULL,
	recorded_ns INTEGER NOT NULL,
	record BLOB NOT NULL,
	checksum INTEGER NOT NULL -- of the columns above, but for id
);
CREATE INDEX job_intervals_by_job ON job_intervals (job, end_us);
