/*
 * A look costs one system call for each process: that for its CPU time. A process that has not run
 * cannot have grown or done I/O, so no file of it is opened unless it is at the top. One that has
 * hardly run cannot have grown much, since the kernel charges it for the pages that it maps.
 */
#include "daemon/processes/census.h"

#include "daemon/processes/namer.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMORY_READ_CPU_NS (5 * MS_NS) /* of CPU time, between two reads of a process's memory */
#define LEAST_CPUS 0.001	       /* less than this does not bring a process to the top */
#define RENAME_NS MINUTE_NS	       /* finds a new title, or an exec of the same program */

#define MAX_PID (1 << 22)  /* the kernel's PID_MAX_LIMIT */
#define FORKS_UNDER_WAY 32 /* pids that may have been given out before their process showed */

/* The first fields of /proc/PID/statm, in pages. */
enum {
	STATM_SIZE,
	STATM_RESIDENT,
	STATM_SHARED,
	STATM_TEXT,
	N_STATM_FIELDS
};

struct io_totals {
	uint64_t read, written;
	enum reason reason; /* why they are unknown */
};

struct census_entry {
	pid_t pid;
	uint32_t uid;
	bool is_new, has_run; /* since the last look */
	bool is_read;	      /* in this look: its owner and memory */
	bool is_listed;
	int64_t cpu_ns, cpu_before_ns, cpu_when_read_ns;
	uint64_t resident_bytes, text_pages;
	uint64_t mark_bytes; /* the kernel's high-water mark at the last look, or 0 if unknown */
	uint64_t peak_bytes; /* that mark, if it was reached since the look before */
	int64_t rename_ns;   /* from when its names are read again, if it runs */
	struct io_totals io, io_before;
	struct process_names *names; /* NULL unless it is at the top */
};

struct look_time {
	int64_t mono_ns, boot_ns, wall_ns;
};

struct census {
	struct host *host;
	struct guarded_reader *reader;
	struct namer *namer;
	uint32_t own_uid;
	int64_t tick_ns;
	uint64_t page_bytes;

	struct census_entry *processes; /* by pid */
	size_t n;
	pid_t last_pid;	 /* that the kernel had given out at the last look; 0 if unknown */
	int64_t list_ns; /* when /proc must be listed again */
	struct look_time now, before;
	bool has_looked;
};

struct census *census_new(struct host *host, struct jobs *jobs)
{
	struct census *census = xzalloc(sizeof(*census));

	census->host = host;
	census->reader = guarded_reader_new(host);
	census->namer = namer_new(host, census->reader, jobs);
	census->own_uid = geteuid();
	census->tick_ns = SECOND_NS / sysconf(_SC_CLK_TCK);
	census->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
	return census;
}

void census_free(struct census *census)
{
	if (!census)
		return;
	ARRAY_FOR_EACH(process, census->processes, census->n)
		process_names_free(process->names);
	free(census->processes);
	namer_free(census->namer);
	guarded_reader_free(census->reader);
	free(census);
}

int64_t census_cpu_ns(struct census *census)
{
	return host_now(census->host, CLOCK_THREAD_CPUTIME_ID) +
	       guarded_reader_cpu_ns(census->reader);
}

/* The numbers that the first n words of a short file start with. False if it has fewer. */
static bool read_fields(struct host *host, const char *path, uint64_t *numbers, size_t n)
{
	char buffer[192], *at = buffer, *end;
	int length = host_read_start(host, path, buffer, sizeof(buffer) - 1);

	buffer[MAX(length, 0)] = '\0';
	for (size_t i = 0; i < n; i++) {
		numbers[i] = strtoull(at, &end, 10);
		if (end == at)
			return false;
		at = strchrnul(end, ' ');
	}
	return true;
}

/* The pids must rise. Those of no process go again when their clock is read. */
static void add_pids(struct census *census, const pid_t *pids, size_t n_pids)
{
	struct census_entry *all = xcalloc(census->n + n_pids, sizeof(*all));
	size_t n = 0, old = 0;

	ARRAY_FOR_EACH(pid, pids, n_pids) {
		while (old < census->n && census->processes[old].pid <= *pid)
			all[n++] = census->processes[old++];
		if (*pid > (n ? all[n - 1].pid : 0) && *pid <= MAX_PID)
			all[n++] = (struct census_entry){ .pid = *pid, .cpu_ns = -1 };
	}
	while (old < census->n)
		all[n++] = census->processes[old++];
	free(census->processes);
	census->processes = all;
	census->n = n;
}

/*
 * The kernel gives out pids in order, so trying those since the last look is cheaper than listing
 * /proc, unless they are many. The listing once a minute finds what a whole wrap has hidden.
 */
static bool find_new_processes(struct census *census)
{
	struct host *host = census->host;
	uint64_t load[5];
	pid_t last = read_fields(host, "/proc/loadavg", load, 5) ? (pid_t)MIN(load[4], MAX_PID) : 0;
	pid_t *pids = NULL, own_thread = gettid();
	int64_t now_ns = host_now(host, CLOCK_MONOTONIC);
	size_t n = 0;

	if (census->last_pid && last >= census->last_pid && now_ns < census->list_ns &&
	    (size_t)(last - census->last_pid) <= 4 * census->n) {
		/* Only a process has such a clock; but to a thread, its own id stands for one. */
		for (pid_t pid = MAX(census->last_pid - FORKS_UNDER_WAY, 1); pid <= last; pid++)
			if (pid != own_thread && host_now(host, census_cpu_clock(pid)) >= 0)
				*ARRAY_PUSH(pids, n) = pid;
	} else {
		char **names = NULL;
		int n_names = host_list(host, "/proc", &names);

		if (n_names < 0)
			return false;
		for (int i = 0; i < n_names; i++)
			*ARRAY_PUSH(pids, n) = (pid_t)strtol(names[i], NULL, 10);
		host_list_free(names, n_names);
		census->list_ns = now_ns + MINUTE_NS;
	}
	add_pids(census, pids, n);
	free(pids);
	census->last_pid = last;
	return true;
}

static void forget_names(struct census_entry *process)
{
	process_names_free(process->names);
	process->names = NULL;
}

/* Drops the processes that have ended. It does nothing else, so that all times lie close. */
static void read_cpu_times(struct census *census)
{
	struct host *host = census->host;
	size_t n = 0;

	census->before = census->now;
	census->now = (struct look_time){ .mono_ns = host_now(host, CLOCK_MONOTONIC),
					  .boot_ns = host_now(host, CLOCK_BOOTTIME),
					  .wall_ns = host_now(host, CLOCK_REALTIME) };
	ARRAY_FOR_EACH(process, census->processes, census->n) {
		int64_t cpu_ns = host_now(host, census_cpu_clock(process->pid));

		/* A CPU time that has fallen is another process's, which has got the same pid. */
		process->is_new = process->cpu_ns < 0 || cpu_ns < process->cpu_ns;
		if (process->is_new) {
			forget_names(process);
			*process = (struct census_entry){ .pid = process->pid, .is_new = true };
		}
		process->has_run = process->is_new || cpu_ns != process->cpu_ns;
		process->cpu_before_ns = process->cpu_ns;
		process->cpu_ns = cpu_ns;
		process->io_before = process->io;
		process->peak_bytes = 0;
		if (cpu_ns >= 0)
			census->processes[n++] = *process;
	}
	census->n = n;
}

/* Neither of these reads waits for the process. False if it has ended. */
static bool read_owner_and_memory(struct census *census, struct census_entry *process)
{
	char path[32];
	int length = snprintf(path, sizeof(path), "/proc/%d", process->pid);
	bool has_run = process->is_new || process->cpu_ns != process->cpu_when_read_ns;
	struct stat folder = { .st_uid = process->uid };
	uint64_t pages[N_STATM_FIELDS];

	if (has_run && host_stat(census->host, path, &folder) < 0)
		return false;
	snprintf(path + length, sizeof(path) - (size_t)length, "/statm");
	if (!read_fields(census->host, path, pages, N_STATM_FIELDS))
		return false;
	if (process->uid != folder.st_uid) {
		forget_names(process);
		process->io.reason = REASON_WARMING_UP;
	}
	/* Code of another size is another program. */
	if (process->text_pages != pages[STATM_TEXT])
		process->rename_ns = 0;
	process->uid = folder.st_uid;
	process->resident_bytes = pages[STATM_RESIDENT] * census->page_bytes;
	process->text_pages = pages[STATM_TEXT];
	process->cpu_when_read_ns = process->cpu_ns;
	return true;
}

static struct io_totals parse_io(const struct guarded_read *read)
{
	const char *read_chars = read->data ? string_after(read->data, "rchar:") : NULL;
	const char *written_chars = read->data ? strstr(read->data, "\nwchar:") : NULL;

	if (read_chars && written_chars)
		return (struct io_totals){ .read = strtoull(read_chars, NULL, 10),
					   .written = strtoull(written_chars + strlen("\nwchar:"),
							       NULL, 10) };
	if (read->length == -EACCES || read->length == -EPERM)
		return (struct io_totals){ .reason = REASON_DENIED };
	return (struct io_totals){ .reason = read->length == -ENOENT ? REASON_UNSUPPORTED
								     : REASON_LOST };
}

static bool may_have_done_io(const struct census_entry *process)
{
	return process->has_run && process->io.reason != REASON_DENIED;
}

static void read_those_that_ran(struct census *census)
{
	struct guarded_read *reads = NULL;
	size_t n_reads = 0, next = 0;

	ARRAY_FOR_EACH(process, census->processes, census->n) {
		process->is_read = process->is_new || process->cpu_ns - process->cpu_when_read_ns >=
							      MEMORY_READ_CPU_NS;
		process->is_listed = !process->is_read || read_owner_and_memory(census, process);
		/* Without a capability, the daemon may read only its own user's. */
		if (process->uid != census->own_uid)
			process->io.reason = REASON_DENIED;
		if (may_have_done_io(process))
			*ARRAY_PUSH(reads, n_reads) = (struct guarded_read){ .pid = process->pid,
									     .file = "io",
									     .limit = 128 };
	}
	guarded_reader_read(census->reader, reads, n_reads);
	ARRAY_FOR_EACH(process, census->processes, census->n)
		if (next < n_reads && reads[next].pid == process->pid)
			process->io = parse_io(&reads[next++]);
	guarded_reads_free(reads, n_reads);
}

static struct process_usage usage_of(const struct census_entry *process, double seconds)
{
	const struct io_totals *io = &process->io, *before = &process->io_before;
	struct process_usage usage = {
		.pid = process->pid,
		.uid = process->uid,
		.seconds = seconds,
		.cpu_seconds = (double)(process->cpu_ns - process->cpu_before_ns) / SECOND_NS,
		.mean_bytes = (double)process->resident_bytes,
		.peak_bytes = (double)MAX(process->resident_bytes, process->peak_bytes),
		.io_reason = io->reason ?: before->reason,
	};

	if (!usage.io_reason && io->read >= before->read && io->written >= before->written) {
		usage.io_seconds = seconds;
		usage.read_bytes = (double)(io->read - before->read);
		usage.written_bytes = (double)(io->written - before->written);
	}
	return usage;
}

static void choose_top(struct census *census, size_t top, struct process_list *list)
{
	struct process_list all = { .seconds = list->seconds,
				    .items = xcalloc(census->n, sizeof(*all.items)) };
	size_t next = 0;

	ARRAY_FOR_EACH(process, census->processes, census->n)
		if (process->is_listed && (process->has_run || process->resident_bytes))
			all.items[all.n++] = usage_of(process, list->seconds);
	ARRAY_FOR_EACH(usage, all.items, all.n)
		if (usage->cpu_seconds < LEAST_CPUS * all.seconds)
			usage->cpu_seconds = 0;
	process_list_trim(&all, top);
	ARRAY_FOR_EACH(process, census->processes, census->n) {
		process->is_listed = next < all.n && all.items[next].pid == process->pid;
		next += process->is_listed;
		/* The kernel may have taken pages from one that sleeps. */
		if (process->is_listed && !process->is_read)
			process->is_listed = read_owner_and_memory(census, process);
		if (!process->is_listed)
			forget_names(process);
	}
	process_list_free(&all);
}

/* Finds the spikes between two looks, of the processes that were at the top in both or are new. */
static void read_peaks(struct census *census)
{
	struct guarded_read *reads = NULL;
	size_t n_reads = 0, next = 0;

	ARRAY_FOR_EACH(process, census->processes, census->n) {
		if (!process->is_listed)
			process->mark_bytes = 0;
		else if (process->is_read)
			*ARRAY_PUSH(reads, n_reads) = (struct guarded_read){
				.pid = process->pid, .file = "status", .limit = GUARDED_MAX_BYTES
			};
	}
	guarded_reader_read(census->reader, reads, n_reads);
	ARRAY_FOR_EACH(process, census->processes, census->n) {
		if (next == n_reads || reads[next].pid != process->pid)
			continue;

		const char *line = strstr(reads[next++].data ?: "", "\nVmHWM:");
		uint64_t mark = line ? strtoull(line + strlen("\nVmHWM:"), NULL, 10) * 1024 : 0;

		if (process->is_new || (process->mark_bytes && mark > process->mark_bytes))
			process->peak_bytes = mark;
		process->mark_bytes = mark;
	}
	guarded_reads_free(reads, n_reads);
}

static void name_top(struct census *census)
{
	struct process_names **names = NULL;
	size_t n = 0;

	ARRAY_FOR_EACH(process, census->processes, census->n) {
		if (!process->is_listed)
			continue;
		if (!process->names)
			process->names = xmemdup(&(struct process_names){ .pid = process->pid,
									  .uid = process->uid,
									  .stale = true },
						 1, sizeof(*process->names));
		process->names->stale |=
			process->has_run && census->now.mono_ns >= process->rename_ns;
		/* A new process may be just about to call exec. */
		if (process->names->stale)
			process->rename_ns =
				census->now.mono_ns + (process->is_new ? 0 : RENAME_NS);
		*ARRAY_PUSH(names, n) = process->names;
	}
	namer_update(census->namer, names, n);
	free(names);
}

/* Its start tells for sure whether the process is new, and so from when its totals count. */
static void add_to_list(const struct census *census, struct census_entry *process,
			struct process_list *list)
{
	const struct process_names *names = process->names;
	int64_t start_ns =
		(int64_t)MIN(names->start_ticks, (uint64_t)(INT64_MAX / census->tick_ns)) *
		census->tick_ns;
	int64_t age_ns = MAX(census->now.boot_ns - start_ns, 1);

	if (!names->command ||
	    (process->is_new && start_ns && start_ns < census->before.boot_ns - SECOND_NS))
		return;
	if (start_ns > census->before.boot_ns) {
		process->cpu_before_ns = 0;
		process->io_before = (struct io_totals){ 0 };
	}

	struct process_usage *usage = ARRAY_PUSH(list->items, list->n);

	*usage = usage_of(process, MIN(list->seconds, (double)age_ns / SECOND_NS));
	usage->start_ticks = names->start_ticks;
	usage->start_ns = start_ns ? census->now.wall_ns - age_ns : 0;
	usage->user = xstrdup(names->user);
	usage->command = xstrdup(names->command);
	usage->job = xstrdup(names->job);
}

bool census_look(struct census *census, size_t top, struct process_list *list)
{
	bool is_first = !census->has_looked;

	if (!find_new_processes(census))
		return false;
	census->has_looked = true;
	read_cpu_times(census);
	read_those_that_ran(census);
	if (is_first)
		return false;

	int64_t length_ns = census->now.mono_ns - census->before.mono_ns;

	*list = (struct process_list){ .from_ns = census->now.wall_ns - length_ns,
				       .to_ns = census->now.wall_ns,
				       .seconds = (double)length_ns / SECOND_NS };
	choose_top(census, top, list);
	read_peaks(census);
	name_top(census);
	ARRAY_FOR_EACH(process, census->processes, census->n)
		if (process->is_listed)
			add_to_list(census, process, list);
	return true;
}
