/* Events as users spell them. */
#include "source/event/event.h"

#include "base/parse.h"
#include "base/suggest.h"
#include "source/event/pfm.h"

#include <linux/perf_event.h>
#include <string.h>

#define LONGEST_SPEC 512
#define HYBRID_TYPE_SHIFT 32 /* PERF_PMU_TYPE_SHIFT, which older headers lack */

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

const struct event_name event_names[] = {
	{ "cycles", HARDWARE(CPU_CYCLES), "Core cycles" },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES), "The same as cycles" },
	{ "instructions", HARDWARE(INSTRUCTIONS), "Instructions retired" },
	{ "cache-references", HARDWARE(CACHE_REFERENCES),
	  "Cache accesses; which cache depends on the CPU" },
	{ "cache-misses", HARDWARE(CACHE_MISSES), "Cache misses; which cache depends on the CPU" },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired" },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "The same as branches" },
	{ "branch-misses", HARDWARE(BRANCH_MISSES), "Mispredicted branches" },
	{ "bus-cycles", HARDWARE(BUS_CYCLES), "Bus cycles" },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles with nothing to issue" },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles in which execution stalled" },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES), "Cycles at the reference clock rate" },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), "Nanoseconds, idle ones included" },
	{ "task-clock", SOFTWARE(TASK_CLOCK), "Nanoseconds, by the clock of the tasks" },
	{ "page-faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "faults", SOFTWARE(PAGE_FAULTS), "The same as page-faults" },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), "Switches from one task to another" },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES), "The same as context-switches" },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU" },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS), "The same as cpu-migrations" },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O" },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O" },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel mended" },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated" },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, 11, "Switches between cgroups (Linux 5.13)" },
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
		struct event *event = ARRAY_PUSH(out->events, out->n);
		int status = pmu_encode(pmus, pmu, terms, event, err);

		if (status < 0)
			return status;
		/* xe's clocks add the MHz of the moment at each read, however often that comes. */
		if (strcmp(event->unit, "MHz/s") == 0)
			return error_mistake(err, "bad_event",
					     "%s/%.80s/ is no count, so it has no rate; see the "
					     "metric gpu.frequency",
					     pmu->name, terms);
	}
	if (!out->n && strcmp(family, "cpu") == 0 && pmu_find(pmus, "cpu_core"))
		return error_say(err, -ENOENT,
				 "this node has two core types; name the PMU cpu_core or cpu_atom");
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
	modifiers += strspn(modifiers, ":");
	if (!*modifiers)
		return 0;
	if (modifiers[strspn(modifiers, "uk:")])
		return error_mistake(err, "bad_event",
				     "unknown modifier '%.20s'; there are u and k", modifiers);
	for (size_t i = 0; i < list->n; i++) {
		struct event *event = &list->events[i];
		const struct pmu *pmu = event->pmu;

		/* The kernel would answer only EINVAL. */
		if (pmu && (pmu->kind == PMU_BOX || strcmp(pmu->name, "msr") == 0))
			return error_mistake(err, "bad_event",
					     "the PMU %s cannot tell user from kernel code",
					     pmu->name);
		event->exclude_user = !strchr(modifiers, 'u');
		event->exclude_kernel = !strchr(modifiers, 'k');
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
	int status = event_pfm_encode(pmus, spec, &suggestion, &event, out->warning, err);

	if (status == 0)
		add_event(pmus, event, out);
	for (size_t i = 0; status == -EINVAL && i < pmus->n; i++)
		if (pmu_has_alias(pmus, &pmus->pmus[i], spec))
			return error_mistake(err, "bad_event", "'%s' needs its PMU, as in %s/%s/",
					     spec, pmus->pmus[i].name, spec);
	return status;
}

static int refuse_list(const char *spec, struct error *err)
{
	return error_mistake(err, "bad_event", "'%.80s' is a list; name one event", spec);
}

/* rest starts as a copy of spec, which this cuts up. */
static int encode_spec(const struct pmu_list *pmus, const char *spec, char *rest,
		       struct event_list *out, struct error *err)
{
	int status;

	if (strchr(spec, '/')) {
		const char *family = strsep(&rest, "/");
		const char *terms = strsep(&rest, "/");

		if (!rest || !*family || !*terms)
			return error_mistake(err, "bad_event",
					     "'%.80s' is not PMU/ALIAS/ or PMU/TERM=VALUE,.../",
					     spec);
		if (strchr(family, ',') || strchr(rest, ','))
			return refuse_list(spec, err);
		status = encode_terms(pmus, family, terms, out, err);
	} else if (strchr(spec, ',')) {
		return refuse_list(spec, err);
	} else {
		status = encode_name(pmus, strsep(&rest, ":"), out, err);
		if (status == 0 && !out->n)
			return encode_with_pfm(pmus, spec, out, err);
	}
	return status == 0 && rest ? apply_modifiers(rest, out, err) : status;
}

int event_encode(const struct pmu_list *pmus, const char *spec, struct event_list *out,
		 struct error *err)
{
	char *typed = xstrdup(spec);
	const char *trimmed = string_trim(typed);
	char *pieces = xstrdup(trimmed);
	int status;

	*out = (struct event_list){ 0 };
	if (!*trimmed || strlen(trimmed) > LONGEST_SPEC)
		status = error_mistake(err, "bad_event", "an event has 1 to %d characters",
				       LONGEST_SPEC);
	else
		status = encode_spec(pmus, trimmed, pieces, out, err);
	if (status < 0) {
		free(out->events);
		*out = (struct event_list){ 0 };
	}
	free(pieces);
	free(typed);
	return status;
}
