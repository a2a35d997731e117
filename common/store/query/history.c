/* Answers a question to the history: which series, which points, then their values. */
#include "store/query/history.h"

#include "store/query/job_history.h"

char *history_read_host(struct database *db)
{
	sqlite3_stmt *select = database_query(db, SQL("SELECT host FROM node"));
	char *host = xstrdup(database_step(db, select) ? database_text(select, 0) : "");

	sqlite3_reset(select);
	return host;
}

static int64_t floor_ns(const struct answer *answer)
{
	const struct history_request *request = answer->request;

	if (request->min_energy_step_ns > request->min_step_ns &&
	    selection_shows_energy(&answer->selection))
		return request->min_energy_step_ns;
	return request->min_step_ns;
}

int history_work_out(struct answer *answer, struct database *db, struct error *err)
{
	const struct history_request *request = answer->request;
	struct pager pager = { db, request->cancelled, request->context };
	struct stored_range extent =
		buckets_extent(db, request, selection_allows_sums(&request->query));
	int status = selection_resolve(&answer->selection, extent.seq, extent.end_seq, err);

	answer->host = history_read_host(db);
	if (status == 0 && !answer->selection.n_views && request->live) {
		struct plan *plan = NULL;

		status = plan_new(request->live, &request->query, &plan, err);
		plan_free(plan);
	}
	if (status == 0)
		status = buckets_plan(&answer->timeline, &pager, request, &extent,
				      answer->selection.n_series, floor_ns(answer), err);
	if (status == 0 && db->status == 0)
		answer->results = aggregate_buckets(&answer->timeline, &answer->selection, &pager);
	return status;
}

int history_answer(const char *path, const struct history_request *request, struct text *out,
		   struct error *err)
{
	struct database db;
	struct answer answer = { request, .selection = { &db, &request->query } };

	if (database_inspect(&db, path, embedded_sql) == 0)
		database_fail(&db, -EPROTO, "%s is empty: no daemon has stored anything in it",
			      path);
	int mistake = request->query.of_jobs ? job_history_answer(&db, request, out, err)
					     : history_work_out(&answer, &db, err);
	int status = database_finish(&db, err);

	database_close(&db);
	if (status == 0)
		status = mistake;
	if (status == 0 && !request->query.of_jobs)
		answer_format(&answer, out);
	answer_free(&answer);
	return status;
}
