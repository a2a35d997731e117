/* Building the result of a scan. */
#include "source/scan.h"

#include <assert.h>
#include <string.h>

void scan_add(struct scan *scan, struct source *source, struct shape *shape)
{
	layout_add_shape(scan->layout, shape);
	source->shape = shape;
	*ARRAY_PUSH(scan->set->sources, scan->set->n_sources) = source;
}

struct hardware_request *scan_add_hardware(struct scan *scan)
{
	return ARRAY_PUSH(scan->hardware, scan->n_hardware);
}

static struct metric *builtin(struct scan *scan, const char *name)
{
	struct metric *metric = catalog_find(&scan->layout->catalog, name);

	assert(metric);
	return metric;
}

void scan_define(struct scan *scan, const char *metric, const char *formula)
{
	metric_define(builtin(scan, metric), formula);
}

void scan_refuse(struct scan *scan, const char *metric, enum reason reason, const char *detail)
{
	metric_refuse(builtin(scan, metric), reason, detail);
}

void scan_note(struct scan *scan, const char *format, ...)
{
	struct source_set *set = scan->set;
	va_list args;

	va_start(args, format);
	char *note = xvasprintf(format, args);
	va_end(args);
	for (size_t i = 0; i < set->n_notes; i++) {
		if (strcmp(set->notes[i], note) == 0) {
			free(note);
			return;
		}
	}
	*ARRAY_PUSH(set->notes, set->n_notes) = note;
}

void source_set_free(struct source_set *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->n_sources; i++)
		set->sources[i]->ops->close(set->sources[i]);
	free(set->sources);
	ARRAY_FOR_EACH(queue, set->queues, set->n_queues)
		free(queue->entries);
	free(set->queues);
	strings_free(set->notes, set->n_notes);
	layout_unref(set->layout);
	free(set);
}
