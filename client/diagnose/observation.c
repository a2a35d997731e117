/* Every metric over one stretch of time. */
#include "client/diagnose/observation.h"

#include "base/alloc.h"

#include <string.h>

void observation_add(struct observation *observation, struct observed value)
{
	if (value.reason && (!value.detail || !*value.detail))
		value.detail = reason_detail(value.reason);
	value.metric = xstrdup(value.metric);
	value.scope = xstrdup(value.scope);
	value.detail = xstrdup(value.detail);
	*ARRAY_PUSH(observation->values, observation->n) = value;
}

void observation_free(struct observation *observation)
{
	for (size_t i = 0; i < observation->n; i++) {
		free((char *)observation->values[i].metric);
		free((char *)observation->values[i].scope);
		free((char *)observation->values[i].detail);
	}
	free(observation->values);
	*observation = (struct observation){ 0 };
}

const struct observed *observation_find(const struct observation *observation, const char *metric,
					const char *scope)
{
	for (size_t i = 0; i < observation->n; i++) {
		const struct observed *value = &observation->values[i];

		if (strcmp(value->metric, metric) == 0 &&
		    (!scope || strcmp(value->scope, scope) == 0))
			return value;
	}
	return NULL;
}
