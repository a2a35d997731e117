/* Follows a command's descendants through /proc, reading as little as will do. */
#include "client/run/process_tree.h"

#include "base/parse.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PF_FORKNOEXEC 0x40 /* include/linux/sched.h */

/* The bits of an entry of /proc/PID/pagemap, from Documentation/admin-guide/mm/pagemap.rst. */
#define PAGEMAP_EXCLUSIVE (1ULL << 56)
#define PAGEMAP_FILE (1ULL << 61)
#define PAGEMAP_PRESENT (1ULL << 63)

#define SAMPLED_PAGES 256
#define MIN_PRESENT_PAGES 16

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum stat_field {
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS,
	STAT_REAPED_MINOR_FAULTS,
	STAT_MAJOR_FAULTS,
	STAT_REAPED_MAJOR_FAULTS,
	STAT_USER,
	STAT_SYSTEM,
	STAT_REAPED_USER,
	STAT_REAPED_SYSTEM,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_VIRTUAL_BYTES,
	STAT_RESIDENT_PAGES,
	STAT_IGNORED_SIGNALS = 33,
	N_STAT_FIELDS
};

/* Each thread lists the children that it has made. False if the kernel keeps no such lists. */
static bool list_children(struct host *host, pid_t pid, int threads, pid_t **children, size_t *n)
{
	char *folder = xasprintf("/proc/%d/task", pid), *leader = xasprintf("%d", pid);
	char **names = NULL;
	int n_names = threads == 1 ? 0 : host_list(host, folder, &names);
	bool listed = false;

	for (int i = 0; i < (threads == 1 ? 1 : n_names); i++) {
		char *list =
			host_read_string(host, "%s/%s/children", folder, names ? names[i] : leader);
		char *at = list;

		for (long child; at && (child = strtol(at, &at, 10)) > 0;)
			*ARRAY_PUSH(*children, *n) = (pid_t)child;
		listed |= list != NULL;
		free(list);
	}
	host_list_free(names, n_names);
	free(leader);
	free(folder);
	return listed;
}

void process_tree_init(struct process_tree *tree, struct host *host, pid_t root)
{
	*tree = (struct process_tree){ .host = host, .root = root };
	/* A shell that execs this program leaves it children, as for 2> >(tee log). */
	tree->root_only = !list_children(host, getpid(), 0, &tree->foreign, &tree->n_foreign);
}

void process_tree_free(struct process_tree *tree)
{
	free(tree->list);
	free(tree->foreign);
}

bool process_tree_is_foreign(const struct process_tree *tree, pid_t pid)
{
	for (size_t i = 0; i < tree->n_foreign; i++)
		if (tree->foreign[i] == pid)
			return pid != tree->root;
	return false;
}

const struct descendant *process_tree_find(const struct process_tree *tree, pid_t pid)
{
	for (size_t i = 0; i < tree->n; i++)
		if (tree->list[i].pid == pid)
			return &tree->list[i];
	return NULL;
}

/* The clock is exact, and /proc has only ticks. So the ticks give just the split. */
static void split_cpu_time(struct descendant *descendant, struct cpu_time proportions)
{
	double all = proportions.user + proportions.system;
	double seconds = (double)descendant->cpu_ns / SECOND_NS;

	descendant->own.system = all > 0 ? seconds * proportions.system / all : 0;
	descendant->own.user = seconds - descendant->own.system;
}

static void read_clock(struct descendant *descendant)
{
	struct timespec used;
	int64_t used_ns = clock_gettime(descendant->clock, &used) == 0
				  ? used.tv_sec * SECOND_NS + used.tv_nsec
				  : -1;

	descendant->gone |= used_ns < descendant->cpu_ns; /* or another process has its pid */
	if (descendant->gone)
		return;
	descendant->cpu_ns = used_ns;
	split_cpu_time(descendant, descendant->own);
}

static size_t forget_exited(struct process_tree *tree)
{
	size_t kept = 0, before = tree->n;

	for (size_t i = 0; i < tree->n; i++) {
		const struct descendant *descendant = &tree->list[i];

		if (!descendant->gone) {
			tree->list[kept++] = *descendant;
			continue;
		}
		tree->n_exited++;
		tree->exited.user += descendant->own.user;
		tree->exited.system += descendant->own.system;
		if (tree->on_exit)
			tree->on_exit(tree->context, descendant);
	}
	tree->n = kept;
	return before - kept;
}

void process_tree_read_clocks(struct process_tree *tree)
{
	for (size_t i = 0; i < tree->n; i++)
		read_clock(&tree->list[i]);
	forget_exited(tree);
}

/* The bytes of a line such as "RssAnon:  123 kB", or 0. */
static double bytes_at(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	return line ? 1024 * fabs(strtod(line + strlen(key), NULL)) : 0;
}

static void read_resident(struct process_tree *tree, struct descendant *descendant)
{
	char *status = host_read_string(tree->host, "/proc/%d/status", descendant->pid);

	if (!status)
		return;
	descendant->resident.anonymous = bytes_at(status, "\nRssAnon:");
	descendant->resident.mapped = bytes_at(status, "\nRssFile:") +
				      bytes_at(status, "\nRssShmem:") +
				      bytes_at(status, "\nHugetlbPages:");
	descendant->max_mapped = fmax(descendant->max_mapped, descendant->resident.mapped);
	descendant->max_resident = bytes_at(status, "\nVmHWM:");
	if (!descendant->forked || descendant->pid != tree->root)
		tree->max_resident = fmax(tree->max_resident, descendant->max_resident);
	free(status);
}

/* After vfork() or posix_spawn(), a child has its parent's address space until it calls exec. */
static bool borrows_memory(const struct descendant *descendant)
{
	return descendant->forked &&
	       syscall(SYS_kcmp, descendant->pid, descendant->parent, KCMP_VM, 0, 0) == 0;
}

static void take_stat(struct process_tree *tree, struct descendant *descendant,
		      const uint64_t *fields)
{
	double tick = 1 / (double)sysconf(_SC_CLK_TCK);
	double faults = (double)fields[STAT_MINOR_FAULTS] + (double)fields[STAT_MAJOR_FAULTS];
	bool is_new = !descendant->start_ticks;

	descendant->changed = is_new || faults != descendant->own_faults ||
			      fields[STAT_RESIDENT_PAGES] != descendant->resident_pages;
	descendant->start_ticks = fields[STAT_START];
	descendant->own_faults = faults;
	descendant->reaped_faults =
		(double)fields[STAT_REAPED_MINOR_FAULTS] + (double)fields[STAT_REAPED_MAJOR_FAULTS];
	descendant->reaped =
		(struct cpu_time){ .user = tick * (double)fields[STAT_REAPED_USER],
				   .system = tick * (double)fields[STAT_REAPED_SYSTEM] };
	split_cpu_time(descendant, (struct cpu_time){ .user = (double)fields[STAT_USER],
						      .system = (double)fields[STAT_SYSTEM] });
	descendant->threads = (int)(fields[STAT_THREADS] & INT32_MAX);
	if (descendant->threads == 1 && !fields[STAT_VIRTUAL_BYTES])
		descendant->threads = 0;
	descendant->resident_pages = fields[STAT_RESIDENT_PAGES];
	descendant->forked = fields[STAT_FLAGS] & PF_FORKNOEXEC;
	tree->ignores_children |= fields[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1;
	if (is_new || descendant->borrows_memory)
		descendant->borrows_memory = borrows_memory(descendant);
	if (descendant->changed && !descendant->borrows_memory)
		read_resident(tree, descendant);
}

static void read_descendant(struct process_tree *tree, struct descendant *descendant)
{
	read_clock(descendant);
	descendant->ran = !descendant->gone && (descendant->cpu_ns != descendant->walked_cpu_ns ||
						!descendant->start_ticks);
	if (!descendant->ran)
		return;
	descendant->walked_cpu_ns = descendant->cpu_ns;

	char *stat = host_read_string(tree->host, "/proc/%d/stat", descendant->pid);
	uint64_t fields[N_STAT_FIELDS] = { 0 };
	/* The name in field 2 may hold anything, so fields are counted from its last bracket. */
	const char *at = stat ? strrchr(stat, ')') : NULL;

	for (size_t i = 3; at && i < N_STAT_FIELDS; i++)
		if ((at = strchr(at + 1, ' ')))
			fields[i] = strtoull(at, NULL, 10);
	if (at && descendant->start_ticks && descendant->start_ticks != fields[STAT_START])
		descendant->gone = true;
	else if (at)
		take_stat(tree, descendant, fields);
	free(stat);
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* The pids of those that were known before this walk, sorted. */
struct known_pids {
	pid_t *pids;
	size_t n;
};

static void add_if_new(struct process_tree *tree, const struct known_pids *known,
		       struct descendant child)
{
	if (bsearch(&child.pid, known->pids, known->n, sizeof(pid_t), compare_pids))
		return;
	for (size_t i = known->n; i < tree->n; i++)
		if (tree->list[i].pid == child.pid)
			return;
	if (!process_tree_is_foreign(tree, child.pid) &&
	    clock_getcpuclockid(child.pid, &child.clock) == 0)
		*ARRAY_PUSH(tree->list, tree->n) = child;
}

static void add_children(struct process_tree *tree, const struct known_pids *known, pid_t parent,
			 int threads, size_t rank)
{
	pid_t *children = NULL;
	size_t n = 0;

	list_children(tree->host, parent, threads, &children, &n);
	for (size_t i = 0; i < n; i++)
		add_if_new(
			tree, known,
			(struct descendant){ .pid = children[i], .parent = parent, .rank = rank });
	free(children);
}

/* The last field of /proc/loadavg is the newest pid, so one read tells that nobody has forked. */
static bool may_have_forked(struct process_tree *tree)
{
	char *load = host_read_string(tree->host, "/proc/loadavg");
	const char *last = load ? strrchr(load, ' ') : NULL;
	int64_t before = tree->newest_pid;

	tree->newest_pid = last ? strtoll(last, NULL, 10) : 0;
	free(load);
	/* The kernel gives a pid out before it lists the child, so look once more after each. */
	tree->searches_due =
		!tree->newest_pid || tree->newest_pid != before ? 2 : tree->searches_due;
	return tree->searches_due > 0 && tree->searches_due--;
}

size_t process_tree_walk(struct process_tree *tree)
{
	bool search = may_have_forked(tree);
	struct known_pids known = { xcalloc(tree->n, sizeof(pid_t)), tree->n };

	for (size_t i = 0; i < tree->n && search; i++)
		known.pids[i] = tree->list[i].pid;
	qsort(known.pids, known.n, sizeof(pid_t), compare_pids);
	if (search)
		add_children(tree, &known, getpid(), 0, TREE_NO_RANK);
	if (search && tree->root_only)
		add_if_new(tree, &known,
			   (struct descendant){ .pid = tree->root, .rank = TREE_NO_RANK });
	/* A parent is read before its child, whose time can therefore never count twice. */
	for (size_t i = 0; i < tree->n; i++) {
		struct descendant *descendant = &tree->list[i];

		read_descendant(tree, descendant);
		if (search && descendant->ran && !descendant->gone)
			add_children(tree, &known, descendant->pid, descendant->threads,
				     descendant->rank);
	}
	free(known.pids);
	return forget_exited(tree);
}

bool process_tree_read_share(const struct process_tree *tree, const struct descendant *descendant,
			     struct resident *share, double *shared_huge_bytes)
{
	char *rollup = host_read_string(tree->host, "/proc/%d/smaps_rollup", descendant->pid);
	double all = rollup ? bytes_at(rollup, "\nPss:") : 0;

	if (rollup && all > 0) {
		/* Before Linux 5.3 there is no split, and the resident pages' has to do. */
		share->anonymous = strstr(rollup, "\nPss_Anon:")
					   ? bytes_at(rollup, "\nPss_Anon:")
					   : fmin(all, descendant->resident.anonymous);
		share->mapped = all - share->anonymous + bytes_at(rollup, "\nPrivate_Hugetlb:");
		*shared_huge_bytes = bytes_at(rollup, "\nShared_Hugetlb:");
	}
	free(rollup);
	return all > 0;
}

struct page_range {
	uint64_t first, n;
};

/* The private writable mappings in /proc/PID/maps. Returns the number of their pages. */
static uint64_t list_writable(const char *maps, struct page_range **ranges, size_t *n)
{
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), pages = 0;

	for (const char *line = maps; line; line = strchr(line + 1, '\n')) {
		char *at;
		uint64_t first = strtoull(line, &at, 16) / page_bytes;
		uint64_t end = *at == '-' ? strtoull(at + 1, &at, 16) / page_bytes : 0;

		if (end > first && (!strncmp(at, " rw-p", 5) || !strncmp(at, " rwxp", 5))) {
			*ARRAY_PUSH(*ranges, *n) =
				(struct page_range){ .first = first, .n = end - first };
			pages += end - first;
		}
		if (!*line)
			break;
	}
	return pages;
}

double process_tree_sample_exclusive(const struct process_tree *tree,
				     const struct descendant *descendant)
{
	char *maps = host_read_string(tree->host, "/proc/%d/maps", descendant->pid);
	char *path = xasprintf("/proc/%d/pagemap", descendant->pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC), present = 0, exclusive = 0;
	struct page_range *ranges = NULL;
	size_t n = 0;
	/* An odd step does not keep hitting the same column of an array. */
	uint64_t step = list_writable(maps, &ranges, &n) / SAMPLED_PAGES | 1, page = step / 2;

	for (size_t i = 0; i < n && fd >= 0; page -= ranges[i++].n) {
		for (uint64_t entry; page < ranges[i].n; page += step) {
			off_t offset = (off_t)((ranges[i].first + page) * sizeof(entry));

			if (pread(fd, &entry, sizeof(entry), offset) != sizeof(entry) ||
			    (entry & (PAGEMAP_PRESENT | PAGEMAP_FILE)) != PAGEMAP_PRESENT)
				continue;
			present++;
			exclusive += !!(entry & PAGEMAP_EXCLUSIVE);
		}
	}
	if (fd >= 0)
		close(fd);
	free(ranges);
	free(path);
	free(maps);
	return present >= MIN_PRESENT_PAGES ? (double)exclusive / present : (double)NAN;
}
