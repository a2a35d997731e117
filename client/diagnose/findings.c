/* Groups what is missing by its cause. */
#include "client/diagnose/findings.h"

#include "base/parse.h"
#include "client/diagnose/remedy.h"

#include <string.h>

#define IMPLAUSIBLE_DETAIL "the counters give a value that cannot be true"

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static long add_cause(struct findings *all, const struct observed *value,
		      const struct machine *machine, bool own)
{
	const char *reason =
		value->reason ? reason_name(value->reason) : flag_name(FLAG_IMPLAUSIBLE);
	const char *detail = value->reason ? value->detail : IMPLAUSIBLE_DETAIL;
	char *remedy = machine ? remedy_for(machine, own, value) : NULL;

	for (size_t i = 0; i < all->n_causes; i++) {
		const struct cause *cause = &all->causes[i];

		if (same_text(cause->reason, reason) && same_text(cause->detail, detail) &&
		    same_text(cause->remedy, remedy)) {
			free(remedy);
			return (long)i;
		}
	}
	*ARRAY_PUSH(all->causes, all->n_causes) = (struct cause){ reason, xstrdup(detail), remedy };
	return (long)all->n_causes - 1;
}

/* The scopes of one metric are all of one level. NULL if every one has that cause. */
static char *name_scopes(const struct observed *values, const long *causes, size_t n, long cause)
{
	size_t letters = strcspn(values->scope, "0123456789");
	char *level = xstrndup(values->scope, letters);
	struct idset ids = { 0 };
	struct text list = { 0 };
	struct error err;
	bool everywhere = true;

	for (size_t i = 0; i < n; i++) {
		const char *number = string_after(values[i].scope, level);

		if (causes[i] != cause || !number || idset_parse(&ids, number, &err) < 0)
			everywhere = false;
	}
	if (!everywhere)
		idset_format(&ids, level, &list);
	idset_free(&ids);
	free(level);
	return list.data;
}

static void add_metric(struct findings *all, const struct observed *values, size_t n,
		       const struct machine *machine, bool own)
{
	long *causes = xcalloc(n, sizeof(*causes));
	size_t first = all->n_findings;
	bool available = false;

	for (size_t i = 0; i < n; i++)
		available |= !values[i].reason;
	for (size_t i = 0; i < n; i++) {
		/* A CPU that slept throughout has no IPC, and nothing is wrong with it. */
		bool fine = values[i].reason ? available && values[i].reason == REASON_UNDEFINED
					     : !values[i].implausible;

		causes[i] = fine ? -1 : add_cause(all, &values[i], machine, own);
	}
	for (long cause = 0; cause < (long)all->n_causes; cause++) {
		size_t i = 0;

		while (i < n && causes[i] != cause)
			i++;
		if (i < n)
			*ARRAY_PUSH(all->findings, all->n_findings) =
				(struct finding){ xstrdup(values->metric), available, cause,
						  name_scopes(values, causes, n, cause) };
	}
	if (all->n_findings == first)
		*ARRAY_PUSH(all->findings, all->n_findings) =
			(struct finding){ xstrdup(values->metric), true, -1 };
	free(causes);
}

struct findings findings_make(const struct observation *observation, const struct machine *machine,
			      bool own)
{
	const struct observed *values = observation->values;
	struct findings all = { 0 };

	for (size_t first = 0, end = 0; first < observation->n; first = end) {
		while (end < observation->n && same_text(values[end].metric, values[first].metric))
			end++;
		add_metric(&all, &values[first], end - first, machine, own);
	}
	return all;
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->n_findings; i++) {
		free(findings->findings[i].metric);
		free(findings->findings[i].scopes);
	}
	for (size_t i = 0; i < findings->n_causes; i++) {
		free(findings->causes[i].detail);
		free(findings->causes[i].remedy);
	}
	free(findings->findings);
	free(findings->causes);
}
