/* Adds up, trims, encodes and decodes lists of processes. */
#include "job/process_list.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/parse.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static int compare_identities(const struct process_usage *a, const struct process_usage *b)
{
	if (a->start_ticks != b->start_ticks)
		return a->start_ticks < b->start_ticks ? -1 : 1;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (a->uid > b->uid) - (a->uid < b->uid);
}

/* The order is by start, so a new process mostly goes to the end. */
static struct process_usage *find_or_insert(struct process_list *list,
					    const struct process_usage *process)
{
	size_t at = 0;

	for (size_t end = list->n; at < end;) {
		size_t middle = (at + end) / 2;
		int order = compare_identities(process, &list->items[middle]);

		if (order == 0)
			return &list->items[middle];
		if (order < 0)
			end = middle;
		else
			at = middle + 1;
	}
	(void)ARRAY_PUSH(list->items, list->n);
	memmove(&list->items[at + 1], &list->items[at], (list->n - 1 - at) * sizeof(*list->items));
	list->items[at] = (struct process_usage){ .pid = process->pid,
						  .uid = process->uid,
						  .start_ticks = process->start_ticks,
						  .start_ns = process->start_ns };
	return &list->items[at];
}

static void update_name(char **name, const char *later)
{
	if (later && !string_equal(*name, later))
		string_replace(name, xstrdup(later));
}

static void add_usage(struct process_usage *sum, const struct process_usage *later)
{
	update_name(&sum->user, later->user);
	update_name(&sum->command, later->command);
	update_name(&sum->job, later->job);
	sum->seconds += later->seconds;
	sum->cpu_seconds += later->cpu_seconds;
	sum->mean_bytes += (later->mean_bytes - sum->mean_bytes) * later->seconds / sum->seconds;
	sum->peak_bytes = MAX(sum->peak_bytes, later->peak_bytes);
	sum->io_seconds += later->io_seconds;
	sum->io_reason = later->io_reason;
	sum->read_bytes += later->read_bytes;
	sum->written_bytes += later->written_bytes;
}

void process_list_add(struct process_list *sum, const struct process_list *later,
		      struct job_viewer viewer)
{
	if (!(later->seconds > 0))
		return;
	sum->from_ns = sum->seconds > 0 ? MIN(sum->from_ns, later->from_ns) : later->from_ns;
	sum->to_ns = MAX(sum->to_ns, later->to_ns);
	sum->seconds += later->seconds;
	ARRAY_FOR_EACH(process, later->items, later->n)
		if (process->seconds > 0 && job_viewer_sees(viewer, process->uid))
			add_usage(find_or_insert(sum, process), process);
}

static double cpu_of(const struct process_usage *process)
{
	return process->cpu_seconds;
}

static double memory_of(const struct process_usage *process)
{
	return process->peak_bytes;
}

static double io_of(const struct process_usage *process)
{
	return process->read_bytes + process->written_bytes;
}

struct ranked_process {
	double amount;
	size_t index;
	uint32_t uid;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked_process *a = left, *b = right;

	if (a->amount != b->amount)
		return a->amount > b->amount ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

/* A further user's largest process is marked only if it has at least the amount notable. */
static void mark_top(const struct process_list *list, size_t top,
		     double (*amount_of)(const struct process_usage *), double notable, bool *keep)
{
	struct ranked_process *ranks = xcalloc(list->n, sizeof(*ranks));
	size_t n = 0, n_marked = 0;

	for (size_t i = 0; i < list->n; i++)
		if (amount_of(&list->items[i]) > 0)
			ranks[n++] = (struct ranked_process){ .amount = amount_of(&list->items[i]),
							      .index = i,
							      .uid = list->items[i].uid };
	qsort(ranks, n, sizeof(*ranks), compare_ranks);
	for (size_t i = 0; i < n && n_marked < 2 * top; i++) {
		bool wanted = i < top || ranks[i].amount >= notable;

		for (size_t earlier = 0; i >= top && wanted && earlier < n_marked; earlier++)
			wanted = ranks[earlier].uid != ranks[i].uid;
		if (wanted) {
			keep[ranks[i].index] = true;
			ranks[n_marked++] = ranks[i];
		}
	}
	free(ranks);
}

static void free_names(struct process_usage *process)
{
	free(process->user);
	free(process->command);
	free(process->job);
}

void process_list_trim(struct process_list *list, size_t top)
{
	bool *keep = xcalloc(list->n, sizeof(*keep));
	size_t n = 0;

	mark_top(list, top, cpu_of, 0.01 * list->seconds, keep);
	mark_top(list, top, memory_of, 100 << 20, keep);
	mark_top(list, top, io_of, 1e6 * list->seconds, keep);
	for (size_t i = 0; i < list->n; i++) {
		if (keep[i])
			list->items[n++] = list->items[i];
		else
			free_names(&list->items[i]);
	}
	list->n = n;
	free(keep);
}

void process_list_free(struct process_list *list)
{
	ARRAY_FOR_EACH(process, list->items, list->n)
		free_names(process);
	free(list->items);
	*list = (struct process_list){ 0 };
}

/* The members of a process's array, in their order: first the texts, then whole numbers. */
enum {
	FIELD_USER,
	FIELD_COMMAND,
	FIELD_JOB,
	FIELD_PID,
	FIELD_UID,
	FIELD_START_TICKS,
	FIELD_START_US,
	FIELD_US,
	FIELD_CPU_US,
	FIELD_MEAN,
	FIELD_PEAK,
	FIELD_IO_US,
	FIELD_IO_REASON,
	FIELD_READ,
	FIELD_WRITTEN,
	N_FIELDS
};

void process_list_encode(const struct process_list *list, struct text *out)
{
	text_add(out, "[");
	ARRAY_FOR_EACH(process, list->items, list->n) {
		const double numbers[N_FIELDS] = {
			[FIELD_PID] = process->pid,
			[FIELD_UID] = process->uid,
			[FIELD_START_TICKS] = (double)process->start_ticks,
			[FIELD_START_US] = (double)process->start_ns / US_NS,
			[FIELD_US] = process->seconds * 1e6,
			[FIELD_CPU_US] = process->cpu_seconds * 1e6,
			[FIELD_MEAN] = process->mean_bytes,
			[FIELD_PEAK] = process->peak_bytes,
			[FIELD_IO_US] = process->io_seconds * 1e6,
			[FIELD_IO_REASON] = process->io_reason,
			[FIELD_READ] = process->read_bytes,
			[FIELD_WRITTEN] = process->written_bytes,
		};

		text_add(out, process == list->items ? "[" : ",[");
		text_add_json(out, process->user);
		text_add(out, ",");
		text_add_json(out, process->command);
		text_add(out, ",");
		text_add_json(out, process->job);
		for (int field = FIELD_PID; field < N_FIELDS; field++) {
			text_add(out, ",");
			text_add_number(out, MAX(round(numbers[field]), 0));
		}
		text_add(out, "]");
	}
	text_add(out, "]");
}

struct list_decoder {
	struct process_list *list;
	double numbers[N_FIELDS];
	int field; /* the next one of the last process */
};

static bool take_numbers(struct process_usage *process, const double *numbers)
{
	if (numbers[FIELD_PID] > INT32_MAX || numbers[FIELD_UID] > UINT32_MAX ||
	    numbers[FIELD_START_TICKS] > 9e15 || numbers[FIELD_START_US] > 9e15 ||
	    numbers[FIELD_IO_REASON] >= N_REASONS)
		return false;
	process->pid = (int32_t)numbers[FIELD_PID];
	process->uid = (uint32_t)numbers[FIELD_UID];
	process->start_ticks = (uint64_t)numbers[FIELD_START_TICKS];
	process->start_ns = (int64_t)numbers[FIELD_START_US] * US_NS;
	process->seconds = numbers[FIELD_US] / 1e6;
	process->cpu_seconds = numbers[FIELD_CPU_US] / 1e6;
	process->mean_bytes = numbers[FIELD_MEAN];
	process->peak_bytes = numbers[FIELD_PEAK];
	process->io_seconds = numbers[FIELD_IO_US] / 1e6;
	process->io_reason = (enum reason)numbers[FIELD_IO_REASON];
	process->read_bytes = numbers[FIELD_READ];
	process->written_bytes = numbers[FIELD_WRITTEN];
	return true;
}

static bool take_item(struct list_decoder *decoder, const struct json_item *item)
{
	struct process_list *list = decoder->list;

	if (item->depth == 0)
		return item->type == JSON_ITEM_ARRAY || item->type == JSON_ITEM_END;
	if (item->depth == 1 && item->type != JSON_ITEM_END) {
		(void)ARRAY_PUSH(list->items, list->n);
		decoder->field = 0;
		return item->type == JSON_ITEM_ARRAY;
	}

	struct process_usage *process = &list->items[list->n - 1];
	char **texts[] = { &process->user, &process->command, &process->job };
	int field = decoder->field++;

	if (item->depth == 1)
		return field == N_FIELDS && take_numbers(process, decoder->numbers);
	if (field < FIELD_PID) {
		*texts[field] = xstrdup(json_item_string(item));
		return *texts[field] || item->type == JSON_ITEM_NULL;
	}
	return field < N_FIELDS && (decoder->numbers[field] = json_item_number(item)) >= 0;
}

static int on_item(void *context, const struct json_item *item, struct error *err)
{
	return take_item(context, item) ? 0 : -EBADMSG;
}

bool process_list_decode(struct process_list *list, const char *json)
{
	struct list_decoder decoder = { .list = list };
	struct json_reader *reader = json_reader_new(on_item, &decoder);
	struct error err;
	bool sound = json_reader_feed(reader, json, strlen(json), &err) == 0 &&
		     json_reader_end(reader, &err) == 0;

	json_reader_free(reader);
	return sound;
}
