/* Events as users spell them. */
#include "source/event.h"

#include "base/suggest.h"
#include "source/event_pfm.h"

#include <linux/perf_event.h>
#include <string.h>

#define LONGEST_SPEC 512
#define HYBRID_TYPE_SHIFT 32 /* PERF_PMU_TYPE_SHIFT, which older headers lack */

#define HARDWARE(name, config)                                                                     \
	{                                                                                          \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config                                   \
	}
#define SOFTWARE(name, config)                                                                     \
	{                                                                                          \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config                                   \
	}

const struct event_name event_names[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, 11 }, /* from Linux 5.13 */
	{ NULL },
};

bool event_is_software(const struct event *event)
{
	return event->type == PERF_TYPE_SOFTWARE ||
	       (event->pmu && event->pmu->kind == PMU_SOFTWARE);
}

/* A generic event goes to every core type. A raw code means something to one of them only. */
static void add_event(const struct pmu_list *pmus, struct event event, struct event_list *out)
{
	size_t n_core_types = pmu_count(pmus, PMU_CORE);
	bool generic = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_HW_CACHE;

	if (!generic || n_core_types < 2) {
		if (!event.pmu && !generic)
			event.pmu = pmu_find_type(pmus, event.type);
		*ARRAY_PUSH(out->events, out->n) = event;
		return;
	}
	for (size_t i = 0; i < pmus->n; i++) {
		if (pmus->pmus[i].kind != PMU_CORE)
			continue;
		struct event *typed = ARRAY_PUSH(out->events, out->n);

		*typed = event;
		typed->pmu = &pmus->pmus[i];
		typed->config[0] |= (uint64_t)typed->pmu->type << HYBRID_TYPE_SHIFT;
	}
}

static int encode_terms(const struct pmu_list *pmus, const char *family, const char *terms,
			struct event_list *out, struct error *err)
{
	struct suggestion suggestion = { .typed = family };

	for (size_t i = 0; i < pmus->n; i++) {
		const struct pmu *pmu = &pmus->pmus[i];

		suggestion_offer(&suggestion, pmu->name);
		if (!pmu_in_family(pmu, family))
			continue;
		int status = pmu_encode(pmus, pmu, terms, ARRAY_PUSH(out->events, out->n), err);

		if (status < 0)
			return status;
	}
	if (!out->n)
		return error_say(err, -ENOENT, "this node has no PMU '%.80s'%s", family,
				 suggestion.text);
	return 0;
}

/* Adds nothing if the name is not one of perf's. */
static int encode_name(const struct pmu_list *pmus, const char *name, struct event_list *out,
		       struct error *err)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEFx") : 0;
	char *end;

	for (const struct event_name *known = event_names; known->name; known++) {
		if (strcasecmp(name, known->name) == 0) {
			add_event(pmus,
				  EVENT_INIT(.type = known->type, .config = { known->config }),
				  out);
			return 0;
		}
	}
	if (digits && !name[1 + digits]) {
		errno = 0;
		uint64_t config = strtoull(name + 1, &end, 16);

		if (*end || errno)
			return error_mistake(err, "bad_event",
					     "'%s' is not r and up to 16 hex digits", name);
		add_event(pmus, EVENT_INIT(.type = PERF_TYPE_RAW, .config = { config }), out);
		return 0;
	}
	for (size_t i = 0; i < pmus->n; i++) {
		const struct pmu *pmu = &pmus->pmus[i];
		int status = 0;

		if (pmu->kind == PMU_CORE && pmu_has_alias(pmus, pmu, name))
			status = pmu_encode(pmus, pmu, name, ARRAY_PUSH(out->events, out->n), err);
		if (status < 0)
			return status;
	}
	return 0;
}

static int apply_modifiers(const char *modifiers, struct event_list *list, struct error *err)
{
	if (!modifiers || !*modifiers)
		return 0;
	if (modifiers[strspn(modifiers, "uk")])
		return error_mistake(err, "bad_event",
				     "unknown modifier '%.20s'; there are u and k", modifiers);
	for (size_t i = 0; i < list->n; i++) {
		list->events[i].exclude_user = !strchr(modifiers, 'u');
		list->events[i].exclude_kernel = !strchr(modifiers, 'k');
	}
	return 0;
}

static int encode_with_pfm(const struct pmu_list *pmus, const char *spec, struct event_list *out,
			   struct error *err)
{
	struct suggestion suggestion = { .typed = spec };
	struct event event;

	for (const struct event_name *known = event_names; known->name; known++)
		suggestion_offer(&suggestion, known->name);
	int status = event_pfm_encode(pmus, spec, &suggestion, &event, err);

	if (status == 0)
		add_event(pmus, event, out);
	return status;
}

int event_encode(const struct pmu_list *pmus, const char *spec, struct event_list *out,
		 struct error *err)
{
	char *head = xstrdup(spec);
	char *rest = head;
	int status;

	*out = (struct event_list){ 0 };
	if (!*spec || strlen(spec) > LONGEST_SPEC) {
		status = error_mistake(err, "bad_event", "an event has 1 to %d characters",
				       LONGEST_SPEC);
	} else if (strchr(spec, '/')) {
		strsep(&rest, "/");
		const char *terms = strsep(&rest, "/");

		if (rest && *head && *terms)
			status = encode_terms(pmus, head, terms, out, err);
		else
			status = error_mistake(err, "bad_event",
					       "'%.80s' is not PMU/ALIAS/ or PMU/TERM=VALUE,.../",
					       spec);
	} else {
		strsep(&rest, ":");
		status = encode_name(pmus, head, out, err);
		if (status == 0 && !out->n) {
			status = encode_with_pfm(pmus, spec, out, err);
			rest = NULL;
		}
	}
	if (status == 0)
		status = apply_modifiers(rest, out, err);
	if (status < 0) {
		free(out->events);
		*out = (struct event_list){ 0 };
	}
	free(head);
	return status;
}
