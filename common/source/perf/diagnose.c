/* What a failed perf_event_open really means. */
#include "source/perf/diagnose.h"

#include <linux/capability.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static void explain_denial(struct host *host, int status, struct error *err)
{
	int paranoid = (int)host_read_int(host, 2, "/proc/sys/kernel/perf_event_paranoid");
	uint64_t capabilities = host_capabilities(host);
	bool admin = capabilities >> CAP_SYS_ADMIN & 1;
	bool perfmon = capabilities >> CAP_PERFMON & 1;

	/* Debian and Ubuntu add levels above 2, at which CAP_PERFMON does not count. */
	if (paranoid > 2 && !admin)
		error_format(err, CAUSE_PARANOID, 0,
			     "kernel.perf_event_paranoid is %d, at which counting needs "
			     "CAP_SYS_ADMIN; run the daemon as root, or set it to 2%s",
			     paranoid, perfmon ? "" : " and grant CAP_PERFMON");
	else if (paranoid > 0 && !admin && !perfmon)
		error_format(err, CAUSE_PARANOID, 0,
			     "counting on every CPU needs CAP_PERFMON while "
			     "kernel.perf_event_paranoid is %d; run the daemon as root or grant it "
			     "that capability",
			     paranoid);
	else
		error_format(err, CAUSE_FORBIDDEN, -status,
			     "a container, seccomp filter or security module forbids counting; "
			     "allow perf_event_open, with the host's own CAP_PERFMON");
}

bool perf_diagnose_group(const struct perf_counter *counter, int status, struct error *err)
{
	const struct event *event = &counter->event;

	if (status != -EINVAL || !event->group || event->weak_group || event_is_software(event))
		return false;
	error_format(err, NULL, 0,
		     "the kernel does not take %s in its group, which may need more counters than "
		     "there are; make the group smaller, or let it be parted with {...}:W",
		     counter->spelling);
	return true;
}

enum reason perf_diagnose(struct scan *scan, const struct perf_counter *counter, int cpu,
			  int status, struct error *err)
{
	const struct event *event = &counter->event;

	/* The kernel checks permission first, which would hide that there is nothing to permit. */
	if (!event->pmu && !event_is_software(event) && !pmu_count(scan->pmus, PMU_CORE)) {
		error_format(err, NULL, 0, PERF_NO_CORE_PMU);
		layout_set_cause(scan->layout, err->text, CAUSE_NO_CORE_PMU);
		return REASON_UNSUPPORTED;
	}
	if (status == -EACCES || status == -EPERM || status == -ENOSYS) {
		explain_denial(scan->host, status, err);
		layout_set_cause(scan->layout, err->text, err->code);
		return REASON_DENIED;
	}
	if (status == -EBUSY) {
		error_format(err, NULL, 0, "another program holds the PMU of %s exclusively",
			     counter->spelling);
		return REASON_BUSY;
	}
	if (perf_diagnose_group(counter, status, err))
		return REASON_UNSUPPORTED;
	if (status == -ENOENT || status == -EOPNOTSUPP || status == -EINVAL || status == -ENODEV) {
		error_format(err, NULL, -status, "the kernel cannot count %s on CPU %d",
			     counter->spelling, cpu);
		return REASON_UNSUPPORTED;
	}
	error_format(err, NULL, -status, "cannot open %s on CPU %d", counter->spelling, cpu);
	return REASON_LOST;
}

bool perf_watchdog_is_on(struct host *host)
{
	return host_read_int(host, 0, "/proc/sys/kernel/nmi_watchdog") > 0;
}

const char *perf_diagnose_holders(struct host *host, const struct pmu *pmu)
{
	if ((!pmu || pmu->kind == PMU_CORE) && perf_watchdog_is_on(host))
		return "the NMI watchdog holds a counter, which sysctl kernel.nmi_watchdog=0 "
		       "frees, "
		       "and another program may have pinned more";
	return "another program has pinned events to the counters";
}
