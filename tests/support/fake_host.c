/* A host for unit tests. */
#include "tests/support/fake_host.h"

#include "base/parse.h"
#include "base/process.h"
#include "source/perf/group.h"

#include <assert.h>
#include <jansson.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define CPU_DIR "/sys/devices/system/cpu"

struct group {
	int cpu;
	bool enabled, stopped, attached;
	int64_t read_ns;
	double enabled_ns, running_ns;
	struct perf_event_attr *attrs;
	double *counts;
	size_t n;
};

struct descriptor {
	bool open;
	char *path; /* NULL for an event */
	size_t offset;
	uint32_t type;
	struct group *group; /* a leader's */
};

struct cpu {
	double share, busy_ticks, idle_ticks;
	size_t n_interrupts;
};

struct state {
	struct fake_host fake;
	pthread_mutex_t lock;
	json_t *files, *links; /* from paths to text */
	int64_t clocks[CLOCK_BOOTTIME + 1];
	struct descriptor *fds;
	size_t n_fds, first_free;
	struct cpu *cpus;
	size_t n_cpus;
	struct idset online, box_types, numa_nodes;
};

static void unlock(struct state **state)
{
	pthread_mutex_unlock(&(*state)->lock);
}

static struct state *lock(void *host)
{
	pthread_mutex_lock(&((struct state *)host)->lock);
	return host;
}

/* Holds the lock until the function returns. */
#define ENTER(host) __attribute__((cleanup(unlock))) struct state *state = lock(host)

static int new_descriptor(struct state *state, struct descriptor descriptor)
{
	size_t fd = state->first_free;

	while (fd < state->n_fds && state->fds[fd].open)
		fd++;
	if (fd >= state->fake.fd_limit)
		return -EMFILE;
	if (fd == state->n_fds)
		(void)ARRAY_PUSH(state->fds, state->n_fds);
	state->first_free = fd + 1;
	state->fds[fd] = descriptor;
	state->fds[fd].open = true;
	return (int)fd;
}

static struct descriptor *descriptor_of(struct state *state, int fd)
{
	assert(fd >= 0 && (size_t)fd < state->n_fds && state->fds[fd].open);
	return &state->fds[fd];
}

static int fake_perf_open(struct host *host, const struct perf_event_attr *attr, int cpu,
			  int leader)
{
	ENTER(host);
	struct fake_host *fake = &state->fake;
	struct group *group = leader < 0 ? NULL : descriptor_of(state, leader)->group;
	int fd = idset_has(&state->online, cpu) ? 0 : -ENODEV;

	fake->n_perf_opens++;
	if (fd == 0 && fake->refuse)
		fd = fake->refuse(fake->context, attr, cpu, group ? group->attrs : NULL,
				  group ? group->n : 0);
	if (fd == 0)
		fd = new_descriptor(state, (struct descriptor){ .type = attr->type });
	if (fd < 0)
		return fd;
	if (!group) {
		group = state->fds[fd].group = xzalloc(sizeof(*group));
		group->cpu = cpu;
		group->counts = xcalloc(PERF_GROUP_MAX, sizeof(double));
		group->enabled = !attr->disabled;
		group->read_ns = state->clocks[CLOCK_MONOTONIC];
	}
	*ARRAY_PUSH(group->attrs, group->n) = *attr;
	return fd;
}

static int fake_perf_attach(struct host *host, const struct perf_event_attr *attr,
			    const struct perf_subject *subject, int cpu, int leader)
{
	ENTER(host);
	int fd = fake_perf_open(host, attr, MAX(cpu, 0), leader);

	if (fd >= 0 && leader < 0)
		state->fds[fd].group->attached = true;
	return fd;
}

static void count(struct state *state, struct group *group)
{
	struct fake_host *fake = &state->fake;
	double ns = (double)(state->clocks[CLOCK_MONOTONIC] - group->read_ns);

	group->read_ns = state->clocks[CLOCK_MONOTONIC];
	if (!group->enabled || group->stopped)
		return;
	if (group->attached && fake->subject_cpus.n_words &&
	    !idset_has(&fake->subject_cpus, group->cpu))
		return;
	/* A real clock never stands still between two reads. */
	group->enabled_ns += MAX(ns, 1);
	ns = MAX(ns, 1) *
	     (fake->running ? fake->running(fake->context, group->attrs, group->n, group->cpu) : 1);
	group->running_ns += ns;
	for (size_t i = 0; i < group->n; i++)
		group->counts[i] +=
			ns / 1e9 *
			(fake->rate ? fake->rate(fake->context, &group->attrs[i], group->cpu)
				    : 1000);
}

static ssize_t read_group(struct state *state, struct group *group, uint64_t *words, size_t size)
{
	struct fake_host *fake = &state->fake;
	int outcome =
		fake->fail_read ? fake->fail_read(fake->context, group->attrs, group->cpu) : 1;
	size_t n = group->stopped ? 1 : group->n;

	fake->n_perf_reads++;
	state->cpus[group->cpu].n_interrupts += group->enabled;
	if (outcome <= 0)
		return outcome;
	if (size < (3 + n) * sizeof(*words))
		return -ENOSPC;
	count(state, group);
	words[0] = n;
	words[1] = (uint64_t)group->enabled_ns;
	words[2] = (uint64_t)group->running_ns;
	for (size_t i = 0; i < n; i++)
		words[3 + i] = (uint64_t)(group->counts[i] + 0.001);
	return (ssize_t)((3 + n) * sizeof(*words));
}

/* The files that follow the state of the CPUs, unless a test has set them. */
static bool render(struct state *state, const char *path, struct text *out)
{
	const char *text = json_string_value(json_object_get(state->files, path));

	if (text) {
		text_add(out, text);
	} else if (strcmp(path, CPU_DIR "/online") == 0) {
		idset_format(&state->online, "", out);
	} else if (strcmp(path, "/sys/devices/system/node/online") == 0) {
		idset_format(&state->numa_nodes, "", out);
	} else if (strcmp(path, "/proc/stat") == 0) {
		text_add(out, "cpu  1 1 1 1 1 1 1 1 0 0\n");
		IDSET_FOR_EACH(id, &state->online)
			text_printf(out, "cpu%d %.0f 0 0 %.0f 0 0 0 0 0 0\n", id,
				    state->cpus[id].busy_ticks, state->cpus[id].idle_ticks);
		text_printf(out, "intr 5 1 4\nctxt %lld\n",
			    (long long)(state->clocks[CLOCK_MONOTONIC] / MS_NS));
	}
	return out->data != NULL;
}

static int fake_open(struct host *host, const char *path, int flags)
{
	ENTER(host);
	struct text text = { 0 };

	if (state->fake.opening)
		state->fake.opening(state->fake.context, path);
	int fd = render(state, path, &text) ? new_descriptor(state, (struct descriptor){ 0 })
					    : -ENOENT;

	if (fd >= 0)
		state->fds[fd].path = xstrdup(path);
	text_free(&text);
	return fd;
}

static ssize_t fake_pread(struct host *host, int fd, void *buffer, size_t size, off_t offset)
{
	ENTER(host);
	struct text text = { 0 };

	if (!render(state, descriptor_of(state, fd)->path, &text))
		return -ENODEV;
	size_t start = MIN((size_t)offset, text.length);
	size_t n = MIN(size, text.length - start);

	memcpy(buffer, text.data + start, n);
	text_free(&text);
	return (ssize_t)n;
}

static ssize_t fake_read(struct host *host, int fd, void *buffer, size_t size)
{
	ENTER(host);
	struct descriptor *descriptor = descriptor_of(state, fd);

	if (!descriptor->path)
		return read_group(state, descriptor->group, buffer, size);
	ssize_t n = fake_pread(host, fd, buffer, size, (off_t)descriptor->offset);

	descriptor->offset += (size_t)MAX(n, 0);
	return n;
}

static int fake_ioctl(struct host *host, int fd, unsigned long request, void *argument)
{
	ENTER(host);
	struct group *group = descriptor_of(state, fd)->group;

	if (!group || (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE))
		return -ENOTTY;
	count(state, group);
	state->fake.n_perf_ioctls++;
	state->cpus[group->cpu].n_interrupts +=
		group->enabled != (request == PERF_EVENT_IOC_ENABLE);
	group->enabled = request == PERF_EVENT_IOC_ENABLE;
	return 0;
}

static void fake_close(struct host *host, int fd)
{
	ENTER(host);
	struct descriptor *descriptor = descriptor_of(state, fd);

	if (descriptor->group) {
		free(descriptor->group->attrs);
		free(descriptor->group->counts);
	}
	free(descriptor->group);
	free(descriptor->path);
	*descriptor = (struct descriptor){ 0 };
	state->first_free = MIN(state->first_free, (size_t)fd);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void find_entries(json_t *paths, const char *folder, json_t *entries)
{
	for (void *iter = json_object_iter(paths); iter;
	     iter = json_object_iter_next(paths, iter)) {
		const char *rest = string_after(json_object_iter_key(iter), folder);

		if (!rest || *rest++ != '/')
			continue;
		char *name = xstrndup(rest, strcspn(rest, "/"));

		json_object_set_new_nocheck(entries, name, json_null());
		free(name);
	}
}

static int fake_list(struct host *host, const char *path, char ***names)
{
	ENTER(host);
	json_t *entries = json_object();
	size_t n = 0;

	find_entries(state->files, path, entries);
	find_entries(state->links, path, entries);
	*names = NULL;
	for (void *iter = json_object_iter(entries); iter;
	     iter = json_object_iter_next(entries, iter))
		*ARRAY_PUSH(*names, n) = xstrdup(json_object_iter_key(iter));
	json_decref(entries);
	if (!n)
		return -ENOENT;
	qsort(*names, n, sizeof(**names), compare_names);
	return (int)n;
}

static int fake_readlink(struct host *host, const char *path, char **target)
{
	ENTER(host);

	*target = xstrdup(json_string_value(json_object_get(state->links, path)));
	return *target ? 0 : -ENOENT;
}

static int fake_stat(struct host *host, const char *path, struct stat *info)
{
	*info = (struct stat){
		.st_ino = (ino_t)host_read_int(host, 0, "/inode%s", path),
		.st_dev = (dev_t)host_read_int(host, 0, "/device%s", path),
		.st_uid = (uid_t)host_read_int(host, 0, "/owner%s", path),
	};
	return info->st_ino == (ino_t)-1 ? -ENOENT : 0;
}

static int fake_space(struct host *host, const char *path, struct host_space *space)
{
	char *text = host_read_string(host, "/space%s", path), *rest = text;

	if (!text)
		return -ENOENT;
	space->device = (dev_t)strtoull(rest, &rest, 10);
	space->bytes = strtoull(rest, &rest, 10);
	space->free_bytes = strtoull(rest, &rest, 10);
	space->inodes = strtoull(rest, &rest, 10);
	space->free_inodes = strtoull(rest, &rest, 10);
	free(text);
	return 0;
}

static int64_t fake_now(struct host *host, clockid_t clock)
{
	ENTER(host);

	return state->clocks[clock];
}

static void fake_sleep(struct host *host, int64_t ns)
{
	fake_host_advance((struct fake_host *)host, ns);
}

static uint64_t fake_raise_fd_limit(struct host *host)
{
	return ((struct fake_host *)host)->fd_limit;
}

static uint64_t fake_capabilities(struct host *host)
{
	return ((struct fake_host *)host)->capabilities;
}

static int fake_run_pinned(struct host *host, int (*function)(void *context, int cpu),
			   void *context)
{
	ENTER(host);

	return function(context, idset_next(&state->online, 0));
}

struct fake_host *fake_host_new(void)
{
	static const struct host_ops ops = {
		fake_perf_open,
		fake_open,
		fake_read,
		fake_pread,
		fake_ioctl,
		fake_close,
		fake_list,
		fake_readlink,
		fake_now,
		fake_sleep,
		fake_raise_fd_limit,
		fake_capabilities,
		.perf_attach = fake_perf_attach,
		.stat = fake_stat,
		.space = fake_space,
		.never_waits = true,
		.run_pinned = fake_run_pinned,
	};
	struct state *state = xzalloc(sizeof(*state));
	struct fake_host *fake = &state->fake;

	*fake = (struct fake_host){ { &ops }, .fd_limit = 1 << 20, .capabilities = UINT64_MAX };
	state->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	state->files = json_object();
	state->links = json_object();
	state->clocks[CLOCK_MONOTONIC] = state->clocks[CLOCK_BOOTTIME] = 1000 * SECOND_NS;
	state->clocks[CLOCK_REALTIME] = 1798192800 * SECOND_NS;
	fake_host_set(fake, "2\n", "/proc/sys/kernel/perf_event_paranoid");
	fake_host_set(fake, "MemTotal:  4194304 kB\nMemFree:  5 kB\nMemAvailable:  3145728 kB\n",
		      "/proc/meminfo");
	fake_host_set(fake, "1\n", PMU_DIR "/software/type");
	return fake;
}

void fake_host_free(struct fake_host *fake)
{
	struct state *state = (struct state *)fake;

	assert(fake_host_open_fds(fake) == 0);
	json_decref(state->files);
	json_decref(state->links);
	idset_free(&state->online);
	idset_free(&state->box_types);
	idset_free(&state->numa_nodes);
	free(state->fds);
	free(state->cpus);
	free(state);
}

PRINTF_LIKE(3, 0)
static void set_entry(json_t *paths, const char *text, const char *format, va_list args)
{
	char *path = xvasprintf(format, args);

	if (text)
		json_object_set_new_nocheck(paths, path, json_string_nocheck(text));
	else
		json_object_del(paths, path);
	free(path);
}

void fake_host_set(struct fake_host *fake, const char *text, const char *path, ...)
{
	ENTER(fake);
	va_list args;

	va_start(args, path);
	set_entry(state->files, text, path, args);
	va_end(args);
}

void fake_host_link(struct fake_host *fake, const char *target, const char *path, ...)
{
	ENTER(fake);
	va_list args;

	va_start(args, path);
	set_entry(state->links, target, path, args);
	va_end(args);
}

void fake_host_add_cpu(struct fake_host *fake, int cpu, int socket, int numa, const char *siblings)
{
	ENTER(fake);
	char *before =
		host_read_string(&fake->host, "/sys/devices/system/node/node%d/cpulist", numa);
	char *list = xasprintf("%s%s%d\n", before ? before : "", before ? "," : "", cpu);
	char *package = xasprintf("%d\n", socket);

	while (state->n_cpus <= (size_t)cpu)
		(void)ARRAY_PUSH(state->cpus, state->n_cpus);
	idset_add(&state->online, cpu);
	idset_add(&state->numa_nodes, numa);
	fake_host_set(fake, list, "/sys/devices/system/node/node%d/cpulist", numa);
	fake_host_set(fake, package, CPU_DIR "/cpu%d/topology/physical_package_id", cpu);
	fake_host_set(fake, siblings, CPU_DIR "/cpu%d/topology/thread_siblings_list", cpu);
	free(before);
	free(list);
	free(package);
}

void fake_host_set_busy(struct fake_host *fake, int cpu, double share)
{
	ENTER(fake);

	state->cpus[cpu].share = share;
}

void fake_host_set_online(struct fake_host *fake, int cpu, bool online)
{
	ENTER(fake);

	if (online) {
		idset_add(&state->online, cpu);
		return;
	}
	state->online.words[cpu / 64] &= ~(UINT64_C(1) << cpu % 64);
	for (size_t fd = 0; fd < state->n_fds; fd++) {
		struct group *group = state->fds[fd].group;

		if (group && group->cpu == cpu &&
		    !idset_has(&state->box_types, (int)state->fds[fd].type)) {
			count(state, group);
			group->stopped = true;
		}
	}
}

void fake_host_add_pmu(struct fake_host *fake, const char *name, uint32_t type,
		       const char *mask_file, const char *mask)
{
	ENTER(fake);
	char *number = xasprintf("%u\n", type);

	fake_host_set(fake, number, PMU_DIR "/%s/type", name);
	fake_host_set(fake, "config:0-7\n", PMU_DIR "/%s/format/event", name);
	fake_host_set(fake, "config:8-15\n", PMU_DIR "/%s/format/umask", name);
	if (mask_file)
		fake_host_set(fake, mask, PMU_DIR "/%s/%s", name, mask_file);
	if (mask_file && strcmp(mask_file, "cpumask") == 0)
		idset_add(&state->box_types, (int)type);
	free(number);
}

void fake_host_advance(struct fake_host *fake, int64_t ns)
{
	ENTER(fake);
	double ticks = (double)ns / 1e7;

	for (size_t clock = 0; clock < ARRAY_SIZE(state->clocks); clock++)
		state->clocks[clock] += ns;
	IDSET_FOR_EACH(id, &state->online) {
		state->cpus[id].busy_ticks += ticks * state->cpus[id].share;
		state->cpus[id].idle_ticks += ticks * (1 - state->cpus[id].share);
	}
}

void fake_host_step(struct fake_host *fake, clockid_t clock, int64_t ns)
{
	ENTER(fake);

	state->clocks[clock] += ns;
}

void fake_host_count(struct fake_host *fake)
{
	ENTER(fake);

	ARRAY_FOR_EACH(descriptor, state->fds, state->n_fds)
		if (descriptor->group)
			count(state, descriptor->group);
}

size_t fake_host_interrupts(struct fake_host *fake, int cpu)
{
	ENTER(fake);

	return state->cpus[cpu].n_interrupts;
}

size_t fake_host_enabled_events(struct fake_host *fake, int cpu, uint32_t type,
				struct perf_event_attr *attrs, size_t room)
{
	ENTER(fake);
	size_t n = 0;

	ARRAY_FOR_EACH(descriptor, state->fds, state->n_fds) {
		const struct group *group = descriptor->group;

		if (!group || !group->enabled || group->cpu != cpu || descriptor->type != type)
			continue;
		for (size_t i = 0; i < group->n && n < room; i++)
			attrs[n++] = group->attrs[i];
	}
	return n;
}

size_t fake_host_open_fds(struct fake_host *fake)
{
	ENTER(fake);
	size_t n = 0;

	for (size_t fd = 0; fd < state->n_fds; fd++)
		n += state->fds[fd].open;
	return n;
}

size_t fake_host_open_events(struct fake_host *fake, uint32_t type)
{
	ENTER(fake);
	size_t n = 0;

	for (size_t fd = 0; fd < state->n_fds; fd++)
		n += state->fds[fd].open && !state->fds[fd].path && state->fds[fd].type == type;
	return n;
}
