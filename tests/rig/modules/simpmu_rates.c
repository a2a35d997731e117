// SPDX-License-Identifier: GPL-2.0
/*
 * The programmed rates. Write "PMU CONFIG[,CONFIG]... BASE [STEP]" to the module parameter "rate".
 * BASE and STEP are counts per second, with k or M for thousands or millions and W for RAPL's
 * watts. A config that was never programmed counts nothing.
 */
#include <linux/module.h>

#include "simpmu.h"

#define KERNEL_PERCENT 10 /* of every core event */

static DEFINE_RAW_SPINLOCK(rates_lock);

static bool contributes(const struct model *model, u64 programmed, u64 config)
{
	bool summed = model->summed_event && (config & ~UMASK) == model->summed_event;

	if (summed && (programmed & ~UMASK) == model->summed_event)
		return (programmed & config) == programmed;
	return programmed == config;
}

/* Called with interrupts off. */
u64 rate_of(const struct perf_event *event, unsigned int cpu)
{
	const struct sim *sim = to_sim(event->pmu);
	u64 config = event->hw.config, percent = 100;
	s64 sum = 0;

	/* Both threads of a core see the same any-thread count. QEMU numbers them side by side. */
	if (is_core(sim) && config & ANY_THREAD) {
		if (smt_is_on())
			cpu &= ~1U;
		else
			config &= ~ANY_THREAD;
	}
	raw_spin_lock(&rates_lock);
	for (const struct rate *rate = sim->rates; rate < sim->rates + sim->n_rates; rate++)
		if (contributes(sim->model, rate->config, config))
			sum += rate->base + rate->step * instance_of(sim, cpu);
	raw_spin_unlock(&rates_lock);

	percent -= event->attr.exclude_kernel ? KERNEL_PERCENT : 0;
	percent -= event->attr.exclude_user ? 100 - KERNEL_PERCENT : 0;
	return sum > 0 ? sum * percent / 100 : 0;
}

static int parse_count(char *text, s64 *count)
{
	char *last = text + strlen(text) - 1;
	s64 unit = *last == 'k' ? 1000 : *last == 'M' ? 1000000 : *last == 'W' ? BIT_ULL(32) : 1;

	if (unit != 1)
		*last = '\0';
	if (kstrtos64(text, 10, count))
		return -EINVAL;
	*count *= unit;
	return 0;
}

static int store_rate(struct sim *sim, struct rate rate)
{
	unsigned int i = 0;

	while (i < sim->n_rates && sim->rates[i].config != rate.config)
		i++;
	if (i == MAX_RATES)
		return -ENOSPC;
	raw_spin_lock_irq(&rates_lock);
	sim->rates[i] = rate;
	sim->n_rates = max(sim->n_rates, i + 1);
	raw_spin_unlock_irq(&rates_lock);
	return 0;
}

/* The kernel lets only one writer in at a time. */
static int set_rate(const char *line, const struct kernel_param *parameter)
{
	char name[32], configs[64], base[24], step[24] = "", *rest = configs, *config;
	struct rate rate = { 0 };
	struct sim *sim;
	int status = 0;

	if (sscanf(line, "%31s %63s %23s %23s", name, configs, base, step) < 3 ||
	    parse_count(base, &rate.base) || (*step && parse_count(step, &rate.step)))
		return -EINVAL;
	list_for_each_entry(sim, &sims, entry) {
		if (strcmp(sim->name, name))
			continue;
		while (!status && (config = strsep(&rest, ",")))
			status = kstrtou64(config, 16, &rate.config) ?: store_rate(sim, rate);
		events_apply_rates(sim);
		return status;
	}
	return -ENODEV;
}

static const struct kernel_param_ops rate_ops = { .set = set_rate };
module_param_cb(rate, &rate_ops, NULL, 0200);
