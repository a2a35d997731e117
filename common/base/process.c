/* What /proc says of a process. */
#include "base/process.h"

#include "base/command.h"
#include "base/parse.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_COMMAND 1000
#define ANY_THREAD_BIT 21 /* of IA32_PERFEVTSELx; other makers use it otherwise */

/* The name in field 2 may hold anything, so fields are counted from its last bracket (proc(5)). */
static uint64_t stat_field(const char *stat, int field)
{
	const char *at = strrchr(stat, ')');

	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t process_start_ticks(const char *stat)
{
	return stat_field(stat, 22);
}

static bool read_owner(struct host *host, struct process *process)
{
	char *path = xasprintf("/proc/%d/status", process->pid);
	char *status = host_read_string(host, "%s", path);
	char *at = status ? strstr(status, "\nUid:") : NULL;
	struct stat file;

	if (at) {
		process->uid = (uint32_t)strtoul(at + strlen("\nUid:"), &at, 10);
		/* The files of a process that may not be traced belong to root. */
		process->plain = host_stat(host, path, &file) == 0 && file.st_uid == process->uid;
		for (int i = 0; i < 3; i++)
			process->plain &= strtoul(at, &at, 10) == process->uid;
	}
	free(status);
	free(path);
	return at != NULL;
}

bool process_identify(struct host *host, pid_t pid, struct process *process)
{
	*process = (struct process){ .pid = pid };
	/* Read the owner first: if the start time then matches, the pid was not reused. */
	char *stat =
		read_owner(host, process) ? host_read_string(host, "/proc/%d/stat", pid) : NULL;

	if (!stat)
		return false;
	process->parent = (int32_t)stat_field(stat, 4);
	process->start_ticks = process_start_ticks(stat);
	free(stat);
	return true;
}

bool process_is_alive(struct host *host, const struct process *process)
{
	struct process now;

	return process_identify(host, process->pid, &now) &&
	       now.start_ticks == process->start_ticks;
}

void process_read_affinity(struct host *host, pid_t pid, struct idset *cpus)
{
	char *status = host_read_string(host, "/proc/%d/status", pid);
	char *list = status ? strstr(status, "\nCpus_allowed_list:") : NULL;
	struct error err;

	if (list) {
		list += strlen("\nCpus_allowed_list:");
		list[strcspn(list, "\n")] = '\0';
		if (idset_parse(cpus, string_trim(list), &err) < 0)
			idset_free(cpus);
	}
	free(status);
}

char *process_command(struct host *host, pid_t pid)
{
	char *path = xasprintf("/proc/%d/cmdline", pid);
	char buffer[2 * MAX_COMMAND]; /* so that whatever does not fit gets the mark of a cut */
	int n = host_read_start(host, path, buffer, sizeof(buffer));

	free(path);
	if (n <= 0)
		return NULL;
	char *whole = command_from_cmdline(buffer, (size_t)n);
	char *command = command_cut(whole, MAX_COMMAND);

	free(whole);
	return command;
}

static bool is_unchanged(struct host *host, const struct process *process)
{
	struct process now;

	return !process->pid ||
	       (process_identify(host, process->pid, &now) && now.plain &&
		now.uid == process->uid && now.start_ticks == process->start_ticks);
}

int perf_subject_open(struct host *host, const struct perf_event_attr *attr,
		      const struct perf_subject *subject, int cpu, int leader)
{
	if (!is_unchanged(host, &subject->process))
		return -ESRCH;
	int fd = host_perf_attach(host, attr, subject, cpu, leader);

	if (fd < 0 || is_unchanged(host, &subject->process))
		return fd;
	host_close(host, fd);
	return -ESRCH;
}

bool perf_counts_siblings(struct host *host, uint32_t type, uint64_t config)
{
	if (type != PERF_TYPE_RAW || !(config >> ANY_THREAD_BIT & 1))
		return false;

	char *format = host_read_string(host, "/sys/bus/event_source/devices/cpu/format/any");
	bool has_bit = format != NULL;

	free(format);
	return has_bit;
}
