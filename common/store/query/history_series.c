/* The series that a query picks from the layouts of several spans. */
#include "store/query/history_series.h"

#include <string.h>

void selection_init(struct selection *selection, struct database *db, const struct query *query)
{
	*selection = (struct selection){ .db = db, .query = query };
}

bool selection_allows_sums(const struct query *query)
{
	const struct scope *scope = &query->scope;

	return query->by > LEVEL_CORE && !(scope->narrow && (scope->ids[LEVEL_CPU].n_words ||
							     scope->ids[LEVEL_CORE].n_words));
}

static void read_spans(struct selection *selection, int64_t seq, int64_t end_seq)
{
	sqlite3_stmt *select = database_query(
		selection->db,
		SQL("SELECT seq, layout, sums_layout FROM spans "
		    "WHERE seq = (SELECT max(seq) FROM spans) "
		    "OR (seq < ?2 AND seq >= (SELECT max(seq) FROM spans WHERE seq <= ?1)) "
		    "ORDER BY seq DESC",
		    seq, end_seq));
	bool sums = selection_allows_sums(selection->query);

	while (database_step(selection->db, select))
		*ARRAY_PUSH(selection->spans, selection->n_spans) =
			(struct selected_span){ sqlite3_column_int64(select, 0),
						sqlite3_column_int64(select, 1),
						sums ? sqlite3_column_int64(select, 2) : 0 };
}

/*
 * A device's number shifts when another comes or goes. So that a series is always of one device,
 * each has the number that the newest layout gives it, and those that have gone come after.
 */
static void renumber_devices(struct layout *layout, enum level level, struct strset *own,
			     struct strset *all)
{
	strset_add_all(all, own);
	for (size_t s = 0; s < layout->n_shapes; s++) {
		struct shape *shape = layout->shapes[s];

		for (size_t r = 0; r < shape->n_rows && shape->level == level; r++)
			if ((size_t)shape->rows[r].id < own->n)
				shape->rows[r].id =
					(int)strset_find(all, own->list[shape->rows[r].id]);
	}
	strset_free(own);
	strset_add_all(own, all);
}

static struct selected_layout *load_layout(struct selection *selection, int64_t layout_id)
{
	for (size_t i = 0; i < selection->n_layouts; i++)
		if (selection->layouts[i]->layout_id == layout_id)
			return selection->layouts[i];
	struct layout *layout = database_get_layout(selection->db, layout_id);

	if (!layout)
		return NULL;
	renumber_devices(layout, LEVEL_GPU, &layout->topology.gpus, &selection->all.gpus);
	renumber_devices(layout, LEVEL_DEVICE, &layout->topology.devices, &selection->all.devices);
	struct selected_layout *selected = xzalloc(sizeof(*selected));

	*selected = (struct selected_layout){ layout_id, layout };
	*ARRAY_PUSH(selection->layouts, selection->n_layouts) = selected;
	return selected;
}

static void plan_layout(const struct selection *selection, struct selected_layout *selected)
{
	const struct metric **metrics = NULL;
	size_t n = 0;

	for (size_t i = 0; i < selection->n_picked; i++) {
		const struct metric *metric =
			catalog_find(&selected->layout->catalog, selection->picked[i]->name);

		if (metric && metric_is_public(metric))
			*ARRAY_PUSH(metrics, n) = metric;
	}
	selected->plan = plan_for_metrics(selected->layout, metrics, n, selection->query->by,
					  &selection->query->scope);
	selected->ranks = xcalloc(selected->plan->n_outputs, sizeof(*selected->ranks));
	for (size_t i = 0, rank = 0; i < selected->plan->n_outputs; i++) {
		while (strcmp(selection->picked[rank]->name,
			      selected->plan->outputs[i].metric->name) != 0)
			rank++;
		selected->ranks[i] = rank;
	}
	free(metrics);
}

const struct selected_layout *selection_layout(struct selection *selection, int64_t layout_id)
{
	struct selected_layout *selected = load_layout(selection, layout_id);

	if (selected && !selected->plan)
		plan_layout(selection, selected);
	return selected;
}

static int pick_metrics(struct selection *selection, struct error *err)
{
	for (size_t v = 0; v < selection->n_layouts; v++) {
		const struct catalog *catalog = &selection->layouts[v]->layout->catalog;

		for (size_t i = 0; i < catalog->n_metrics; i++) {
			const struct metric *metric = catalog->metrics[i];
			struct metric *known = catalog_find(&selection->known, metric->name);

			if (known)
				known->absent &= metric->absent;
			else if (metric_is_public(metric))
				catalog_add(&selection->known, METRIC_BUILTIN, metric->name, "")
					->absent = metric->absent;
		}
	}
	return catalog_select(&selection->known, selection->query->metrics, &selection->picked,
			      &selection->n_picked, err);
}

/* If no layout has the scope, the newest one explains why. */
static int check_scope(const struct selection *selection, struct error *err)
{
	int status = 0;

	for (size_t i = selection->n_layouts; i-- > 0;) {
		status = scope_check(&selection->query->scope,
				     &selection->layouts[i]->layout->topology, err);
		if (status == 0)
			break;
	}
	return status;
}

static int compare_series(const void *left, const void *right)
{
	const struct selected_series *a = left, *b = right;

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	if (a->output->level != b->output->level)
		return (int)a->output->level - (int)b->output->level;
	if (a->output->id != b->output->id)
		return a->output->id - b->output->id;
	int order = strcmp(a->output->scope, b->output->scope);

	return order ? order : strcmp(a->output->metric->unit, b->output->metric->unit);
}

static long find_series(const struct selected_series *key, const struct selected_series *all,
			size_t n)
{
	const struct selected_series *found =
		n ? bsearch(key, all, n, sizeof(*all), compare_series) : NULL;

	return found ? found - all : -1;
}

long selection_find(const struct selection *selection, const struct selected_layout *selected,
		    size_t output)
{
	struct selected_series key = { &selected->plan->outputs[output], selected->ranks[output] };

	return find_series(&key, selection->series, selection->n_series);
}

/* A metric without a formula gets its one empty series only if no layout gives it others. */
static void add_series(struct selection *selection, const struct selected_layout *selected,
		       bool measured, bool *has_series)
{
	size_t n_sorted = selection->n_series;

	for (size_t i = 0; i < selected->plan->n_outputs; i++) {
		struct selected_series series = { &selected->plan->outputs[i], selected->ranks[i] };

		if (measured ? !series.output->metric->compiled : has_series[series.rank])
			continue;
		if (find_series(&series, selection->series, n_sorted) < 0)
			*ARRAY_PUSH(selection->series, selection->n_series) = series;
		has_series[series.rank] = true;
	}
	if (selection->n_series > n_sorted)
		qsort(selection->series, selection->n_series, sizeof(struct selected_series),
		      compare_series);
}

static int list_series(struct selection *selection, struct error *err)
{
	bool *has_series = xcalloc(selection->n_picked, sizeof(*has_series));
	const char *metrics = selection->query->metrics;

	for (size_t i = 0; i < selection->n_layouts; i++) {
		plan_layout(selection, selection->layouts[i]);
		add_series(selection, selection->layouts[i], true, has_series);
	}
	for (size_t i = 0; i < selection->n_layouts; i++)
		add_series(selection, selection->layouts[i], false, has_series);
	free(has_series);
	if (!selection->n_series)
		return error_mistake(err, "unknown_scope", "nothing in that scope measures '%.80s'",
				     metrics ? metrics : "*");
	return 0;
}

int selection_resolve(struct selection *selection, int64_t seq, int64_t end_seq, struct error *err)
{
	read_spans(selection, seq, end_seq);
	if (seq < end_seq &&
	    (!selection->n_spans || selection->spans[selection->n_spans - 1].seq > seq))
		database_damaged(selection->db, "a span is missing");
	for (size_t i = 0; i < selection->n_spans; i++) {
		const struct selected_span *span = &selection->spans[i];

		if (!load_layout(selection, span->sums_id ? span->sums_id : span->layout_id))
			database_damaged(selection->db, "a layout is missing");
	}
	if (selection->db->status < 0 || !selection->n_layouts)
		return 0;
	int status = pick_metrics(selection, err);

	if (status == 0)
		status = check_scope(selection, err);
	return status < 0 ? status : list_series(selection, err);
}

void selection_free(struct selection *selection)
{
	for (size_t i = 0; i < selection->n_layouts; i++) {
		plan_free(selection->layouts[i]->plan);
		layout_unref(selection->layouts[i]->layout);
		free(selection->layouts[i]->ranks);
		free(selection->layouts[i]);
	}
	free(selection->layouts);
	free(selection->spans);
	free(selection->picked);
	free(selection->series);
	catalog_free(&selection->known);
	topology_free(&selection->all);
}

static int compare_span(const void *key, const void *element)
{
	int64_t wanted = *(const int64_t *)key, seq = ((const struct selected_span *)element)->seq;

	return (seq > wanted) - (seq < wanted);
}

const struct selected_span *selection_span(const struct selection *selection, int64_t seq)
{
	if (!selection->n_spans)
		return NULL;
	return bsearch(&seq, selection->spans, selection->n_spans, sizeof(struct selected_span),
		       compare_span);
}

bool selection_shows_energy(const struct selection *selection)
{
	for (size_t v = 0; v < selection->n_layouts; v++) {
		const struct plan *plan = selection->layouts[v]->plan;

		for (size_t i = 0; plan && i < plan->n_outputs; i++)
			if (plan->outputs[i].metric->energy)
				return true;
	}
	return false;
}
