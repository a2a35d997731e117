/* From a cause and the facts about the machine to a remedy, as in docs/troubleshooting.md. */
#include "client/diagnose/remedy.h"

#include "source/perf/diagnose.h"

#include <string.h>

#define NEEDS_MODULE "needs the module " /* in the sentence of a PMU that is absent */
#define KEEP_SYSCTL "a line in /etc/sysctl.d keeps it"

static char *lower_paranoid(const struct machine *machine, bool own)
{
	/* The kernel looks for capabilities in the first namespace only. */
	const char *as_root = own && !machine->user_namespace
				      ? "Run it as root, or start the service with 'systemctl "
					"start hwtallyd', whose values anyone may read"
				      : "Run hwtallyd as the host's root";

	if (machine->paranoid > 2 && own && machine->cap_perfmon)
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

static char *allow_system_call(const struct machine *machine, bool own)
{
	if (own && machine->user_namespace)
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
	if (own && !machine->seccomp)
		return xstrdup(
			"No seccomp filter is in force, so look for perf_event in the audit log of "
			"SELinux or AppArmor.");
	return xstrdup("In a systemd unit, add perf_event_open to SystemCallFilter=, and leave out "
		       "PrivateUsers=.");
}

static char *get_core_counters(const struct machine *machine)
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

static char *get_counters(const struct machine *machine, const char *detail)
{
	const char *module = strstr(detail, NEEDS_MODULE);

	if (strstr(detail, PERF_NO_CORE_PMU))
		return get_core_counters(machine);
	if (strstr(detail, PERF_WITHHELD))
		return xstrdup(
			"Have the event allowed in the hypervisor's filter, or in a cloud take "
			"an instance type with a fuller PMU. Or run hwtallyd on the host.");
	if (!module)
		return NULL;
	if (machine->hypervisor)
		return xstrdup("This is a virtual machine. Run hwtallyd on its host.");
	module += strlen(NEEDS_MODULE);
	return xasprintf(
		"Run 'modprobe %.*s' (a line in /etc/modules-load.d keeps it). If that adds no "
		"PMU, the kernel is too old for this CPU.",
		(int)strspn(module, "abcdefghijklmnopqrstuvwxyz0123456789_-"), module);
}

static char *free_counters(const struct machine *machine)
{
	if (machine->watchdog == 1)
		return xstrdup("The NMI watchdog holds a counter on each CPU: run 'sysctl "
			       "kernel.nmi_watchdog=0' (" KEEP_SYSCTL
			       "). Pinned events of other programs do the same.");
	return xstrdup("The NMI watchdog is off, so another program holds the counters: "
		       "'ls -l /proc/*/fd | grep perf_event' shows whether any has them open.");
}

char *remedy_for(const struct machine *machine, bool own, const struct observed *value)
{
	switch (value->reason) {
	case REASON_NONE:
		return xasprintf("%s'hwtally selftest' compares the counters with known work.",
				 machine->hypervisor ? "A virtual PMU may miscount. " : "");
	case REASON_DENIED:
		if (strstr(value->detail, "perf_event_paranoid") && !machine->container)
			return lower_paranoid(machine, own);
		if (strstr(value->detail, "perf_event_paranoid") ||
		    strstr(value->detail, "seccomp"))
			return allow_system_call(machine, own);
		return NULL;
	case REASON_UNSUPPORTED:
		return get_counters(machine, value->detail);
	case REASON_NOT_SCHEDULED:
		return free_counters(machine);
	case REASON_PAUSED:
		return xstrdup(
			"'hwtally status' lists the pauses, and 'hwtally resume' ends them.");
	default:
		return NULL;
	}
}
