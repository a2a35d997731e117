/* The functions of hwtally.h. A connection follows the daemon from one mapped file to the next. */
#include "client/lib/segment.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS_NS INT64_C(1000000)

/* Nothing wakes a waiter when the daemon is killed or starts, so it checks this often. */
#define CHECK_FOR_DEATH_MS 250
#define CHECK_FOR_START_MS 50

#define MAX_REOPENS 8 /* a reload can replace the file between any two steps */

struct hwtally_metric {
	struct hwtally *connection;
	struct hwtally_metric *next;
	uint32_t value;
	enum hwtally_status found; /* in the current file */
	char unit[64];
	char *name, *scope;
};

struct hwtally {
	struct segment segment;
	enum hwtally_status health;   /* at the last check */
	enum hwtally_status reported; /* the health that hwtally_wait() last returned on */
	uint64_t seen_seq;	      /* of the current file's daemon */
	struct hwtally_metric *metrics;
	char path[PATH_MAX + sizeof(SHM_FILE_NAME)];
};

/* Opens the file if a daemon is writing it. */
static enum hwtally_status open_live(struct segment *segment, const char *path)
{
	enum hwtally_status status = HWTALLY_STOPPED;

	for (int i = 0; i < MAX_REOPENS && status == HWTALLY_STOPPED; i++) {
		status = segment_open(segment, path);
		if (status == HWTALLY_OK && (status = segment_probe(segment)) != HWTALLY_OK)
			segment_close(segment);
	}
	return status;
}

static void resolve(struct hwtally_metric *metric)
{
	metric->found = segment_find(&metric->connection->segment, metric->name, metric->scope,
				     &metric->value, metric->unit, sizeof(metric->unit));
}

/* Finds out how the daemon is, and moves to a newer file if there is one. */
static void check_daemon(struct hwtally *connection)
{
	struct segment next;

	connection->health = segment_probe(&connection->segment);
	if (connection->health == HWTALLY_OK)
		return;

	enum hwtally_status status = open_live(&next, connection->path);

	if (status != HWTALLY_OK) {
		/* With no file there, the old one tells how the daemon ended. */
		if (status != HWTALLY_NO_DAEMON)
			connection->health = status;
		return;
	}
	if (strcmp(next.header.instance, connection->segment.header.instance) != 0)
		connection->seen_seq = 0;
	segment_close(&connection->segment);
	connection->segment = next;
	connection->health = connection->reported = HWTALLY_OK;
	for (struct hwtally_metric *metric = connection->metrics; metric; metric = metric->next)
		resolve(metric);
}

/* metric may be NULL. It checks the daemon only if something is wrong. */
static enum hwtally_status read_newest(struct hwtally *connection,
				       const struct hwtally_metric *metric,
				       struct hwtally_reading *reading, uint32_t *turn)
{
	for (int checks = 0;; checks++) {
		enum hwtally_status status =
			segment_read(&connection->segment,
				     metric ? metric->value : SEGMENT_NO_VALUE, reading, turn);

		if (status == HWTALLY_OK && connection->health == HWTALLY_OK)
			return status;
		if (checks && connection->health != HWTALLY_OK)
			return connection->health;
		if (checks == MAX_REOPENS || (checks && status != HWTALLY_STOPPED))
			return status;
		check_daemon(connection);
	}
}

/* The path is made absolute, since the program may change its folder before a restart. */
static enum hwtally_status open_in(struct hwtally *connection, const char *base, const char *below)
{
	char here[PATH_MAX] = "";

	if (*base != '/' && !getcwd(here, sizeof(here)))
		return HWTALLY_SYSTEM;
	if ((size_t)snprintf(connection->path, sizeof(connection->path), "%s%s%s%s/" SHM_FILE_NAME,
			     here, *here ? "/" : "", base, below) >= sizeof(connection->path))
		return HWTALLY_NO_DAEMON;
	return open_live(&connection->segment, connection->path);
}

/* The user's own daemon comes before the system's, as for hwtally(1). */
static enum hwtally_status open_default(struct hwtally *connection)
{
	const char *named = secure_getenv("HWTALLY_RUN_DIR");
	const char *runtime = secure_getenv("XDG_RUNTIME_DIR"), *home = secure_getenv("HOME");
	enum hwtally_status own = HWTALLY_NO_DAEMON;

	if (named && *named)
		return open_in(connection, named, "");
	if (geteuid() != 0 && runtime && *runtime == '/')
		own = open_in(connection, runtime, "/hwtally");
	else if (geteuid() != 0 && home && *home == '/')
		own = open_in(connection, home, "/.cache/hwtally");
	if (own == HWTALLY_OK)
		return own;

	enum hwtally_status system = open_in(connection, "/run/hwtally", "");

	return system == HWTALLY_NO_DAEMON ? own : system;
}

enum hwtally_status hwtally_open(const char *run_dir, struct hwtally **out)
{
	struct hwtally_reading reading;
	uint32_t turn;

	if (!out)
		return HWTALLY_INVALID;
	*out = NULL;

	struct hwtally *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return HWTALLY_SYSTEM;

	enum hwtally_status status =
		run_dir ? open_in(connection, run_dir, "") : open_default(connection);

	if (status != HWTALLY_OK) {
		free(connection);
		return status;
	}
	segment_read(&connection->segment, SEGMENT_NO_VALUE, &reading, &turn);
	connection->seen_seq = reading.seq;
	*out = connection;
	return HWTALLY_OK;
}

static void free_metric(struct hwtally_metric *metric)
{
	free(metric->name);
	free(metric->scope);
	free(metric);
}

void hwtally_close(struct hwtally *connection)
{
	if (!connection)
		return;
	for (struct hwtally_metric *metric = connection->metrics, *next; metric; metric = next) {
		next = metric->next;
		free_metric(metric);
	}
	segment_close(&connection->segment);
	free(connection);
}

enum hwtally_status hwtally_find(struct hwtally *connection, const char *name, const char *scope,
				 struct hwtally_metric **out)
{
	if (out)
		*out = NULL;
	if (!connection || !name || !out)
		return HWTALLY_INVALID;

	struct hwtally_metric *metric = calloc(1, sizeof(*metric));

	if (!metric)
		return HWTALLY_SYSTEM;
	*metric = (struct hwtally_metric){ .connection = connection,
					   .next = connection->metrics,
					   .found = HWTALLY_SYSTEM,
					   .name = strdup(name),
					   .scope = strdup(scope ? scope : "node") };
	check_daemon(connection);
	if (metric->name && metric->scope)
		resolve(metric);

	enum hwtally_status status = metric->found;

	if (status == HWTALLY_OK)
		*out = connection->metrics = metric;
	else
		free_metric(metric);
	return status;
}

const char *hwtally_unit(const struct hwtally_metric *metric)
{
	return metric ? metric->unit : "";
}

enum hwtally_status hwtally_read(struct hwtally_metric *metric, struct hwtally_reading *reading)
{
	uint32_t turn;

	if (!metric || !reading) {
		if (reading)
			*reading = (struct hwtally_reading){ .value = NAN };
		return HWTALLY_INVALID;
	}

	enum hwtally_status status = read_newest(metric->connection, metric, reading, &turn);

	if (status == HWTALLY_OK) {
		metric->connection->seen_seq = reading->seq;
		status = reading->reason ? HWTALLY_MISSING : metric->found;
	}
	if (status != HWTALLY_OK)
		reading->value = NAN;
	return status;
}

static enum hwtally_status sleep_briefly(struct hwtally *connection, bool gone, uint32_t turn,
					 int64_t ns)
{
	int64_t most_ns = (gone ? CHECK_FOR_START_MS : CHECK_FOR_DEATH_MS) * MS_NS;
	const struct timespec pause = { .tv_nsec = (long)(ns < most_ns ? ns : most_ns) };

	if (gone)
		return ppoll(NULL, 0, &pause, NULL) < 0 ? HWTALLY_INTERRUPTED : HWTALLY_OK;

	enum hwtally_status status = segment_wait(&connection->segment, turn, pause.tv_nsec);

	if (status != HWTALLY_TIMEOUT)
		return status;
	check_daemon(connection);
	return HWTALLY_OK;
}

enum hwtally_status hwtally_wait(struct hwtally *connection, int timeout_ms)
{
	int64_t deadline_ns = segment_now() + timeout_ms * MS_NS;

	if (!connection || timeout_ms < 0)
		return HWTALLY_INVALID;
	for (;;) {
		struct hwtally_reading reading;
		uint32_t turn;
		enum hwtally_status status = read_newest(connection, NULL, &reading, &turn);
		bool gone = status != HWTALLY_OK && status != HWTALLY_STALE;
		int64_t left_ns = deadline_ns - segment_now();

		if (status == HWTALLY_OK && reading.seq && reading.seq != connection->seen_seq) {
			connection->seen_seq = reading.seq;
			return HWTALLY_OK;
		}
		if (gone && status != connection->reported)
			return connection->reported = status;
		if (left_ns <= 0)
			return status == HWTALLY_OK ? HWTALLY_TIMEOUT : status;
		status = sleep_briefly(connection, gone, turn, left_ns);
		if (status != HWTALLY_OK)
			return status;
	}
}

const char *hwtally_status_text(enum hwtally_status status)
{
	static const char *const texts[] = {
		[HWTALLY_OK] = "success",
		[HWTALLY_MISSING] = "the value was not measured",
		[HWTALLY_TIMEOUT] = "no newer sample came before the timeout",
		[HWTALLY_INTERRUPTED] = "a signal interrupted the wait",
		[HWTALLY_STALE] = "hwtallyd is running, but its next sample is overdue",
		[HWTALLY_STOPPED] = "hwtallyd has stopped",
		[HWTALLY_DEAD] = "hwtallyd has died",
		[HWTALLY_NO_DAEMON] = "no hwtallyd publishes values in the run folder",
		[HWTALLY_DENIED] = "only root, hwtallyd's user and its group may read its values",
		[HWTALLY_BAD_FILE] = "values.shm in the run folder is damaged, or not hwtallyd's",
		[HWTALLY_BAD_VERSION] = "this libhwtally cannot read that version of hwtallyd",
		[HWTALLY_UNKNOWN_METRIC] = "there is no such metric; 'hwtally metrics' lists them",
		[HWTALLY_UNKNOWN_SCOPE] = "the metric is not measured at that scope",
		[HWTALLY_INVALID] = "an argument is NULL or negative",
		[HWTALLY_SYSTEM] = "the system refused memory, a descriptor or a call",
	};

	return (size_t)status < sizeof(texts) / sizeof(*texts) ? texts[status] : "unknown status";
}

const char *hwtally_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		"",	"unsupported",	 "denied",  "busy", "waiting",	  "paused",
		"idle", "not_scheduled", "offline", "lost", "warming_up", "undefined",
	};

	return reason < sizeof(names) / sizeof(*names) ? names[reason] : "unknown";
}
