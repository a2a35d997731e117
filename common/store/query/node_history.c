/* Reads the node's stored values for one query. */
#include "store/query/node_history.h"

#include "store/query/extremes.h"

void node_history_init(struct node_history *history, struct database *db,
		       const struct history_request *request)
{
	*history = (struct node_history){ .request = request };
	selection_init(&history->selection, db, &request->query);
}

void node_history_free(struct node_history *history)
{
	free(history->results);
	buckets_free(&history->buckets);
	selection_free(&history->selection);
}

static int64_t least_step_ns(const struct node_history *history)
{
	const struct history_request *request = history->request;

	if (request->min_energy_step_ns > request->min_step_ns &&
	    selection_shows_energy(&history->selection))
		return request->min_energy_step_ns;
	return request->min_step_ns;
}

int node_history_read(struct node_history *history, struct error *err)
{
	const struct history_request *request = history->request;
	struct database *db = history->selection.db;
	struct pager pager = { db, request->cancelled, request->context };
	struct stored_range extent =
		buckets_extent(db, request, selection_allows_sums(&request->query));
	int status = selection_resolve(&history->selection, extent.seq, extent.end_seq, err);

	if (status == 0 && !history->selection.n_layouts && request->live) {
		struct plan *plan = NULL;

		status = plan_new(request->live, &request->query, &plan, err);
		plan_free(plan);
	}
	if (status == 0)
		status = buckets_plan(&history->buckets, &pager, request, &extent,
				      history->selection.n_series, least_step_ns(history), err);
	if (status == 0 && db->status == 0)
		history->results =
			aggregate_buckets(&history->buckets, &history->selection, &pager);
	if (history->results && request->statistic != STATISTIC_MEAN)
		extremes_replace_means(history->results, request, &history->buckets,
				       &history->selection, &pager);
	return status;
}
