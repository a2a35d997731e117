/* Event names that libpfm4 knows. */
#include "source/event_pfm.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <string.h>

void event_pfm_prepare(void)
{
	/* A forced table would hide the others, and count another CPU's codes on this one. */
	if (getenv("LIBPFM_FORCE_PMU"))
		unsetenv("LIBPFM_FORCE_PMU");
	if (!getenv("LIBPFM_ENCODE_INACTIVE"))
		setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
}

static bool table_info(pfm_pmu_t table, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return pfm_get_pmu_info(table, info) == PFM_SUCCESS;
}

static void offer_events(const pfm_pmu_info_t *table, struct suggestion *suggestion)
{
	for (int index = table->first_event; index >= 0; index = pfm_get_event_next(index)) {
		pfm_event_info_t info = { .size = sizeof(info) };

		if (pfm_get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS)
			suggestion_offer(suggestion, info.name);
	}
}

/* One configuration may serve unlike nodes, so a name from another CPU's table is no mistake. */
static int explain_unknown(const char *name, struct suggestion *suggestion, struct error *err)
{
	pfm_pmu_info_t info;

	for (pfm_pmu_t table = PFM_PMU_NONE; table < PFM_PMU_MAX; table++) {
		if (!table_info(table, &info))
			continue;
		char *prefixed = xasprintf("%s::%s", info.name, name);
		bool known = pfm_find_event(prefixed) >= 0;

		free(prefixed);
		if (known)
			return error_say(
				err, -ENOENT,
				"libpfm4 knows '%.80s' for other CPUs, but not for this one", name);
		if (info.is_present && info.type == PFM_PMU_TYPE_CORE)
			offer_events(&info, suggestion);
	}
	return error_mistake(err, "bad_event", "unknown event '%.80s'%s", name, suggestion->text);
}

static int locate(const struct pmu_list *pmus, int index, struct event *event, struct error *err)
{
	pfm_event_info_t info = { .size = sizeof(info) };
	pfm_pmu_info_t table;

	if (pfm_get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS ||
	    !table_info(info.pmu, &table))
		return error_say(err, -ENOENT, "libpfm4 cannot describe its own event");
	event->foreign = !table.is_present;

	/* Without the power PMU libpfm4 gives a raw core event, which counts something else. */
	if (strstr(table.name, "rapl")) {
		event->pmu = pmu_find(pmus, "power");
		if (!event->pmu)
			return error_say(err, -ENOENT, "this node has no PMU 'power'");
		event->type = event->pmu->type;
		event->scale = 0x1p-32;
		snprintf(event->unit, sizeof(event->unit), "W");
	}
	if (table.type == PFM_PMU_TYPE_UNCORE)
		event->exclude_user = event->exclude_kernel = false;
	return 0;
}

int event_pfm_encode(const struct pmu_list *pmus, const char *name, struct suggestion *suggestion,
		     struct event *event, struct error *err)
{
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof(argument) };

	if (strchr(name, ','))
		return error_mistake(err, "bad_event", "'%.80s' is a list; name one event", name);
	event_pfm_prepare();
	int result = pfm_initialize();

	if (result == PFM_SUCCESS)
		result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
						   &argument);
	if (result == PFM_ERR_NOTFOUND)
		return explain_unknown(name, suggestion, err);
	if (result == PFM_ERR_NOTSUPP)
		return error_say(err, -ENOENT, "this node has no PMU for '%.80s'", name);
	if (result != PFM_SUCCESS)
		return error_mistake(err, "bad_event", "libpfm4 refuses '%.80s': %s", name,
				     pfm_strerror(result));

	/* Its exclude_guest and exclude_hv are left behind: work in a guest is work on this node.
	 */
	*event =
		EVENT_INIT(.type = attr.type, .config = { attr.config, attr.config1, attr.config2 },
			   .exclude_user = attr.exclude_user,
			   .exclude_kernel = attr.exclude_kernel);
	return locate(pmus, argument.idx, event, err);
}
