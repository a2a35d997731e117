/* The jobs and their intervals that wait for the next flush. */
#include "store/job_queue.h"

#include "store/chunk.h"
#include "store/record.h"

#include <sys/param.h>

void job_queue_add(struct job_queue *queue, struct job_entry entry)
{
	*ARRAY_PUSH(queue->entries, queue->n_entries) = entry;
}

static bool can_join(const struct job_intervals *row, int64_t key, const struct frame *to)
{
	int64_t last_us = (int64_t)row->records[(row->n - 1) * record_columns(row->layout)];
	int64_t end_us = to->wall_ns / US_NS;

	return row->key == key && row->layout == to->layout && row->n < CHUNK_MAX_VALUES &&
	       end_us > last_us && end_us <= step_end(last_us, MINUTE_US);
}

void job_queue_add_interval(struct job_queue *queue, const struct job_record *job,
			    const struct frame *from, const struct frame *to)
{
	size_t n_columns = record_columns(to->layout);

	if (!queue->n_intervals ||
	    !can_join(&queue->intervals[queue->n_intervals - 1], job->key, to))
		*ARRAY_PUSH(queue->intervals, queue->n_intervals) =
			(struct job_intervals){ .key = job->key,
						.of_cgroup = job->kind != JOB_RUN,
						.layout = layout_ref(to->layout) };
	struct job_intervals *row = &queue->intervals[queue->n_intervals - 1];

	row->records = xreallocarray(row->records, ++row->n, n_columns * sizeof(*row->records));
	record_between(&row->records[(row->n - 1) * n_columns], from, to);
}

static void free_entry(struct job_entry *entry)
{
	job_record_free(entry->report);
	free(entry->state);
	job_segments_free(entry->segments, entry->n_segments);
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
		if (i >= done.n_intervals) {
			queue->intervals[i - done.n_intervals] = queue->intervals[i];
			continue;
		}
		free(queue->intervals[i].records);
		layout_unref(queue->intervals[i].layout);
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

/* Moves the segments and the layout of a job's older entry to its newer one, and frees the older.
 */
static void merge_entries(struct job_entry *newer, struct job_entry *older)
{
	struct job_segment *segments =
		xcalloc(older->n_segments + newer->n_segments, sizeof(*segments));
	size_t n = 0;

	for (size_t i = 0; i < older->n_segments; i++)
		segments[n++] = older->segments[i];
	for (size_t i = 0; i < newer->n_segments; i++)
		segments[n++] = newer->segments[i];
	free(newer->segments);
	newer->segments = segments;
	newer->n_segments = n;
	older->n_segments = 0;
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
