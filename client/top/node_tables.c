/* A node's sockets, GPUs and jobs as listings. */
#include "client/top/node_tables.h"

#include "job/record.h"

#include <math.h>

struct listing node_tables_parts(const struct node_state *node_state, enum level level)
{
	const struct latest_snapshot *parts = &node_state->sightings[TOPIC_PARTS];
	struct listing listing = { level_name(level), .in_order = node_state->in_order,
				   .empty =
					   parts->problem ?: "none that has any of these metrics" };

	for (size_t i = 0; i < parts->snapshot.n_readings; i++) {
		const struct reading *reading = &parts->snapshot.readings[i];

		if (string_after(reading->scope, listing.name))
			listing_put(&listing, listing_row(&listing, reading->scope), reading);
	}
	return listing;
}

static void put_job(const struct node_state *node_state, struct listing *listing, const json_t *job)
{
	struct reading peak = reading_of_row(reply_row(job, ROW_PEAK));
	struct reading wall = reading_of_row(reply_row(job, ROW_WALL));
	struct listing_row *row = listing_row(listing, reply_string(job, "job") ?: "-");

	wall.unit = "s";
	wall.value = node_state->jobs_fresh ? floor(reply_number_at(job, "wallclock")) : NAN;
	row->tail = reply_string(job, "command");
	listing_put_text(listing, row, "user", reply_string(job, "user"));
	listing_put_number(listing, row, "cpus",
			   (struct reading){ .unit = "",
					     .value = reply_number_at(job, "n_cpus"),
					     .coverage = 1 });
	listing_put_number(listing, row, "time", wall);
	if (node_state->jobs_fresh && peak.unit && !isnan(peak.value))
		listing_put(listing, row, &peak);
}

/* A newer job of the same id goes first. */
static void put_ended_job(struct listing *listing, const json_t *job)
{
	const char *id = reply_string(job, "job");

	if (!id || strset_has(&listing->row_keys, id))
		return;
	struct listing_row *row = listing_row(listing, id);
	char *outcome = reply_outcome(job);
	size_t note = strset_printf(&listing->notes, "ended: %s  %s", outcome ?: "unknown",
				    reply_string(job, "command") ?: "");

	row->note = listing->notes.list[note];
	row->last = true;
	free(outcome);
}

struct listing node_tables_jobs(const struct node_state *node_state)
{
	const struct snapshot *values = &node_state->sightings[TOPIC_JOB_VALUES].snapshot;
	const json_t *jobs = json_object_get(node_state->jobs, "jobs");
	const json_t *ended = json_object_get(node_state->ended_jobs, "jobs");
	struct listing listing = { "job", "command", node_state->jobs_problem,
				   node_state->in_order };

	if (node_state->jobs_fresh)
		listing.empty = "none is running that you may see";
	for (size_t i = 0; !node_state->jobs_problem && i < json_array_size(jobs); i++)
		put_job(node_state, &listing, json_array_get(jobs, i));
	for (size_t i = 0; i < values->n_readings; i++) {
		const char *id = string_after(values->readings[i].scope, "job:");

		if (id && strset_has(&listing.row_keys, id))
			listing_put(&listing, listing_row(&listing, id), &values->readings[i]);
	}
	for (size_t i = 0; node_state->jobs_fresh && i < json_array_size(ended); i++)
		put_ended_job(&listing, json_array_get(ended, i));
	return listing;
}
