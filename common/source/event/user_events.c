/* The events of [events], each published as the rate event.NAME. */
#include "source/kinds.h"
#include "source/perf/source.h"

#include <string.h>

static bool add_hardware(struct scan *scan, const char *name, const char *spelling,
			 const struct event_list *list)
{
	struct perf_spec spec = { 0 };
	bool added = false;

	for (size_t i = 0; i < list->n; i++) {
		const struct event *event = &list->events[i];
		const struct pmu *next = i + 1 < list->n ? list->events[i + 1].pmu : NULL;

		perf_spec_add_pmu(&spec, &scan->layout->topology, scan->online, event->pmu);
		/* The boxes of a family share an encoding, and so a shape. Core types do not. */
		if (!spec.n_targets || (next && next->kind == PMU_BOX))
			continue;
		perf_spec_add_counter(&spec, name, spelling, event);
		*scan_add_hardware(scan) = (struct hardware_request){ .spec = spec, .extra = true };
		spec = (struct perf_spec){ 0 };
		added = true;
	}
	perf_spec_free(&spec);
	return added;
}

/*
 * RAPL counts 2^-32 J, however it is spelled. A unit in W marks a metric as energy, whose time
 * resolution is limited for ordinary users.
 */
static const char *unit_of(const struct event *event)
{
	bool is_rapl = event->pmu && string_after(event->pmu->name, "power");

	return is_rapl && strcmp(event->unit, "1/s") == 0 ? "2^-32 W" : event->unit;
}

static enum reason add_event(struct scan *scan, struct metric *metric, const char *spelling,
			     struct error *err)
{
	enum reason reason = REASON_UNSUPPORTED;
	struct event_list list;

	if (event_encode(scan->pmus, spelling, &list, err) < 0)
		return reason;
	string_replace(&metric->unit, xstrdup(unit_of(list.events)));
	if (list.events->foreign)
		error_format(err, NULL, 0, "'%s' is an event of another CPU than this one",
			     spelling);
	else if (event_is_software(list.events))
		reason = perf_source_join_software(scan, metric->name, spelling, list.events, err);
	else if (add_hardware(scan, metric->name, spelling, &list))
		reason = REASON_NONE;
	else
		error_format(err, NULL, 0, "the PMU of '%s' names no CPU to open it on", spelling);
	free(list.events);
	return reason;
}

static void scan_user_events(struct scan *scan, void *state)
{
	for (size_t i = 0; i < scan->settings->events.n; i++) {
		const struct definition *event = &scan->settings->events.items[i];
		char *name = xasprintf(CATALOG_EVENT_PREFIX "%s", event->name);
		char *formula = xasprintf("'%s'", name);
		struct metric *metric = catalog_find(&scan->layout->catalog, name);
		struct error err;
		enum reason reason = add_event(scan, metric, event->text, &err);

		if (reason == REASON_NONE) {
			metric_define(metric, strchr(name, '-') ? formula : name);
		} else {
			metric_refuse(metric, reason, err.text);
			scan_note(scan, "%s is missing: %s", name, err.text);
		}
		free(formula);
		free(name);
	}
}

const struct source_kind user_events_kind = { .scan = scan_user_events };
