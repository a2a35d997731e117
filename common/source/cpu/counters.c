/* Finds out which events of a family this node's kernel takes, and where. */
#include "source/cpu/counters.h"

#include "source/perf/diagnose.h"

#include <string.h>

/* Of several causes for a missing event, the heaviest is reported. */
enum cause_weight {
	WEIGHT_NONE,
	WEIGHT_NO_PMU,
	WEIGHT_NO_EVENT,
	WEIGHT_SETTING,
	WEIGHT_DENIED,
};

/* The search for one name. */
struct counter_search {
	struct cpu_counters *counters;
	const struct family_file *file;
	const struct family_group *group;
	const struct definition *definition;
	enum cause_weight weight;
	struct error *cause;
	const struct family_file *cause_file;
};

static void note_cause(struct counter_search *search, enum cause_weight weight,
		       const struct error *err)
{
	if (search->file->custom && weight == WEIGHT_NO_EVENT)
		scan_note(search->counters->scan, "%s: %s", search->definition->origin, err->text);
	/* Files are searched from the top, and an upper one knows this CPU better. */
	if (weight > search->weight ||
	    (weight == search->weight && search->file == search->cause_file)) {
		search->weight = weight;
		search->cause_file = search->file;
		*search->cause = *err;
	}
}

static bool has_smt(const struct topology *topology)
{
	for (size_t i = 0; i < topology->n_cpus; i++)
		if (topology->cpus[i].ids[LEVEL_CORE] != topology->cpus[i].ids[LEVEL_CPU])
			return true;
	return false;
}

static bool is_core_name(const char *name)
{
	return strcmp(name, FAMILY_ANY_CORE) == 0 || strncmp(name, "cpu", 3) == 0;
}

static bool in_group(const struct family_group *group, const struct pmu *pmu)
{
	for (size_t i = 0; i < group->pmus.n; i++)
		if (pmu_in_family(pmu, group->pmus.items[i].name))
			return true;
	return pmu->kind == PMU_CORE && family_find(&group->pmus, FAMILY_ANY_CORE);
}

static void note_absent_pmu(struct counter_search *search)
{
	const struct family_group *group = search->group;
	const char *name = group->pmus.n ? group->pmus.items->name : FAMILY_ANY_CORE;
	bool any_core = pmu_count(search->counters->scan->pmus, PMU_CORE) > 0;
	struct layout *layout = search->counters->scan->layout;
	struct error err;

	if (is_core_name(name) && !any_core) {
		error_format(&err, NULL, 0, PERF_NO_CORE_PMU);
		layout_set_cause(layout, err.text, CAUSE_NO_CORE_PMU);
	} else if (group->module) {
		char *cause = xasprintf(CAUSE_NO_MODULE "%s", group->module);

		error_format(&err, NULL, 0,
			     "the kernel has no PMU %s; it needs the module %s in a version that "
			     "knows this CPU, and a virtual machine seldom has it",
			     name, group->module);
		layout_set_cause(layout, err.text, cause);
		free(cause);
	} else {
		error_format(&err, NULL, 0, "the kernel has no PMU %s", name);
	}
	note_cause(search, WEIGHT_NO_PMU, &err);
}

static void encode_terms(struct counter_search *search, struct event_list *list)
{
	const struct pmu_list *pmus = search->counters->scan->pmus;
	const char *terms = search->definition->text;
	bool any = false;

	ARRAY_FOR_EACH(pmu, pmus->pmus, pmus->n) {
		struct event event;
		struct error err;

		if (!in_group(search->group, pmu))
			continue;
		any = true;
		if (pmu_encode(pmus, pmu, terms, &event, &err) == 0) {
			*ARRAY_PUSH(list->events, list->n) = event;
			continue;
		}
		/* The encoder suggests other names, which is no help with a name that is right. */
		if (!search->file->custom)
			error_format(&err, NULL, 0, "the kernel does not offer %s/%s/ on this node",
				     pmu->name, terms);
		note_cause(search, WEIGHT_NO_EVENT, &err);
	}
	if (!any)
		note_absent_pmu(search);
}

static void encode_spec(struct counter_search *search, struct event_list *list)
{
	const struct pmu_list *pmus = search->counters->scan->pmus;
	const char *spec = search->definition->text;
	struct error err;
	int status = event_encode(pmus, spec, list, &err);

	if (status == 0 && list->events->foreign)
		status = error_say(&err, -ENOENT, "'%s' is an event of another CPU than this one",
				   spec);
	if (status < 0) {
		note_cause(search, WEIGHT_NO_EVENT, &err);
		list->n = 0;
	}
	for (size_t i = 0; i < list->n; i++) {
		list->events[i].pmu = pmu_of_event(pmus, &list->events[i]);
		if (!list->events[i].pmu) {
			note_absent_pmu(search);
			list->n = 0;
		}
	}
}

static void drop_maskless_boxes(struct counter_search *search, struct event_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->n; i++) {
		const struct pmu *pmu = list->events[i].pmu;
		struct error err;

		if (pmu->kind != PMU_BOX || idset_count(&pmu->cpus)) {
			list->events[kept++] = list->events[i];
			continue;
		}
		error_format(&err, NULL, 0,
			     "the PMU %s names no CPU to open it on, so it is left out", pmu->name);
		scan_note(search->counters->scan, "%s", err.text);
		note_cause(search, WEIGHT_NO_PMU, &err);
	}
	list->n = kept;
}

/* One event for each of its PMUs, which are more than one only if they are boxes. */
static const struct counter_domain *
domain_of(struct cpu_counters *counters, const struct event *events, size_t n, enum family_per per)
{
	const struct scan *scan = counters->scan;
	struct counter_domain *domain = xzalloc(sizeof(*domain));

	domain->pmu = events->pmu;
	for (size_t i = 0; i < n; i++) {
		if (per == PER_CORE && domain->pmu->kind == PMU_CORE)
			perf_spec_add_cores(&domain->spec, &scan->layout->topology, scan->online,
					    events[i].pmu);
		else if (per == PER_SIBLING && domain->pmu->kind == PMU_CORE)
			perf_spec_add_siblings(&domain->spec, &scan->layout->topology, scan->online,
					       events[i].pmu);
		else
			perf_spec_add_pmu(&domain->spec, &scan->layout->topology, scan->online,
					  events[i].pmu);
	}
	for (size_t i = 0; i < counters->n_domains; i++) {
		const struct counter_domain *known = counters->domains[i];

		if (known->pmu == domain->pmu && known->spec.level == domain->spec.level &&
		    known->spec.n_targets == domain->spec.n_targets) {
			perf_spec_free(&domain->spec);
			free(domain);
			return known;
		}
	}
	return *ARRAY_PUSH(counters->domains, counters->n_domains) = domain;
}

static char *spell(const struct counter_search *search, const struct pmu *pmu)
{
	const struct definitions *families = &search->group->pmus;
	const char *name = pmu->name;

	for (size_t i = 0; i < families->n; i++)
		if (pmu_in_family(pmu, families->items[i].name))
			name = families->items[i].name;
	return families->n ? xasprintf("%s/%s/", name, search->definition->text)
			   : xstrdup(search->definition->text);
}

/* A transient failure counts as success: it shows on the rows, and the layout stays the same. */
static bool opens(struct counter_search *search, const struct cpu_counter *counter)
{
	struct cpu_counters *counters = search->counters;
	const struct perf_spec *where = &counter->domain->spec;
	struct event events[] = { (counter->leader ? counter->leader : counter)->perf.event,
				  counter->perf.event };
	int status = group_probes_open(counters->scan->probes, counters->scan, where, events,
				       counter->leader ? 2 : 1);
	struct error err;

	if (status == 0 || status == -ENODEV)
		return true;
	enum reason reason = perf_diagnose(counters->scan, &counter->perf,
					   group_probes_cpu(counters->scan->probes, where, events),
					   status, &err);

	if (reason != REASON_DENIED && reason != REASON_UNSUPPORTED)
		return true;
	/* The CPU that was tried changes with hotplug, and the layout must not. */
	if (reason == REASON_UNSUPPORTED)
		error_format(&err, NULL, -status, "the kernel cannot count %s",
			     counter->perf.spelling);
	else
		scan_note(counters->scan, "%s", err.text);
	note_cause(search, reason == REASON_DENIED ? WEIGHT_DENIED : WEIGHT_NO_EVENT, &err);
	return false;
}

/* An event that a hypervisor withholds opens and runs, so only known work can expose it. */
static bool is_withheld(struct counter_search *search, const struct cpu_counter *counter)
{
	struct cpu_counters *counters = search->counters;
	const struct definition *probe =
		family_find_pattern(&search->file->probes, counter->perf.name);
	probe_work_fn *work = NULL;
	struct error err;

	if (!counters->maybe_withheld || !probe || counter->leader ||
	    counter->domain->pmu->kind != PMU_CORE ||
	    probe_work_find(probe->text, &work, &err) < 0 || !work ||
	    group_probes_count(counters->scan->probes, counters->scan, &counter->domain->spec,
			       &counter->perf.event, work) != PROBE_WITHHELD)
		return false;
	error_format(&err, NULL, 0,
		     "%s counts nothing for known work: a hypervisor withholds the event",
		     counter->perf.spelling);
	layout_set_cause(search->counters->scan->layout, err.text, CAUSE_WITHHELD);
	note_cause(search, WEIGHT_NO_EVENT, &err);
	return true;
}

static void free_counter(struct cpu_counter *counter)
{
	free(counter->perf.spelling);
	free(counter);
}

/* Each core type may bring its own definition of a name. Otherwise the first one found wins. */
static void add_counter(struct counter_search *search, const struct event *events, size_t n)
{
	struct cpu_counters *counters = search->counters;
	const struct family_group *group = search->group;
	const struct pmu *pmu = events->pmu;
	const struct cpu_counter *known = counters_on(counters, search->definition->name, NULL);
	bool led = group->whole && search->definition != group->events.items;
	const struct cpu_counter *leader =
		led ? counters_on(counters, group->events.items->name, pmu) : NULL;

	if ((led && !leader) || counters_on(counters, search->definition->name, pmu) ||
	    (known && (pmu->kind != PMU_CORE || known->domain->pmu->kind != PMU_CORE)))
		return;

	struct cpu_counter *counter = xzalloc(sizeof(*counter));

	*counter = (struct cpu_counter){
		.perf = { .name = search->definition->name,
			  .spelling = spell(search, pmu),
			  .event = *events },
		.group = group,
		.definition = search->definition,
		.domain = domain_of(counters, events, n, group->per),
		.leader = leader,
	};
	if (opens(search, counter) && !is_withheld(search, counter))
		*ARRAY_PUSH(counters->items, counters->n) = counter;
	else
		free_counter(counter);
}

/* The key under [sample] that a group waits for, or NULL. */
static const char *unset_key(const struct family_group *group, const struct settings *settings)
{
	if (group->when == WHEN_FLOPS_DETAIL && !settings->flops_detail)
		return "flops_detail";
	if (group->when == WHEN_TOPDOWN_DETAIL && !settings->topdown_detail)
		return "topdown_detail";
	return NULL;
}

static void search_group(struct counter_search *search)
{
	const struct scan *scan = search->counters->scan;
	const struct family_group *group = search->group;
	const char *key = unset_key(group, scan->settings);
	struct event_list list = { 0 };
	struct error err;

	if (group->when == (has_smt(&scan->layout->topology) ? WHEN_NO_SMT : WHEN_SMT))
		return;
	if (group->whole && search->definition != group->events.items) {
		const struct definition *member = search->definition;

		search->definition = group->events.items;
		search_group(search);
		search->definition = member;
	}
	if (group->pmus.n)
		encode_terms(search, &list);
	else
		encode_spec(search, &list);
	drop_maskless_boxes(search, &list);
	if (list.n && key) {
		error_format(&err, NULL, 0,
			     "it takes more counters; set [sample] %s = yes to count it", key);
		note_cause(search, WEIGHT_SETTING, &err);
	} else if (list.n && list.events->pmu->kind == PMU_BOX) {
		add_counter(search, list.events, list.n);
	} else {
		for (size_t i = 0; i < list.n; i++)
			add_counter(search, &list.events[i], 1);
	}
	free(list.events);
}

enum reason counters_find(struct cpu_counters *counters, const char *name, struct error *err)
{
	struct counter_search search = { .counters = counters, .cause = err };

	error_format(err, NULL, 0, "the event %s is not for this node's SMT setting", name);
	for (size_t i = counters->family->n; i--;) {
		search.file = counters->family->files[i];
		for (size_t j = 0; j < search.file->n_groups; j++) {
			search.group = &search.file->groups[j];
			search.definition = family_find(&search.group->events, name);
			if (search.definition)
				search_group(&search);
		}
	}
	if (counters_on(counters, name, NULL))
		return REASON_NONE;
	return search.weight == WEIGHT_DENIED ? REASON_DENIED : REASON_UNSUPPORTED;
}

struct cpu_counter *counters_on(const struct cpu_counters *counters, const char *name,
				const struct pmu *pmu)
{
	for (size_t i = 0; i < counters->n; i++)
		if (strcmp(counters->items[i]->perf.name, name) == 0 &&
		    (!pmu || counters->items[i]->domain->pmu == pmu))
			return counters->items[i];
	return NULL;
}

void counters_need(struct cpu_counters *counters, const char *name, enum counter_use use)
{
	for (size_t i = 0; i < counters->n; i++) {
		struct cpu_counter *counter = counters->items[i];

		if (strcmp(counter->perf.name, name) == 0 && counter->use < use)
			counter->use = use;
	}
}

static bool is_wanted(const struct cpu_counters *counters, const struct cpu_counter *counter)
{
	for (size_t i = 0; i < counters->n; i++)
		if (counters->items[i]->use != USE_NONE && counters->items[i]->leader == counter)
			return true;
	return counter->use != USE_NONE;
}

/* Adds what is wanted of a family's group in one domain, in the file's order. */
static void add_to_bundle(const struct cpu_counters *counters, const struct counter_domain *domain,
			  const struct family_group *group, struct bundle *bundle,
			  enum counter_use *use)
{
	for (size_t i = 0; i < group->events.n && bundle->n < PERF_GROUP_MAX; i++) {
		const struct cpu_counter *counter =
			counters_on(counters, group->events.items[i].name, domain->pmu);

		if (counter && counter->group == group && counter->domain == domain &&
		    is_wanted(counters, counter)) {
			bundle->members[bundle->n++] = &counter->perf;
			bundle->n_whole += group->whole;
			*use = counter->use > *use ? counter->use : *use;
		}
	}
	bundle->additive = *use == USE_SUM;
}

/* Of a group, and of those that later files give its name. Empty if it is such a later one. */
static struct bundle bundle_of(const struct cpu_counters *counters,
			       const struct counter_domain *domain,
			       const struct family_group *first, enum counter_use *use)
{
	struct bundle bundle = { .where = &domain->spec };
	bool reached = false;

	for (size_t i = 0; i < counters->family->n; i++) {
		const struct family_file *file = counters->family->files[i];

		ARRAY_FOR_EACH(group, file->groups, file->n_groups) {
			reached |= group == first;
			if (strcmp(group->name, first->name) != 0)
				continue;
			if (!reached)
				return bundle;
			add_to_bundle(counters, domain, group, &bundle, use);
		}
	}
	return bundle;
}

size_t counters_bundle(const struct cpu_counters *counters, const struct counter_domain *domain,
		       enum counter_use least, struct bundle **bundles)
{
	size_t n = 0;

	*bundles = NULL;
	for (size_t i = 0; i < counters->family->n; i++) {
		const struct family_file *file = counters->family->files[i];

		ARRAY_FOR_EACH(group, file->groups, file->n_groups) {
			enum counter_use use = USE_NONE;
			struct bundle bundle = bundle_of(counters, domain, group, &use);

			if (use >= least)
				*ARRAY_PUSH(*bundles, n) = bundle;
		}
	}
	return n;
}

void counters_init(struct cpu_counters *counters, struct scan *scan, const struct family *family,
		   bool maybe_withheld)
{
	*counters = (struct cpu_counters){ .scan = scan,
					   .family = family,
					   .maybe_withheld = maybe_withheld };
}

void counters_free(struct cpu_counters *counters)
{
	for (size_t i = 0; i < counters->n; i++)
		free_counter(counters->items[i]);
	for (size_t i = 0; i < counters->n_domains; i++) {
		perf_spec_free(&counters->domains[i]->spec);
		free(counters->domains[i]);
	}
	free(counters->items);
	free(counters->domains);
}
