/* Events as users spell them: finds what a spelling's head names, and applies the rest to it. */
#include "source/event/event.h"

#include "base/parse.h"
#include "base/suggest.h"
#include "source/event/modifiers.h"
#include "source/event/pfm.h"
#include "source/event/syntax.h"
#include "source/perf/tracing.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_SPEC 512
#define HYBRID_TYPE_SHIFT 32 /* PERF_PMU_TYPE_SHIFT, which older headers lack */

/* Each try_ function returns 1 if it has added events, 0 if the name is not its kind, or fails. */
struct encoding {
	const struct pmu_list *pmus;
	const char *spec;  /* for messages */
	const char *terms; /* to apply, or "" */
	struct event_list *out;
	struct error *err;
};

bool event_is_software(const struct event *event)
{
	return event->type == PERF_TYPE_SOFTWARE ||
	       (event->pmu && event->pmu->kind == PMU_SOFTWARE);
}

static bool is_generic(const struct event *event)
{
	return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
}

static int refuse_tracing(const struct encoding *encoding, const char *kind)
{
	return error_mistake(
		encoding->err, "bad_event",
		"'%.80s' %s; hwtally does not trace, which patches code and shows what "
		"other users do, so use perf for it",
		encoding->spec, kind);
}

/*
 * Applies the terms, and adds the event for core, or with NULL for each PMU that can count it. A
 * generic event goes to every core type. A raw code means something to one of them only.
 */
static int add_event(struct encoding *encoding, struct event event, const struct pmu *core)
{
	const struct pmu_list *pmus = encoding->pmus;
	struct event_list *out = encoding->out;

	if (!event.pmu && !is_generic(&event))
		event.pmu = core ?: pmu_find_type(pmus, event.type);
	if (core && !is_generic(&event))
		event.type = core->type;

	int status = pmu_amend(pmus, encoding->terms, &event, encoding->err);

	if (status < 0)
		return status;
	if (!is_generic(&event) || pmu_count(pmus, PMU_CORE) < 2) {
		*ARRAY_PUSH(out->events, out->n) = event;
		return 1;
	}
	ARRAY_FOR_EACH(pmu, pmus->pmus, pmus->n) {
		if (pmu->kind != PMU_CORE || (core && pmu != core))
			continue;
		struct event *typed = ARRAY_PUSH(out->events, out->n);

		*typed = event;
		typed->pmu = pmu;
		typed->config[0] |= (uint64_t)pmu->type << HYBRID_TYPE_SHIFT;
	}
	return 1;
}

static int add_pmu_event(struct encoding *encoding, const struct pmu *pmu, const char *terms)
{
	struct event_list *out = encoding->out;

	return pmu_encode(encoding->pmus, pmu, terms, ARRAY_PUSH(out->events, out->n),
			  encoding->err)
		       ?: 1;
}

static int try_perf_name(struct encoding *encoding, const char *name)
{
	struct event event;
	int found = perf_name_find(name, &event, encoding->err);

	return found > 0 ? add_event(encoding, event, NULL) : found;
}

/* On each core PMU that has it, or else on each other PMU that has it. */
static int try_alias(struct encoding *encoding, const char *name, bool of_cores)
{
	const struct pmu_list *pmus = encoding->pmus;
	char *terms = xasprintf("%s%s%s", name, *encoding->terms ? "," : "", encoding->terms);
	int found = 0;

	for (size_t i = 0; i < pmus->n && found >= 0; i++)
		if ((pmus->pmus[i].kind == PMU_CORE) == of_cores &&
		    pmu_has_alias(pmus, &pmus->pmus[i], name))
			found = add_pmu_event(encoding, &pmus->pmus[i], terms);
	free(terms);
	return found;
}

static int try_own_name(struct encoding *encoding, const char *name)
{
	return try_perf_name(encoding, name) ?: try_alias(encoding, name, true);
}

static void offer_perf_names(struct suggestion *suggestion)
{
	for (const struct event_name *known = event_names; known->name; known++)
		suggestion_offer(suggestion, known->name);
}

static int ask_pfm(struct encoding *encoding, const char *name, struct event *event,
		   struct suggestion *suggestion)
{
	*suggestion = (struct suggestion){ .typed = name };
	offer_perf_names(suggestion);
	return event_pfm_encode(encoding->pmus, name, suggestion, event, encoding->out->warning,
				encoding->err);
}

/* Like INST_RETIRED.ANY. Other words are not worth the loading of libpfm4. */
static bool may_be_vendors_name(const char *name)
{
	return strpbrk(name, ".:ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static int add_perf_name_on(struct encoding *encoding, const struct pmu *pmu, const char *name)
{
	struct event event;
	int found = perf_name_find(name, &event, encoding->err);

	if (found <= 0)
		return found;

	bool fits = is_generic(&event) ? pmu->kind == PMU_CORE
				       : event.type == PERF_TYPE_RAW || event.type == pmu->type;

	return fits ? add_event(encoding, event, pmu) : 0;
}

static int add_vendors_name_on(struct encoding *encoding, const struct pmu *core, const char *name)
{
	struct suggestion suggestion;
	struct event event;
	int status = ask_pfm(encoding, name, &event, &suggestion);

	if (status < 0)
		return status;
	/* libpfm4's code for one core type would count something else on the other. */
	if (event.type != core->type &&
	    (event.type != PERF_TYPE_RAW || pmu_count(encoding->pmus, PMU_CORE) > 1))
		return error_say(encoding->err, -ENOENT,
				 "libpfm4 knows '%.80s' for another PMU than %s; give its code as "
				 "%s/event=..,umask=../",
				 name, core->name, core->name);
	return add_event(encoding, event, core);
}

/* The event of cpu_core/cycles/, cpu/r1a8/ or cpu/inst_retired.any/, which sysfs does not have. */
static int try_name_in_terms(struct encoding *encoding, const struct pmu *pmu)
{
	char *copy = xstrdup(encoding->terms), *rest = copy, *name = event_next_item(&rest);
	struct encoding inner = *encoding;
	int found = 0;

	inner.terms = rest ?: "";
	if (!strchr(name, '=') && !pmu_has_alias(encoding->pmus, pmu, name)) {
		found = add_perf_name_on(&inner, pmu, name);
		if (!found && pmu->kind == PMU_CORE && may_be_vendors_name(name))
			found = add_vendors_name_on(&inner, pmu, name);
	}
	free(copy);
	return found;
}

/* The name may be a family's or a shell pattern, and may leave out "uncore_". */
static bool pmu_is_named(const struct pmu *pmu, const char *name, bool as_uncore)
{
	char *whole = xasprintf("%s%s", as_uncore ? "uncore_" : "", name);
	bool named = pmu_in_family(pmu, whole) || fnmatch(whole, pmu->name, 0) == 0;

	free(whole);
	return named;
}

static int try_pmus(struct encoding *encoding, const char *name, bool as_uncore)
{
	const struct pmu_list *pmus = encoding->pmus;
	int found = 0;

	for (size_t i = 0; i < pmus->n && found >= 0; i++) {
		const struct pmu *pmu = &pmus->pmus[i];

		if (!pmu_is_named(pmu, name, as_uncore))
			continue;
		if (perf_pmu_is_for_tracing(pmu->name))
			return refuse_tracing(encoding, "is of a PMU for tracing");
		found = try_name_in_terms(encoding, pmu)
				?: add_pmu_event(encoding, pmu, encoding->terms);
	}
	return found;
}

static int refuse_unknown_head(struct encoding *encoding, const char *head)
{
	struct suggestion suggestion = { .typed = head };

	if (strcmp(head, "cpu") == 0 && pmu_find(encoding->pmus, "cpu_core"))
		return error_say(encoding->err, -ENOENT,
				 "this node has two core types; name the PMU cpu_core or cpu_atom");
	ARRAY_FOR_EACH(pmu, encoding->pmus->pmus, encoding->pmus->n)
		suggestion_offer(&suggestion, pmu->name);
	offer_perf_names(&suggestion);
	return error_say(encoding->err, -ENOENT, "this node has no PMU '%.80s'%s", head,
			 suggestion.text);
}

/* The last resort for a name, so it never returns 0. */
static int encode_vendors_name(struct encoding *encoding, const char *name)
{
	struct suggestion suggestion;
	struct event event;
	int status = ask_pfm(encoding, name, &event, &suggestion);

	if (status == 0)
		return add_event(encoding, event, NULL);
	/* SUBSYSTEM:EVENT. To look it up in tracefs would need root. */
	if (status == -EINVAL && !*suggestion.text && !event_pfm_has_event(name) &&
	    fnmatch("+([a-z0-9_*?-]):+([a-zA-Z0-9_*?])", name, FNM_EXTMATCH) == 0)
		return refuse_tracing(encoding,
				      "names no counter, so it is taken for a tracepoint");
	return try_alias(encoding, name, false) ?: status;
}

/* HEAD/TERMS/ */
static int encode_with_terms(struct encoding *encoding, const char *head)
{
	int found = try_pmus(encoding, head, false) ?: try_own_name(encoding, head);

	if (!found)
		found = try_pmus(encoding, head, true);
	if (!found && may_be_vendors_name(head) && (strchr(head, ':') || event_pfm_has_event(head)))
		found = encode_vendors_name(encoding, head);
	return found ?: try_alias(encoding, head, false) ?: refuse_unknown_head(encoding, head);
}

/* NAME[:MODIFIERS]. The colons of libpfm4 have the first say, since its :e and :I are others. */
static int encode_without_terms(struct encoding *encoding, char *text, const char **modifiers)
{
	char *first = strchr(text, ':'), *last = strrchr(text, ':');
	char *name = xstrndup(text, strcspn(text, ":"));
	struct suggestion suggestion;
	struct event event;
	int found = try_own_name(encoding, string_trim(name));

	free(name);
	if (found < 0 || !first)
		return found ?: encode_vendors_name(encoding, text);
	*modifiers = first;
	if (found && event_modifiers_known(first))
		return found;

	int status = ask_pfm(encoding, text, &event, &suggestion);

	if (status == 0) {
		encoding->out->n = 0;
		*modifiers = "";
		return add_event(encoding, event, NULL);
	}
	if (found)
		return found;
	/* The :RD of an event that another node has is a unit mask. */
	if (status == -ENOENT && event_pfm_has_event(text))
		return status;
	*modifiers = event_modifiers_known(last) ? last + 1 : "";
	if (event_modifiers_known(last))
		*last = '\0';
	return try_perf_name(encoding, text) ?: encode_vendors_name(encoding, text);
}

/* Leaves out the terms of perf's that do not change what an event counts. */
static int filter_terms(char *terms, struct text *kept, struct error *err)
{
	text_add(kept, "");
	for (char *rest = *terms ? terms : NULL; rest;) {
		char *term = event_next_item(&rest), *value = event_split_term(term);
		bool is_label = strcmp(term, "name") == 0 || strcmp(term, "metric-id") == 0;
		bool is_number = strcmp(term, "period") == 0 || strcmp(term, "percore") == 0;
		uint64_t number;

		if (is_label && (!value || !*value))
			return error_mistake(err, "bad_event", "the term %s needs a value", term);
		if (is_number && value && parse_u64(value, &number, err) < 0) {
			error_prefix(err, "%s", term);
			return -EINVAL;
		}
		if (!is_label && !is_number)
			text_printf(kept, "%s%s%s%s", kept->length ? "," : "", term,
				    value ? "=" : "", value ?: "");
	}
	return 0;
}

static int encode_spec(struct encoding *encoding, char *spec)
{
	struct event_spec_parts parts;
	struct text terms = { 0 };

	if (fnmatch("mem:[0-9]*", spec, 0) == 0)
		return refuse_tracing(encoding, "is a breakpoint");

	int status = event_split_spec(spec, &parts, encoding->err);

	if (status == 0 && parts.terms)
		status = filter_terms(parts.terms, &terms, encoding->err);
	encoding->terms = terms.data ?: "";
	if (status == 0)
		status = parts.terms ? encode_with_terms(encoding, parts.head)
				     : encode_without_terms(encoding, parts.head, &parts.modifiers);
	text_free(&terms);
	return status < 0 ? status
			  : event_modifiers_apply(parts.modifiers, encoding->out->events,
						  encoding->out->n, encoding->err);
}

/* The events of one spelling are summed, and its boxes are opened with one code. */
static int check_events(const struct encoding *encoding)
{
	const struct event *first = encoding->out->events;

	ARRAY_FOR_EACH(event, encoding->out->events, encoding->out->n) {
		if (event->type == PERF_TYPE_TRACEPOINT || event->type == PERF_TYPE_BREAKPOINT ||
		    (event->pmu && perf_pmu_is_for_tracing(event->pmu->name)))
			return refuse_tracing(encoding, "is a tracepoint, a breakpoint or a probe");
		/* xe's clocks add the MHz of the moment at each read, however often that comes. */
		if (strcmp(event->unit, "MHz/s") == 0)
			return error_mistake(encoding->err, "bad_event",
					     "%.80s is no count, so it has no rate; see the metric "
					     "gpu.frequency",
					     encoding->spec);
		if (event == first)
			continue;

		bool same_code = memcmp(event->config, first->config, sizeof(first->config)) == 0 &&
				 event->scale == first->scale;

		if (!event->pmu || !first->pmu || event->pmu->kind != first->pmu->kind ||
		    event->pmu->kind == PMU_SOFTWARE || (event->pmu->kind == PMU_BOX && !same_code))
			return error_mistake(
				encoding->err, "bad_event",
				"'%.80s' covers PMUs that are not alike, such as %s and "
				"%s; name one kind, as in PMU/EVENT/",
				encoding->spec, first->pmu ? first->pmu->name : "cpu",
				event->pmu ? event->pmu->name : "cpu");
	}
	return 0;
}

static int encode_item(struct encoding *encoding, char *list)
{
	struct event_list *out = encoding->out;
	struct event_group_parts group;
	int status = event_split_group(event_next_item(&list), &group, encoding->err);

	if (status < 0)
		return status;

	char *spec = event_next_item(&group.members);

	if (list || group.members)
		return error_mistake(encoding->err, "bad_event",
				     "'%.80s' is a list; name one event", encoding->spec);
	snprintf(out->group, sizeof(out->group), "%s", group.name ?: "");
	status = encode_spec(encoding, spec);
	if (status == 0)
		status = event_modifiers_apply(group.modifiers, out->events, out->n, encoding->err);
	for (size_t i = 0; i < out->n && *out->group; i++)
		out->events[i].group = string_hash(out->group) | 1;
	return status == 0 ? check_events(encoding) : status;
}

int event_encode(const struct pmu_list *pmus, const char *spec, struct event_list *out,
		 struct error *err)
{
	char *typed = xstrdup(spec);
	struct encoding encoding = {
		.pmus = pmus, .spec = string_trim(typed), .out = out, .err = err
	};
	char *pieces = xstrdup(encoding.spec);
	int status;

	*out = (struct event_list){ 0 };
	if (!*pieces || strlen(pieces) > LONGEST_SPEC)
		status = error_mistake(err, "bad_event", "an event has 1 to %d characters",
				       LONGEST_SPEC);
	else
		status = encode_item(&encoding, pieces);
	if (status < 0) {
		free(out->events);
		*out = (struct event_list){ 0 };
	}
	free(pieces);
	free(typed);
	return status;
}
