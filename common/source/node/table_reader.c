/* When a table is read, and on which thread. */
#include "source/node/table_reader.h"

#include "base/driver_thread.h"

#include <stdatomic.h>
#include <sys/param.h>

#define LONGEST_PERIOD_NS (10 * SECOND_NS) /* of a thread; no counter wraps twice in that */
#define FIRST_READING_NS (20 * MS_NS)	   /* for which a scan waits */
#define HELD_GRACE_NS (2 * SECOND_NS)	   /* by which a held reading may be overdue */

struct table_reader {
	atomic_int refs;
	struct host *host;
	struct node_table *table;
	struct files *files;
	unsigned int columns;
	int64_t interval_ns;
	bool threaded;

	pthread_mutex_t lock; /* for the rest; never held during a read that may wait */
	pthread_cond_t change;
	struct totals *totals;
	int64_t read_ns,
		asked_ns; /* the last times of reading the files, and of table_reader_read() */
	bool has_read, mixed, running, stopping;
};

static int64_t now(const struct table_reader *reader)
{
	return host_now(reader->host, CLOCK_MONOTONIC);
}

static void add_reading(struct table_reader *reader, const struct node_cell *cells)
{
	reader->read_ns = now(reader);
	reader->has_read = true;
	totals_add(reader->totals, cells, reader->read_ns);
	reader->mixed = reader->mixed || totals_are_mixed(reader->totals, reader->columns);
}

/*
 * The thread reads a little before the sampler is expected. So each interval has one reading, and
 * that belongs to nearly the same time as the sampler's own.
 */
static int64_t next_reading_ns(const struct table_reader *reader)
{
	int64_t interval_ns = MIN(reader->interval_ns, LONGEST_PERIOD_NS);
	int64_t period_ns = MAX(reader->table->spec->period_ns / interval_ns, 1) * interval_ns;
	int64_t lead_ns = MIN(period_ns, SECOND_NS) / 5;
	int64_t since_ns = reader->read_ns - reader->asked_ns + lead_ns + lead_ns / 2;

	return reader->asked_ns + (MAX(since_ns, 0) / period_ns + 1) * period_ns - lead_ns;
}

static void *run(void *opaque)
{
	struct table_reader *reader = opaque;

	pthread_mutex_lock(&reader->lock);
	while (!reader->stopping) {
		const struct node_cell *cells;

		WITHOUT_LOCK(reader, cells = files_read(reader->files));
		add_reading(reader, cells);
		pthread_cond_broadcast(&reader->change);
		driver_thread_wait_for(&reader->change, &reader->lock, &reader->stopping, true,
				       next_reading_ns(reader) - now(reader));
	}
	reader->running = false;
	pthread_cond_broadcast(&reader->change);
	pthread_mutex_unlock(&reader->lock);
	table_reader_unref(reader);
	return NULL;
}

/* Nobody joins the thread, since a read may never return. It has a reference of its own. */
static void start_thread(struct table_reader *reader)
{
	pthread_t thread;

	pthread_mutex_lock(&reader->lock);
	reader->running = driver_thread_start(&thread, "node", run, table_reader_ref(reader)) == 0;
	if (reader->running) {
		pthread_detach(thread);
		driver_thread_wait_for(&reader->change, &reader->lock, &reader->has_read, true,
				       FIRST_READING_NS);
	} else {
		reader->refs--;
	}
	pthread_mutex_unlock(&reader->lock);
}

struct table_reader *table_reader_new(struct host *host, struct node_table *table,
				      unsigned int columns, int64_t interval_ns)
{
	struct table_reader *reader = xzalloc(sizeof(*reader));

	*reader = (struct table_reader){
		.refs = 1,
		.host = host,
		.table = table,
		.files = files_open(host, table, columns),
		.columns = columns,
		.interval_ns = interval_ns,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.change = PTHREAD_COND_INITIALIZER,
		.totals = totals_new(table),
	};
	reader->read_ns = reader->asked_ns = now(reader);
	reader->threaded =
		table->spec->may_wait && !host->ops->never_waits && files_any(reader->files);
	if (reader->threaded)
		start_thread(reader);
	else
		add_reading(reader, files_read(reader->files));
	return reader;
}

struct table_reader *table_reader_ref(struct table_reader *reader)
{
	reader->refs++;
	return reader;
}

void table_reader_unref(struct table_reader *reader)
{
	if (!reader || --reader->refs > 0)
		return;
	totals_free(reader->totals);
	files_close(reader->files);
	node_table_free(reader->table);
	free(reader);
}

const struct node_table *table_reader_table(const struct table_reader *reader)
{
	return reader->table;
}

struct files *table_reader_files(const struct table_reader *reader)
{
	return reader->files;
}

bool table_reader_suits(struct table_reader *reader, const struct node_table *table,
			unsigned int columns, int64_t interval_ns)
{
	pthread_mutex_lock(&reader->lock);
	bool works = !reader->threaded || (reader->running && interval_ns == reader->interval_ns);

	pthread_mutex_unlock(&reader->lock);
	return works && table->signature == reader->table->signature &&
	       columns == reader->columns && !files_can_reopen(reader->files);
}

bool table_reader_is_mixed(struct table_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	bool mixed = reader->mixed;

	pthread_mutex_unlock(&reader->lock);
	return mixed;
}

static void refresh(struct table_reader *reader, unsigned int columns)
{
	const struct table_spec *spec = reader->table->spec;
	int64_t now_ns = reader->asked_ns = now(reader), age_ns = now_ns - reader->read_ns;

	/* The shape of the first column has just read the files for the others. */
	if (age_ns < MS_NS && __builtin_ctz(columns) != __builtin_ctz(reader->columns))
		return;
	if (!reader->threaded && (!spec->held || age_ns >= spec->period_ns - spec->period_ns / 20))
		add_reading(reader, files_read(reader->files));
	else if (spec->held && age_ns <= MAX(spec->period_ns, reader->interval_ns) + HELD_GRACE_NS)
		totals_hold(reader->totals, now_ns);
	else if (spec->held)
		totals_expire(reader->totals);
}

void table_reader_read(struct table_reader *reader, unsigned int columns, struct raw_reading *rows)
{
	pthread_mutex_lock(&reader->lock);
	refresh(reader, columns);
	totals_give(reader->totals, columns, rows);
	for (size_t row = 0; reader->mixed && row < reader->table->keys.n; row++)
		rows[row].broken = __builtin_popcount(columns) > 1;
	pthread_mutex_unlock(&reader->lock);
}

bool table_reader_stop(struct table_reader *reader, int64_t wait_ns)
{
	pthread_mutex_lock(&reader->lock);
	reader->stopping = true;
	pthread_cond_broadcast(&reader->change);
	if (wait_ns)
		driver_thread_wait_for(&reader->change, &reader->lock, &reader->running, false,
				       wait_ns);
	bool ended = !reader->running;

	pthread_mutex_unlock(&reader->lock);
	return ended;
}
