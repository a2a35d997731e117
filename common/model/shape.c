/* What one source counts. */
#include "model/shape.h"

#include <string.h>

struct shape *shape_new(enum level level)
{
	struct shape *shape = xzalloc(sizeof(*shape));

	shape->level = level;
	return shape;
}

void shape_free(struct shape *shape)
{
	if (!shape)
		return;
	for (size_t i = 0; i < shape->n_counters; i++) {
		free(shape->counters[i].name);
		free(shape->counters[i].event);
	}
	for (size_t i = 0; i < shape->n_rows; i++)
		free(shape->rows[i].part);
	for (size_t i = 0; i < N_REASONS; i++)
		free(shape->details[i]);
	free(shape->counters);
	free(shape->rows);
	free(shape);
}

void shape_add_counter(struct shape *shape, const char *name, const char *event, double scale,
		       bool gauge)
{
	*ARRAY_PUSH(shape->counters, shape->n_counters) = (struct counter){
		.name = xstrdup(name), .event = xstrdup(event), .scale = scale, .gauge = gauge
	};
}

void shape_add_row(struct shape *shape, int id, const char *part)
{
	*ARRAY_PUSH(shape->rows, shape->n_rows) = (struct row){ id, xstrdup(part) };
}

void shape_explain(struct shape *shape, enum reason reason, const char *sentence)
{
	if (!shape->details[reason])
		shape->details[reason] = xstrdup(sentence);
}

const char *shape_detail(const struct shape *shape, enum reason reason)
{
	return shape->details[reason] ? shape->details[reason] : reason_detail(reason);
}

int shape_find_counter(const struct shape *shape, const char *name)
{
	for (size_t i = 0; i < shape->n_counters; i++)
		if (strcmp(shape->counters[i].name, name) == 0)
			return (int)i;
	return -1;
}
