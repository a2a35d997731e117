/* Adds up the stretches of a period. */
#include "store/query/process_history.h"

#include "store/process_table.h"
#include "store/query/history_request.h"

#define FIRST_FORMAT 2 /* that has the table */
#define PAGE_ROWS 256  /* read in one transaction, so that no reader holds up the log */

/* A longer sum is trimmed. A process that comes back later then has less coverage. */
#define MAX_PROCESSES (8 * PROCESS_LIMIT_MAX)

int process_request_parse(struct process_request *request, const struct process_words *words,
			  int64_t now_ns, struct error *err)
{
	struct history_request period;
	int status = history_request_parse(
		&period, &(struct history_words){ .from = words->from, .to = words->to }, now_ns,
		TIMESTAMP_ZONE_REQUIRED, err);

	*request = (struct process_request){ .from_ns = period.from_ns,
					     .to_ns = period.to_ns,
					     .viewer = VIEWER_OF_ALL };
	history_request_free(&period);
	return status < 0 ? status
			  : process_order_parse(&request->order, words->sort, words->limit, err);
}

void process_request_free(struct process_request *request)
{
	ARRAY_FOR_EACH(stretch, request->recent, request->n_recent)
		process_list_free(stretch);
	free(request->recent);
	*request = (struct process_request){ 0 };
}

static void add_stretch(struct process_list *sum, const struct process_list *stretch,
			const struct process_request *request)
{
	if (stretch->to_ns > request->from_ns && stretch->from_ns < request->to_ns)
		process_list_add(sum, stretch, request->viewer);
	if (sum->n > MAX_PROCESSES)
		process_list_trim(sum, PROCESS_LIMIT_MAX);
}

static bool is_recent(const struct process_request *request, const struct process_list *stored)
{
	ARRAY_FOR_EACH(stretch, request->recent, request->n_recent)
		if (stretch->from_ns / US_NS == stored->from_ns / US_NS)
			return true;
	return false;
}

#define IN_PERIOD "to_us >= ?1 AND from_us <= ?2"
#define INDEXED_IN_PERIOD                                                                          \
	" FROM process_stretches INDEXED BY process_stretches_by_time WHERE merged IN (0, 1) "     \
	"AND " IN_PERIOD

static void add_stored(struct database *db, const struct process_request *request,
		       struct process_list *sum)
{
	int64_t from_us = request->from_ns / US_NS, to_us = request->to_ns / US_NS;
	int64_t id =
		database_integer(db, SQL("SELECT min(id) - 1" INDEXED_IN_PERIOD, from_us, to_us));
	int64_t last =
		database_integer(db, SQL("SELECT max(id)" INDEXED_IN_PERIOD, from_us, to_us));
	struct process_list stretch;

	database_run(db, SQL("COMMIT"));
	for (int n = PAGE_ROWS; n == PAGE_ROWS;) {
		sqlite3_stmt *select = database_query(
			db, SQL(PROCESS_STRETCHES
				"NOT INDEXED WHERE id > ?3 AND id <= ?4 AND " IN_PERIOD
				" ORDER BY id LIMIT ?5",
				from_us, to_us, id, last, PAGE_ROWS));

		for (n = 0; database_step(db, select); n++) {
			id = process_table_stretch(db, select, &stretch);
			if (!is_recent(request, &stretch))
				add_stretch(sum, &stretch, request);
			process_list_free(&stretch);
		}
		if (request->cancelled && request->cancelled(request->context))
			database_fail(db, -ECANCELED, "the query was cancelled");
	}
}

int process_history_answer(const char *path, const struct process_request *request,
			   struct process_report *report, struct error *err)
{
	struct process_list sum = { 0 };
	struct database db;

	if (database_inspect(&db, path, embedded_sql) >= FIRST_FORMAT)
		add_stored(&db, request, &sum);
	int status = database_finish(&db, err);

	database_close(&db);
	ARRAY_FOR_EACH(stretch, request->recent, request->n_recent)
		add_stretch(&sum, stretch, request);
	process_report_init(report, &sum);
	process_report_sort(report, request->order);
	process_list_free(&sum);
	return status;
}
