-- Format 2: every job has records of its own, which outlast keep_raw as minutes.

-- By time, so that a flush writes the same few pages however many jobs there are.
DROP INDEX job_intervals_by_job;
CREATE INDEX job_intervals_by_time ON job_intervals (end_us, job);

-- The sum of a job's expired intervals that end in one minute. The columns are as above.
CREATE TABLE job_minutes (
	id INTEGER PRIMARY KEY,
	job INTEGER NOT NULL,
	end_us INTEGER NOT NULL,
	layout INTEGER NOT NULL,
	recorded_ns INTEGER NOT NULL,
	record BLOB NOT NULL,
	checksum INTEGER NOT NULL
);
CREATE INDEX job_minutes_by_time ON job_minutes (end_us, job);

-- The layouts that cgroups have had. They are few, and stay, since a job's row names only its last.
CREATE TABLE cgroup_layouts (layout INTEGER PRIMARY KEY);

-- The lowest and highest value of an interval on each device, whose key is the series' scope. A
-- series that was steady has no row. Series 0 stands for the lengths of the intervals, in seconds.
CREATE TABLE minute_extremes (
	seq INTEGER NOT NULL, -- of a batch in tier 4
	series INTEGER NOT NULL,
	min REAL,
	max REAL,
	PRIMARY KEY (seq, series)
) WITHOUT ROWID;

-- The newest span that has the series, so that those of devices which have gone can expire.
ALTER TABLE series ADD COLUMN span INTEGER;

-- The top processes of a stretch of time. After keep_raw, ten minutes of rows are merged into one.
CREATE TABLE process_stretches (
	id INTEGER PRIMARY KEY,
	merged INTEGER NOT NULL,
	from_us INTEGER NOT NULL,
	to_us INTEGER NOT NULL,
	watched_us INTEGER NOT NULL,
	recorded_ns INTEGER NOT NULL,
	bytes INTEGER NOT NULL,
	processes TEXT NOT NULL, -- JSON
	checksum INTEGER NOT NULL
);
CREATE INDEX process_stretches_by_time ON process_stretches (merged, to_us, from_us, bytes);
