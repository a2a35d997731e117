/* The jobs and their intervals that wait for the next flush. */
#include "store/job_queue.h"

#include "store/record.h"

#include <endian.h>
#include <sys/param.h>

void job_places_free(struct job_place *places, size_t n)
{
	for (size_t i = 0; i < n; i++)
		idset_free(&places[i].cpus);
	free(places);
}

void job_queue_add(struct job_queue *queue, struct job_entry entry)
{
	*ARRAY_PUSH(queue->entries, queue->n_entries) = entry;
}

void job_queue_add_interval(struct job_queue *queue, int64_t key, const struct frame *from,
			    const struct frame *to)
{
	size_t n = record_columns(to->layout);
	uint64_t *record = xcalloc(n, sizeof(*record));

	record_between(record, from, to);
	for (size_t i = 0; i < n; i++)
		record[i] = htole64(record[i]);
	*ARRAY_PUSH(queue->intervals, queue->n_intervals) = (struct job_interval){
		.key = key,
		.end_us = to->wall_ns / US_NS,
		.layout_id = (int64_t)to->layout->id,
		.record = record,
		.bytes = n * sizeof(*record),
	};
}

static void free_entry(struct job_entry *entry)
{
	job_record_free(entry->report);
	free(entry->state);
	job_places_free(entry->places, entry->n_places);
	layout_unref(entry->layout);
}

void job_queue_take_out(struct job_queue *queue, struct job_progress done)
{
	for (size_t i = 0; i < queue->n_entries; i++) {
		if (i >= done.n_entries)
			queue->entries[i - done.n_entries] = queue->entries[i];
		else
			free_entry(&queue->entries[i]);
	}
	for (size_t i = 0; i < queue->n_intervals; i++) {
		if (i >= done.n_intervals)
			queue->intervals[i - done.n_intervals] = queue->intervals[i];
		else
			free(queue->intervals[i].record);
	}
	queue->n_entries -= done.n_entries;
	queue->n_intervals -= done.n_intervals;
}

void job_queue_free(struct job_queue *queue)
{
	job_queue_take_out(queue, (struct job_progress){ .n_entries = queue->n_entries,
							 .n_intervals = queue->n_intervals });
	free(queue->entries);
	free(queue->intervals);
	*queue = (struct job_queue){ 0 };
}

/* Moves the places and the layout of a job's older entry to its newer one, and frees the older. */
static void merge_entries(struct job_entry *newer, struct job_entry *older)
{
	struct job_place *places = xcalloc(older->n_places + newer->n_places, sizeof(*places));
	size_t n = 0;

	for (size_t i = 0; i < older->n_places; i++)
		places[n++] = older->places[i];
	for (size_t i = 0; i < newer->n_places; i++)
		places[n++] = newer->places[i];
	free(newer->places);
	newer->places = places;
	newer->n_places = n;
	older->n_places = 0;
	if (!newer->layout && older->layout)
		newer->layout = layout_ref(older->layout);
	free_entry(older);
}

size_t job_queue_hold(struct job_queue *queue)
{
	struct job_entry *entries = queue->entries;
	size_t n = 0;

	for (size_t i = 0; i < queue->n_entries; i++) {
		size_t newer = i + 1;

		while (newer < queue->n_entries &&
		       entries[newer].report->key != entries[i].report->key)
			newer++;
		if (newer < queue->n_entries)
			merge_entries(&entries[newer], &entries[i]);
		else
			entries[n++] = entries[i];
	}
	size_t dropped = n - MIN(n, JOB_QUEUE_MAX_HELD);

	queue->n_entries = n;
	job_queue_take_out(queue, (struct job_progress){ .n_entries = dropped,
							 .n_intervals = queue->n_intervals });
	return dropped;
}
