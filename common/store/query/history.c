/* Answers a query to the history, about the node or about jobs. */
#include "store/query/history.h"

#include "store/query/job_history.h"
#include "store/query/node_history.h"

static int answer_for_node(struct database *db, const struct history_request *request,
			   struct series_set *out, struct error *err)
{
	struct node_history history;

	node_history_init(&history, db, request);
	int status = node_history_read(&history, err);
	const struct selection *selection = &history.selection;

	if (status == 0 && db->status == 0) {
		buckets_start_set(&history.buckets, db, request, out);
		for (size_t i = 0; i < selection->n_series; i++) {
			const struct plan_output *output = selection->series[i].output;
			struct series series = series_of_metric(output->metric, output->scope);

			if (output->level == LEVEL_GPU)
				series.address =
					topology_device_key(&selection->all, LEVEL_GPU, output->id);
			series.results =
				history.results ? &history.results[i * out->n_points] : NULL;
			series_set_add(out, series);
		}
		series_set_keep_results(out, history.results);
		history.results = NULL;
		series_set_explain(out);
		series_set_keep_all(out);
	}
	node_history_free(&history);
	return status;
}

int history_answer(const char *path, const struct history_request *request, struct series_set *out,
		   struct error *err)
{
	struct database db;

	series_set_free(out);
	if (database_inspect(&db, path, embedded_sql) == 0)
		database_fail(&db, -EPROTO, "%s is empty: no daemon has stored anything in it",
			      path);
	int mistake = (request->query.of_jobs ? job_history_answer : answer_for_node)(&db, request,
										      out, err);
	int status = database_finish(&db, err);

	database_close(&db);
	if (status < 0 || mistake < 0)
		series_set_free(out);
	return status < 0 ? status : mistake;
}
