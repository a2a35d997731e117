/* A page of totals: its request, its cursor and its JSON. */
#include "store/export/totals.h"

#include "base/timestamp.h"
#include "store/export/totals_jobs.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PAGE_BYTES (4 << 20) /* the point that passes this is the last */

static int parse_cursor(const char *text, struct totals_cursor *cursor, struct error *err)
{
	uint64_t parts[3];
	const char *rest = text;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t length = strspn(rest, "0123456789abcdef");

		parts[i] = strtoull(rest, NULL, 16);
		if (length < 1 || length > 16 || rest[length] != (i < 2 ? '-' : '\0') ||
		    (i == 1 && (parts[i] < 1 || parts[i] > BATCH_MAX_NUMBER)) ||
		    (i == 2 && parts[i] > RECORD_MAX_US))
			return error_mistake(err, "bad_value",
					     "after: '%.80s' is not a cursor that this route gave",
					     text);
		rest += length + 1;
	}
	*cursor = (struct totals_cursor){ (int64_t)parts[0], (int64_t)parts[1], (int64_t)parts[2] };
	return 0;
}

int totals_request_parse(struct totals_request *request, const struct totals_words *words,
			 int64_t now_ns, struct error *err)
{
	int64_t from_ns = 0, step_ns = TOTALS_DEFAULT_STEP_NS;
	uint64_t limit = TOTALS_DEFAULT_POINTS;

	*request = (struct totals_request){ .viewer.uid = JOB_NO_UID };
	if (words->after && parse_cursor(words->after, &request->after, err) < 0)
		return -EINVAL;
	if (words->from &&
	    timestamp_parse(words->from, now_ns, TIMESTAMP_ZONE_REQUIRED, &from_ns, err) < 0) {
		error_prefix(err, "from");
		return -EINVAL;
	}
	if (words->step &&
	    (parse_duration_within(words->step, SECOND_NS, TOTALS_MAX_STEP_NS, &step_ns, err) < 0 ||
	     step_ns % SECOND_NS))
		return error_mistake(err, "bad_value", "step: it is whole seconds, from 1s to %s",
				     duration_format(TOTALS_MAX_STEP_NS).text);
	if (words->limit &&
	    (parse_u64(words->limit, &limit, err) < 0 || limit < 1 || limit > TOTALS_MAX_POINTS))
		return error_mistake(err, "bad_value", "limit: it is from 1 to %d",
				     TOTALS_MAX_POINTS);
	request->from_us = MAX(from_ns, 0) / MINUTE_NS * MINUTE_US;
	request->step_us = step_ns / US_NS;
	request->limit = limit;
	return 0;
}

void totals_members_take(void *context, const struct prom_sample *sample)
{
	struct totals_members *members = context;
	struct text *out = sample->family.counter ? &members->counters : &members->gauges;
	struct text series = { 0 };

	if (!isfinite(sample->number))
		return;
	sample_add_series(sample, &series);
	text_add(out, out->length ? "," : "");
	text_add_json(out, series.data);
	text_add(out, ":");
	text_add_number(out, sample->number);
	text_free(&series);
}

static void write_object(const char *name, struct text *members, struct text *out)
{
	text_printf(out, ",\"%s\":{%s}", name, members->length ? members->data : "");
	text_free(members);
}

void totals_members_write(struct totals_members *members, const char *counters, const char *gauges,
			  struct text *out)
{
	write_object(counters, &members->counters, out);
	write_object(gauges, &members->gauges, out);
}

static void write_point(struct totals_jobs *jobs, const struct stretch *point,
			const struct plan *plan, struct text *out)
{
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct totals_members members = { 0 };
	struct delta delta;

	totals_walk_pool(jobs->walk, point, 0, RECORD_MAX_US, &delta);
	fold(plan, &delta, results);
	for (size_t i = 0; i < plan->n_outputs; i++)
		results[i].seconds = exposition_measured_seconds(&plan->outputs[i], &delta);
	expose_node(&(struct prom_sink){ totals_members_take, &members }, plan, results,
		    delta.seconds);

	text_printf(out, "{\"start\":\"%s\",\"time\":\"%s\",\"early\":%s",
		    timestamp_format(point->start_us * US_NS).text,
		    timestamp_format(point->last_us * US_NS).text, point->early ? "true" : "false");
	totals_members_write(&members, "counts", "values", out);
	text_add(out, ",\"jobs\":");
	totals_jobs_write(jobs, point, &delta, out);
	text_add(out, "}");
	delta_free(&delta);
	free(results);
}

/* Returns how many of the walk's points fitted. */
static size_t write_points(struct totals_walk *walk, struct text *out)
{
	struct totals_jobs jobs = totals_jobs_load(walk);
	struct plan *plan = NULL;
	size_t n = 0;

	text_add(out, ",\"points\":[");
	for (; n < walk->n_points && out->length < PAGE_BYTES; n++) {
		struct layout *layout = totals_walk_layout(walk, &walk->points[n]);

		if (!layout)
			break;
		if (!plan || plan->layout != layout) {
			plan_free(plan);
			plan = exposition_plan(layout, LEVEL_NODE, &(struct scope){ 0 });
		}
		text_add(out, n ? "," : "");
		write_point(&jobs, &walk->points[n], plan, out);
	}
	text_add(out, "]");
	plan_free(plan);
	totals_jobs_free(&jobs);
	return n;
}

static void write_page(struct totals_walk *walk, struct text *out)
{
	const struct totals_cursor *after = &walk->request->after;
	size_t n = write_points(walk, out);
	struct totals_cursor next =
		totals_walk_cursor(walk, n ? walk->points[n - 1].end_seq : walk->seq);

	text_printf(out, ",\"cursor\":\"%" PRIx64 "-%" PRIx64 "-%" PRIx64 "\"",
		    (uint64_t)next.database, (uint64_t)next.seq, (uint64_t)next.time_us);
	text_printf(out, ",\"more\":%s,\"lost\":%" PRId64 ",\"database\":\"%s\"",
		    walk->more || n < walk->n_points ? "true" : "false", walk->lost,
		    after->seq && after->database != next.database ? "new"
		    : walk->rewound				   ? "rewound"
								   : "same");
}

int totals_answer(const char *path, const struct totals_request *request, struct text *out,
		  struct error *err)
{
	struct database db;
	struct totals_walk walk;

	if (database_inspect(&db, path, embedded_sql) == 0)
		database_fail(&db, -EAGAIN, "nothing is stored in %s yet", path);
	int refusal = totals_walk_plan(&walk, &db, request, err);

	if (refusal == 0)
		write_page(&walk, out);
	totals_walk_free(&walk);
	int status = database_finish(&db, err);

	database_close(&db);
	return status < 0 ? status : refusal;
}
