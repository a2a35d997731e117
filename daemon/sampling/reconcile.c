/* Keeps the open counters in step with the settings, the hardware and the pauses. */
#include "daemon/sampling/reconcile.h"

#include "base/log.h"

#include <sys/param.h>

#define HOTPLUG_CHECK_NS (5 * SECOND_NS)       /* between checks for new CPUs and devices */
#define EAGER_HOTPLUG_CHECK_NS (SECOND_NS / 2) /* while a CPU is offline */
#define FIRST_RETRY_NS (100 * MS_NS)
#define LAST_RETRY_NS MINUTE_NS

struct reconciler {
	struct reconciler_hooks hooks;
	struct sampler *sampler;
	struct pauses *pauses;
	struct host *host;
	struct scanner *scanner;
	struct settings settings;
	struct source_set *set;
	int64_t scanned_ns, checked_ns;
	int64_t backoff_ns; /* grows while scans fail to repair the fault */
	bool broken;
};

static int64_t now(const struct reconciler *reconciler)
{
	return host_now(reconciler->host, CLOCK_MONOTONIC);
}

static void adopt(struct reconciler *reconciler, struct source_set *set)
{
	source_set_free(reconciler->set);
	scanner_settle(reconciler->scanner);
	reconciler->set = set;
	reconciler->broken = false;
	reconciler->scanned_ns = reconciler->checked_ns = now(reconciler);
	reconciler->hooks.scanned(reconciler->hooks.context, set);
}

static void rescan(struct reconciler *reconciler)
{
	struct source_set *set = scanner_scan(reconciler->scanner, &reconciler->settings);

	sampler_replace(reconciler->sampler, set, reconciler->settings.interval_ns);
	adopt(reconciler, set);
}

struct reconciler *reconciler_new(struct host *host, struct scanner *scanner, struct pauses *pauses,
				  const struct settings *settings,
				  const struct reconciler_hooks *hooks,
				  const struct sampler_hooks *sampler_hooks)
{
	struct reconciler *reconciler = xzalloc(sizeof(*reconciler));

	*reconciler = (struct reconciler){ .hooks = *hooks,
					   .pauses = pauses,
					   .host = host,
					   .scanner = scanner,
					   .settings = *settings };
	reconciler->settings.paused = pauses_update(pauses).paused;
	adopt(reconciler, scanner_scan(scanner, &reconciler->settings));
	reconciler->backoff_ns = SECOND_NS;
	reconciler->sampler =
		sampler_new(host, reconciler->set, settings->interval_ns, sampler_hooks);
	return reconciler;
}

struct sampler *reconciler_sampler(const struct reconciler *reconciler)
{
	return reconciler->sampler;
}

void reconciler_free(struct reconciler *reconciler)
{
	if (!reconciler)
		return;
	sampler_free(reconciler->sampler);
	source_set_free(reconciler->set);
	idset_free(&reconciler->settings.paused_cpus);
	free(reconciler);
}

void reconciler_configure(struct reconciler *reconciler, const struct settings *settings)
{
	bool paused = reconciler->settings.paused;
	struct idset paused_cpus = reconciler->settings.paused_cpus;

	reconciler->settings = *settings;
	reconciler->settings.paused = paused;
	reconciler->settings.paused_cpus = paused_cpus;
	rescan(reconciler);
}

static int64_t retry_time(const struct reconciler *reconciler)
{
	if (!reconciler->broken && !reconciler->set->retry)
		return INT64_MAX;
	return reconciler->scanned_ns + reconciler->backoff_ns;
}

static int64_t hotplug_check_time(const struct reconciler *reconciler)
{
	return reconciler->checked_ns + (scanner_misses_cpus(reconciler->scanner)
						 ? EAGER_HOTPLUG_CHECK_NS
						 : HOTPLUG_CHECK_NS);
}

/* A new fault is repaired at once. Only one that comes straight back has to wait ever longer. */
static void note_broken(struct reconciler *reconciler)
{
	int64_t quiet_ns = now(reconciler) - reconciler->scanned_ns;

	if (reconciler->broken)
		return;
	reconciler->broken = true;
	if (quiet_ns > 2 * reconciler->settings.interval_ns) {
		log_info("a counter has stopped or gets no turn; scanning again");
		reconciler->backoff_ns = 0;
	}
}

static bool needs_scan(struct reconciler *reconciler)
{
	unsigned int trouble = sampler_take_trouble(reconciler->sampler);

	if (trouble & SAMPLER_RESUMED) {
		log_info("the node was suspended; opening all counters again");
		scanner_distrust(reconciler->scanner);
		return true;
	}
	if (trouble & SAMPLER_BROKEN)
		note_broken(reconciler);
	if (now(reconciler) >= retry_time(reconciler)) {
		reconciler->backoff_ns =
			MIN(MAX(2 * reconciler->backoff_ns, FIRST_RETRY_NS), LAST_RETRY_NS);
		return true;
	}
	if (now(reconciler) < hotplug_check_time(reconciler))
		return false;
	reconciler->checked_ns = now(reconciler);
	if (!scanner_changed(reconciler->scanner))
		return false;
	reconciler->backoff_ns = FIRST_RETRY_NS;
	return true;
}

/* Returns whether other CPUs are lent to jobs than before. */
static bool follow_jobs(struct reconciler *reconciler)
{
	struct settings *settings = &reconciler->settings;
	struct idset cpus = { 0 };

	reconciler->hooks.apply_pauses(reconciler->hooks.context, settings->paused, &cpus);
	bool changed = !idset_equal(&cpus, &settings->paused_cpus);

	idset_free(&settings->paused_cpus);
	settings->paused_cpus = cpus;
	return changed;
}

int64_t reconciler_step(struct reconciler *reconciler)
{
	struct pauses_state pauses = pauses_update(reconciler->pauses);
	int64_t next_ns = pauses.next_expiry_ns < INT64_MAX
				  ? now(reconciler) + pauses.next_expiry_ns
				  : INT64_MAX;
	bool flipped = pauses.paused != reconciler->settings.paused;

	if (flipped)
		log_info(pauses.paused ? "lending out the hardware counters"
				       : "taking the hardware counters back");
	reconciler->settings.paused = pauses.paused;
	flipped |= follow_jobs(reconciler);
	if (needs_scan(reconciler) || flipped)
		rescan(reconciler);
	pauses_acknowledge(reconciler->pauses, pauses.ticket);
	reconciler->hooks.settled(reconciler->hooks.context);
	next_ns = MIN(next_ns, retry_time(reconciler));
	return MIN(next_ns, hotplug_check_time(reconciler));
}
