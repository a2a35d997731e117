/* /v1/metrics: what each metric means, and whether it works here. */
#include "daemon/http/live_query.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "format/prometheus.h"

#include <math.h>
#include <string.h>

static void add_events(struct text *out, const struct layout *layout, const struct formula *formula)
{
	struct text list = { 0 }, item = { 0 };

	text_add(&list, "");
	for (size_t i = 0; formula && i < formula->n_operands; i++) {
		for (size_t s = 0; s < layout->n_shapes; s++) {
			const struct shape *shape = layout->shapes[s];
			int counter = shape_find_counter(shape, formula->operands[i].name);

			if (counter < 0 || !*shape->counters[counter].event)
				continue;
			text_clear(&item);
			text_add_json(&item, shape->counters[counter].event);
			if (!strstr(list.data, item.data))
				text_printf(&list, "%s%s", list.length ? "," : "", item.data);
		}
	}
	text_printf(out, ",\"events\":[%s]", list.data);
	text_free(&list);
	text_free(&item);
}

static void add_prometheus_name(struct text *out, const struct metric *metric)
{
	struct prom_family family = prometheus_family(metric);
	char *name = family.label
			     ? xasprintf("%s{%s=\"%s\"}", family.name, family.label, family.value)
			     : xstrdup(family.name);

	json_add_string(out, "prometheus", name);
	free(name);
}

/* How views should present it. */
static void add_presentation(struct text *out, const struct builtin *builtin)
{
	if (builtin->group)
		json_add_string(out, "group", builtin->group);
	if (builtin->headline != NO_RANKING)
		json_add_number(out, "headline", builtin->headline);
	if (builtin->title)
		json_add_string(out, "title", builtin->title);
	if (!builtin->warning.text)
		return;
	text_add(out, ",\"warning\":{\"text\":");
	text_add_json(out, builtin->warning.text);
	if (!isnan(builtin->warning.above))
		json_add_number(out, "above", builtin->warning.above);
	if (!isnan(builtin->warning.below))
		json_add_number(out, "below", builtin->warning.below);
	if (builtin->warning.share_of)
		json_add_string(out, "share_of", builtin->warning.share_of);
	text_add(out, "}");
}

static void add_metric(struct text *out, const struct layout *layout, const struct metric *metric,
		       const struct result *result)
{
	/* A division by zero, as on an idle CPU, still shows that the counters work. */
	bool available = !result->reason || result->reason == REASON_UNDEFINED;

	text_add(out, "{\"metric\":");
	text_add_json(out, metric->name);
	json_add_string(out, "unit", metric->unit);
	json_add_string(out, "description", metric->description ? metric->description : "");
	json_add_string(out, "formula", metric->formula);
	add_events(out, layout, metric->compiled);
	add_prometheus_name(out, metric);
	json_add_string(out, "level", metric->compiled ? level_name(metric->level) : NULL);
	json_add_bool(out, "additive", metric->additive);
	add_presentation(out, metric->builtin);
	json_add_bool(out, "available", available);
	if (!available) {
		json_add_string(out, "reason", reason_name(result->reason));
		json_add_string(out, "detail", result->detail);
	}
	text_add(out, "}");
}

static void add_catalog(struct text *out, const struct live_eval *eval)
{
	const struct plan *plan = eval->plan;

	text_add(out, ",\"metrics\":[");
	for (size_t first = 0, end = 0; first < plan->n_outputs; first = end) {
		const struct metric *metric = plan->outputs[first].metric;
		const struct result *best = &eval->results[first];

		for (; end < plan->n_outputs && plan->outputs[end].metric == metric; end++)
			if (!eval->results[end].reason)
				best = &eval->results[end];
		text_add(out, first ? "," : "");
		add_metric(out, plan->layout, metric, best);
	}
	text_add(out, "]}");
}

/* "Available" comes from the last interval's real readings, and never from a table. */
int route_catalog(struct request *request, struct error *err)
{
	struct live_query live;
	struct text body = { 0 };
	int status = live_query_open(&live, request, request_parameter(request, "metrics"), err);

	if (status == 0)
		status = live_eval_plan(&live.eval, live.ring, err);
	if (status == 0) {
		struct frame *from, *to;

		live_query_window(&live, 0, &from, &to);
		live_eval_measure(&live.eval, live.ring, from, to);
		frame_unref(from);
		frame_unref(to);
		reply_start_object(&body, live.daemon);
		add_catalog(&body, &live.eval);
		status = reply_json(request, MHD_HTTP_OK, &body);
	}
	live_query_close(&live);
	return status;
}
