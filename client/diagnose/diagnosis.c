/* Groups missing metrics by cause, and finds the remedies that docs/troubleshooting.md lists. */
#include "client/diagnose/diagnosis.h"

#include "base/parse.h"

#include <string.h>

#define IMPLAUSIBLE_DETAIL "the counters give a value that cannot be true"
#define KEEP_SYSCTL "a line in /etc/sysctl.d keeps it"

static char *lower_paranoid(const struct machine_info *machine, bool counted_here)
{
	/* The kernel looks for capabilities in the initial user namespace only. */
	const char *as_root = counted_here && !machine->user_namespace
				      ? "Run it as root, or start the service with 'systemctl "
					"start hwtallyd', whose values anyone may read"
				      : "Run hwtallyd as the host's root";

	if (machine->paranoid > 2 && counted_here && machine->cap_perfmon)
		return xasprintf(
			"CAP_PERFMON is held, but counts only at level 2 and below: run 'sysctl "
			"kernel.perf_event_paranoid=2' (" KEEP_SYSCTL "), or grant CAP_SYS_ADMIN.");
	return xasprintf(
		"%s. For an ordinary user, %sgrant CAP_PERFMON (in a unit, "
		"AmbientCapabilities=CAP_PERFMON). 'sysctl kernel.perf_event_paranoid=0' lets "
		"every user count.",
		as_root,
		machine->paranoid > 2 ? "run 'sysctl kernel.perf_event_paranoid=2' and " : "");
}

static char *allow_system_call(const struct machine_info *machine, bool counted_here)
{
	if (counted_here && machine->user_namespace)
		return xstrdup(
			"This runs in a user namespace, whose capabilities perf_event ignores. Use "
			"a container that root starts, a unit without PrivateUsers=, or the host.");
	if (machine->container)
		return xasprintf(
			"Start the %s container with %s (--cap-add), and with a seccomp "
			"profile that allows perf_event_open. Or run hwtallyd on the host, and "
			"share /run/hwtally.",
			machine->container,
			machine->paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	if (counted_here && !machine->seccomp)
		return xstrdup(
			"No seccomp filter is in force, so look for perf_event in the audit log of "
			"SELinux or AppArmor.");
	return xstrdup("In a systemd unit, add perf_event_open to SystemCallFilter=, and leave out "
		       "PrivateUsers=.");
}

static char *get_core_counters(const struct machine_info *machine)
{
	if (machine->paranoid == MACHINE_UNKNOWN)
		return xstrdup(
			"This kernel has no perf_event; use one built with CONFIG_PERF_EVENTS.");
	if (machine->hypervisor)
		return xstrdup("This is a virtual machine. Switch on its virtual PMU: '-cpu host' "
			       "in QEMU, <pmu state='on'/> in libvirt, vpmc.enable in VMware, or "
			       "in a cloud an instance type that has one. Or run hwtallyd on the "
			       "host.");
	return xstrdup(
		"'dmesg | grep -i -e PMU -e \"Performance Events\"' says why the kernel's driver "
		"did not start. A new CPU may need a newer kernel, and a virtual machine a "
		"virtual PMU.");
}

static char *get_counters(const struct machine_info *machine, const char *cause)
{
	const char *module = string_after(cause, CAUSE_NO_MODULE);

	if (strcmp(cause, CAUSE_NO_CORE_PMU) == 0)
		return get_core_counters(machine);
	if (strcmp(cause, CAUSE_WITHHELD) == 0)
		return xstrdup(
			"Have the event allowed in the hypervisor's filter, or in a cloud take "
			"an instance type with a fuller PMU. Or run hwtallyd on the host.");
	if (!module)
		return NULL;
	if (machine->hypervisor)
		return xstrdup("This is a virtual machine. Run hwtallyd on its host.");
	return xasprintf(
		"Run 'modprobe %.*s' (a line in /etc/modules-load.d keeps it). If that adds no "
		"PMU, the kernel is too old for this CPU.",
		(int)strspn(module, "abcdefghijklmnopqrstuvwxyz0123456789_-"), module);
}

static char *free_counters(const struct machine_info *machine)
{
	if (machine->watchdog == 1)
		return xstrdup("The NMI watchdog holds a counter on each CPU: run 'sysctl "
			       "kernel.nmi_watchdog=0' (" KEEP_SYSCTL
			       "). Pinned events of other programs do the same.");
	return xstrdup("The NMI watchdog is off, so another program holds the counters: "
		       "'ls -l /proc/*/fd | grep perf_event' shows whether any has them open.");
}

/* For a missing or implausible value. NULL if its detail says it all. The caller frees it. */
static char *remedy_for(const struct machine_info *machine, bool counted_here,
			const struct series *value)
{
	const char *cause = value->cause ?: "";

	switch (value->reason) {
	case REASON_NONE:
		return xasprintf("%s'hwtally selftest' compares the counters with known work.",
				 machine->hypervisor ? "A virtual PMU may miscount. " : "");
	case REASON_DENIED:
		if (strcmp(cause, CAUSE_PARANOID) == 0 && !machine->container)
			return lower_paranoid(machine, counted_here);
		if (strcmp(cause, CAUSE_PARANOID) == 0 || strcmp(cause, CAUSE_FORBIDDEN) == 0)
			return allow_system_call(machine, counted_here);
		return NULL;
	case REASON_UNSUPPORTED:
		return get_counters(machine, cause);
	case REASON_NOT_SCHEDULED:
		return free_counters(machine);
	case REASON_PAUSED:
		return xstrdup(
			"'hwtally status' lists the pauses, and 'hwtally resume' ends them.");
	default:
		return NULL;
	}
}

static long add_cause(struct diagnosis *diagnosis, const struct series *value,
		      const struct machine_info *machine, bool counted_here)
{
	const char *reason =
		value->reason ? reason_name(value->reason) : flag_name(FLAG_IMPLAUSIBLE);
	const char *detail = value->reason ? value->detail : IMPLAUSIBLE_DETAIL;
	char *remedy = machine ? remedy_for(machine, counted_here, value) : NULL;

	for (size_t i = 0; i < diagnosis->n_causes; i++) {
		const struct cause *cause = &diagnosis->causes[i];

		if (string_equal(cause->reason, reason) && string_equal(cause->detail, detail) &&
		    string_equal(cause->remedy, remedy)) {
			free(remedy);
			return (long)i;
		}
	}
	*ARRAY_PUSH(diagnosis->causes, diagnosis->n_causes) =
		(struct cause){ .reason = reason, .detail = xstrdup(detail), .remedy = remedy };
	return (long)diagnosis->n_causes - 1;
}

static char *format_devices(const struct series *values, const long *causes, size_t n, long cause)
{
	struct text list = { 0 };
	size_t n_listed = 0;

	for (size_t i = 0; i < n; i++)
		if (causes[i] == cause)
			text_printf(&list, "%s%s", n_listed++ ? "," : "", values[i].scope);
	if (n_listed == n)
		text_free(&list);
	return list.data;
}

/* Lists the scopes with that cause, as "cpu4-7", or NULL for all. They are all of one level. */
static char *format_scopes(const struct series *values, const long *causes, size_t n, long cause)
{
	if (scope_is_of_devices(values->scope))
		return format_devices(values, causes, n, cause);
	size_t letters = strcspn(values->scope, "0123456789");
	char *level = xstrndup(values->scope, letters);
	struct idset ids = { 0 };
	struct text list = { 0 };
	struct error err;
	bool everywhere = true;

	for (size_t i = 0; i < n; i++) {
		const char *number = string_after(values[i].scope, level);

		if (causes[i] != cause || !number || idset_parse(&ids, number, &err) < 0)
			everywhere = false;
	}
	if (!everywhere)
		idset_format(&ids, level, &list);
	idset_free(&ids);
	free(level);
	return list.data;
}

/*
 * A CPU that slept throughout has no IPC, and nothing is wrong with it. Nor is anything wrong if
 * every disk was idle, or if one of several devices has been removed.
 */
static bool is_fine(const struct series *value, bool others_have_values)
{
	bool of_device = scope_is_of_devices(value->scope);

	if (value->reason == REASON_UNDEFINED)
		return others_have_values || of_device;
	if (value->reason == REASON_OFFLINE)
		return others_have_values && of_device;
	return !value->reason && !(value->results->flags >> FLAG_IMPLAUSIBLE & 1);
}

static void add_metric(struct diagnosis *diagnosis, const struct series *values, size_t n,
		       const struct machine_info *machine, bool counted_here)
{
	long *causes = xcalloc(n, sizeof(*causes));
	size_t first = diagnosis->n_statuses;
	bool available = false;

	for (size_t i = 0; i < n; i++)
		available |= !values[i].reason;
	for (size_t i = 0; i < n; i++)
		causes[i] = is_fine(&values[i], available)
				    ? -1
				    : add_cause(diagnosis, &values[i], machine, counted_here);
	for (long cause = 0; cause < (long)diagnosis->n_causes; cause++) {
		size_t i = 0;

		while (i < n && causes[i] != cause)
			i++;
		if (i < n)
			*ARRAY_PUSH(diagnosis->statuses, diagnosis->n_statuses) =
				(struct metric_status){ .metric = xstrdup(values->metric),
							.available = available,
							.cause = cause,
							.scopes = format_scopes(values, causes, n,
										cause) };
	}
	if (diagnosis->n_statuses == first)
		*ARRAY_PUSH(diagnosis->statuses, diagnosis->n_statuses) = (struct metric_status){
			.metric = xstrdup(values->metric), .available = true, .cause = -1
		};
	free(causes);
}

struct diagnosis diagnosis_make(const struct series_set *observation,
				const struct machine_info *machine, bool counted_here)
{
	const struct series *values = observation->series;
	struct diagnosis diagnosis = { 0 };

	for (size_t first = 0, end = 0; first < observation->n_series; first = end) {
		while (end < observation->n_series &&
		       string_equal(values[end].metric, values[first].metric))
			end++;
		add_metric(&diagnosis, &values[first], end - first, machine, counted_here);
	}
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	for (size_t i = 0; i < diagnosis->n_statuses; i++) {
		free(diagnosis->statuses[i].metric);
		free(diagnosis->statuses[i].scopes);
	}
	for (size_t i = 0; i < diagnosis->n_causes; i++) {
		free(diagnosis->causes[i].detail);
		free(diagnosis->causes[i].remedy);
	}
	free(diagnosis->statuses);
	free(diagnosis->causes);
}
