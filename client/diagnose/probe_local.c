/* A probe with a scanner and a meter of its own, the same that the daemon has. */
#include "client/diagnose/probe.h"

#include "model/fold.h"
#include "source/meter.h"
#include "source/scanner.h"

/* Every multiplexed group gets many turns in this time, and /proc/stat moves. */
#define SAMPLE_NS (300 * MS_NS)
#define MAX_TRIES 10

struct local_probe {
	struct probe probe;
	struct host *host;
	struct settings settings;
	struct scanner *scanner;
	struct source_set *set;
	struct meter *meter;
	struct frame *from;
	bool broken;
};

static void scan(struct local_probe *local)
{
	struct source_set *set = scanner_scan(local->scanner, &local->settings);

	meter_free(local->meter);
	local->meter = NULL;
	source_set_free(local->set);
	scanner_settle(local->scanner);
	local->set = set;
	strset_free(&local->probe.notes);
	for (size_t i = 0; i < set->n_notes; i++)
		strset_add(&local->probe.notes, set->notes[i]);
}

/* A new meter, so that nothing from before is carried into the observation. */
static int start(struct probe *probe, struct error *err)
{
	struct local_probe *local = (struct local_probe *)probe;

	if (local->broken || scanner_changed(local->scanner))
		scan(local);
	int64_t now_ns = host_now(local->host, CLOCK_MONOTONIC);

	meter_free(local->meter);
	local->meter = meter_new(local->set, NULL, NULL, now_ns);
	frame_unref(local->from);
	local->from = frame_copy(meter_totals(local->meter));
	local->from->mono_ns = now_ns;
	return 0;
}

static void observe(const struct plan *plan, const struct frame *from, const struct frame *to,
		    struct series_set *out)
{
	struct result *results = xcalloc(plan->n_outputs, sizeof(*results));
	struct delta delta;

	delta_init(&delta, plan->layout);
	delta_between(&delta, from, to);
	fold(plan, &delta, results);
	series_set_free(out);
	series_set_of_plan(out, plan, results,
			   (struct point){ .time_ns = to->wall_ns, .seconds = delta.seconds });
	series_set_keep_results(out, results);
	series_set_keep_all(out);
	delta_free(&delta);
}

static int finish(struct probe *probe, struct series_set *out, struct error *err)
{
	struct local_probe *local = (struct local_probe *)probe;
	int64_t now_ns = host_now(local->host, CLOCK_MONOTONIC);
	struct plan *plan = NULL;

	/* With the next read far off, no source is passed over. */
	local->broken = meter_read(local->meter, now_ns, now_ns + HOUR_NS);

	struct frame *to = frame_copy(meter_totals(local->meter));
	int status = plan_new(to->layout, &(struct query){ .by = LEVEL_CPU }, &plan, err);

	to->mono_ns = now_ns;
	to->wall_ns = host_now(local->host, CLOCK_REALTIME);
	if (status == 0)
		observe(plan, local->from, to, out);
	plan_free(plan);
	frame_unref(to);
	return status;
}

static bool is_unsettled(const struct series_set *observation)
{
	for (size_t i = 0; i < observation->n_series; i++)
		if (observation->series[i].reason == REASON_WAITING ||
		    observation->series[i].reason == REASON_WARMING_UP)
			return true;
	return false;
}

static int sample(struct probe *probe, struct series_set *out, struct error *err)
{
	struct local_probe *local = (struct local_probe *)probe;
	int tries = 0, status;

	do {
		start(probe, err);
		host_sleep(local->host, SAMPLE_NS);
		status = finish(probe, out, err);
	} while (status == 0 && ++tries < MAX_TRIES && (local->broken || is_unsettled(out)));
	return status;
}

static void close_local(struct probe *probe)
{
	struct local_probe *local = (struct local_probe *)probe;

	frame_unref(local->from);
	meter_free(local->meter);
	source_set_free(local->set);
	scanner_free(local->scanner);
	free(local->settings.metrics_dir);
	free(local);
}

struct probe *probe_open_local(struct host *host, const struct settings *settings)
{
	static const struct probe_ops ops = {
		.sample = sample, .start = start, .finish = finish, .close = close_local
	};
	struct local_probe *local = xzalloc(sizeof(*local));

	local->probe.ops = &ops;
	local->host = host;
	local->settings = *settings;
	local->settings.metrics_dir = xstrdup(settings->metrics_dir);
	local->settings.interval_ns = SAMPLE_NS;
	local->scanner = scanner_new(host);
	scan(local);
	return &local->probe;
}
