/* Reads the facts about a machine from /proc and /sys. */
#include "client/diagnose/machine.h"

#include "base/parse.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

/* The first value of key in lines of "key : value", or NULL. The caller frees it. */
static char *field(const char *lines, const char *key)
{
	for (const char *line = lines; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		const char *rest = string_after(line, key);

		if (!rest || rest[strspn(rest, " \t")] != ':')
			continue;
		rest = strchr(rest, ':') + 1;
		rest += strspn(rest, " \t");
		return xstrndup(rest, strcspn(rest, "\n"));
	}
	return NULL;
}

static char *read_lines(struct host *host, const char *path)
{
	struct text text = { 0 };
	struct error err;

	if (host_read_file(host, path, &text, &err) < 0)
		text_clear(&text);
	return text_take(&text);
}

/* x86 has the first five keys, and Arm the others. */
static char *describe_cpu(const char *cpuinfo)
{
	static const char *const keys[][2] = {
		{ "model name", "" },	       { "cpu family", "family " },
		{ "model", "model " },	       { "stepping", "stepping " },
		{ "microcode", "microcode " }, { "CPU implementer", "implementer " },
		{ "CPU part", "part " },       { "CPU revision", "revision " },
	};
	struct text text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		char *value = field(cpuinfo, keys[i][0]);

		if (value)
			text_printf(&text, "%s%s%s", text.length ? ", " : "", keys[i][1], value);
		free(value);
	}
	return text.data;
}

static bool exists(struct host *host, const char *path)
{
	int fd = host_open(host, path, O_RDONLY);

	if (fd >= 0)
		host_close(host, fd);
	return fd >= 0;
}

/* Arm has no hypervisor flag, so there only QEMU is recognised, by its DMI vendor. */
static char *find_hypervisor(struct host *host, const char *cpuinfo)
{
	char *flags = field(cpuinfo, "flags");
	char *maker = host_read_string(host, "/sys/class/dmi/id/sys_vendor");
	bool flagged = flags && strstr(flags, " hypervisor");

	free(flags);
	if (maker && *maker && (flagged || strcmp(maker, "QEMU") == 0))
		return maker;
	free(maker);
	return flagged ? xstrdup("of an unknown make") : NULL;
}

static char *find_container(struct host *host)
{
	static const char *const marks[][2] = {
		{ "/run/secrets/kubernetes.io", "kubernetes" },
		{ "/.singularity.d", "apptainer" },
		{ "/run/.containerenv", "podman" },
		{ "/.dockerenv", "docker" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (exists(host, marks[i][0]))
			return xstrdup(marks[i][1]);
	return host_read_string(host, "/run/systemd/container");
}

static void read_process(struct machine_info *machine, struct host *host)
{
	uint64_t capabilities = host_capabilities(host);
	char *status = read_lines(host, "/proc/self/status");
	char *seccomp = field(status, "Seccomp");
	char *uid_map = host_read_string(host, "/proc/self/uid_map");

	machine->cap_perfmon = capabilities >> CAP_PERFMON & 1;
	machine->cap_sys_admin = capabilities >> CAP_SYS_ADMIN & 1;
	machine->seccomp = seccomp && strcmp(seccomp, "0") != 0;
	/* Only the initial namespace maps every user. */
	machine->user_namespace = uid_map && !strstr(uid_map, " 4294967295");
	machine->open_files = host_raise_fd_limit(host);
	free(uid_map);
	free(seccomp);
	free(status);
}

void machine_read(struct machine_info *machine, struct host *host)
{
	char *cpuinfo = read_lines(host, "/proc/cpuinfo");

	*machine = (struct machine_info){
		.cpu = describe_cpu(cpuinfo),
		.kernel = host_read_string(host, "/proc/sys/kernel/osrelease"),
		.hypervisor = find_hypervisor(host, cpuinfo),
		.container = find_container(host),
		.paranoid = (int)host_read_int(host, MACHINE_UNKNOWN,
					       "/proc/sys/kernel/perf_event_paranoid"),
		.watchdog =
			(int)host_read_int(host, MACHINE_UNKNOWN, "/proc/sys/kernel/nmi_watchdog"),
		.smt = (int)host_read_int(host, MACHINE_UNKNOWN,
					  "/sys/devices/system/cpu/smt/active"),
	};
	pmu_list_refresh(&machine->pmus, host);
	read_process(machine, host);
	free(cpuinfo);
}

void machine_free(struct machine_info *machine)
{
	free(machine->cpu);
	free(machine->kernel);
	free(machine->hypervisor);
	free(machine->container);
	pmu_list_free(&machine->pmus);
}

char *machine_pmu_family(const struct pmu *pmu)
{
	const char *number = strrchr(pmu->name, '_');
	char *stem = xstrndup(pmu->name, number ? (size_t)(number - pmu->name) : 0);

	if (pmu->kind != PMU_BOX || !pmu_in_family(pmu, stem))
		string_replace(&stem, xstrdup(pmu->name));
	return stem;
}
