/* Asks the GPUs' drivers for their processes and faults, and looks the processes up in /proc. */
#include "source/gpu/gpu_survey.h"

#include "base/parse.h"
#include "source/gpu/gpu.h"
#include "source/scanner.h"

#include <string.h>
#include <sys/stat.h>

/* For so long, a driver's list may have a process that ended before it could be looked up. */
#define STALE_NS (3 * SECOND_NS)
#define FIRST_PID_NAMESPACE "pid:[4026531836]" /* PROC_PID_INIT_INO */

static void free_gpu(struct surveyed_gpu *gpu)
{
	ARRAY_FOR_EACH(user, gpu->users, gpu->n_users) {
		free(user->lineage);
		free(user->cgroups);
	}
	free(gpu->users);
	free(gpu->address);
	free(gpu->cause);
}

void gpu_survey_free(struct gpu_survey *survey)
{
	ARRAY_FOR_EACH(gpu, survey->gpus, survey->n)
		free_gpu(gpu);
	free(survey->gpus);
	free(survey->faults.list);
	*survey = (struct gpu_survey){ 0 };
}

/* A GPU that comes shifts the numbers of those behind it. */
static const struct gpu *follow_numbers(struct gpu_survey *survey, struct scanner *scanner)
{
	size_t n;
	const struct gpu *gpus = gpu_list_known(scanner_state(scanner, &gpu_kind), &n);

	while (survey->n > n)
		free_gpu(&survey->gpus[--survey->n]);
	for (size_t i = 0; i < n; i++) {
		struct surveyed_gpu *gpu =
			i < survey->n ? &survey->gpus[i] : ARRAY_PUSH(survey->gpus, survey->n);

		if (gpu->address && strcmp(gpu->address, gpus[i].address) == 0)
			continue;
		free_gpu(gpu);
		*gpu = (struct surveyed_gpu){ .address = xstrdup(gpus[i].address),
					      .status = -EAGAIN };
	}
	return gpus;
}

static void look_up(struct host *host, struct gpu_user *user)
{
	struct process process;

	for (pid_t pid = user->pid; pid > 0 && user->n_lineage < GPU_USER_MAX_LINEAGE &&
				    process_identify(host, pid, &process);
	     pid = process.parent)
		*ARRAY_PUSH(user->lineage, user->n_lineage) = process;
	if (user->n_lineage)
		user->cgroups = host_read_string(host, "/proc/%d/cgroup", user->pid);
}

static bool exists(struct host *host, pid_t pid)
{
	char *path = xasprintf("/proc/%d/stat", pid);
	struct stat info;
	bool found = host_stat(host, path, &info) != -ENOENT;

	free(path);
	return found;
}

/* Takes over what the last list knew of the process. */
static struct gpu_user recall(struct surveyed_gpu *before, pid_t pid, int64_t now_ns)
{
	ARRAY_FOR_EACH(user, before->users, before->n_users) {
		struct gpu_user known = *user;

		if (user->pid == pid) {
			*user = (struct gpu_user){ 0 };
			return known;
		}
	}
	return (struct gpu_user){ .pid = pid, .since_ns = now_ns };
}

static bool is_hidden(const struct gpu_survey *survey, const struct gpu_user *user)
{
	return !user->n_lineage && survey->listed_ns - user->since_ns > STALE_NS;
}

static bool is_in_container(struct host *host)
{
	char *name = NULL;
	bool inside = host_readlink(host, "/proc/self/ns/pid", &name) >= 0 &&
		      strcmp(name, FIRST_PID_NAMESPACE) != 0;

	free(name);
	return inside;
}

static void list_gpu(struct gpu_survey *survey, struct surveyed_gpu *gpu, const struct gpu *found,
		     struct host *host)
{
	struct surveyed_gpu before = *gpu;
	pid_t pids[GPU_MAX_PROCESSES];
	struct error err = { "" };
	bool any_hidden = false;
	int n = !found->bound ? 0
		: found->driver->list_processes
			? found->driver->list_processes(found->state, pids, &err)
			: -ENOTSUP;

	*gpu = (struct surveyed_gpu){ .address = xstrdup(before.address),
				      .status = n < 0 ? n : 0,
				      .cause = n < 0 ? xstrdup(err.text) : NULL };
	for (int i = 0; i < n; i++) {
		struct gpu_user *user = ARRAY_PUSH(gpu->users, gpu->n_users);

		*user = recall(&before, pids[i], survey->listed_ns);
		if (user->n_lineage)
			user->gone = !exists(host, user->pid);
		else
			look_up(host, user);
		any_hidden |= is_hidden(survey, user);
	}
	/* Many drivers give the pids of the host, which mean nothing in a container. */
	if (any_hidden && is_in_container(host))
		gpu->status = -ENOTSUP;
	free_gpu(&before);
}

void gpu_survey_list(struct gpu_survey *survey, struct scanner *scanner, struct host *host)
{
	const struct gpu *gpus = follow_numbers(survey, scanner);

	survey->listed_ns = host_now(host, CLOCK_MONOTONIC);
	for (size_t i = 0; i < survey->n; i++)
		list_gpu(survey, &survey->gpus[i], &gpus[i], host);
}

void gpu_survey_take_faults(struct gpu_survey *survey, struct scanner *scanner, bool fresh)
{
	const struct gpu *gpus = follow_numbers(survey, scanner);
	struct gpu_faults *faults = &survey->faults;

	free(faults->list);
	*faults = (struct gpu_faults){ 0 };
	for (size_t i = 0; i < survey->n; i++) {
		size_t first = faults->n;

		if (gpus[i].driver->take_faults)
			gpus[i].driver->take_faults(gpus[i].state, fresh, faults);
		while (first < faults->n)
			faults->list[first++].gpu = (int)i;
	}
}

struct gpu_sighting *gpu_survey_sight(const struct gpu_survey *survey, gpu_user_test_fn *belongs,
				      const void *job)
{
	struct gpu_sighting *sightings = xcalloc(survey->n, sizeof(*sightings));

	for (size_t i = 0; i < survey->n; i++) {
		const struct surveyed_gpu *gpu = &survey->gpus[i];
		struct gpu_sighting *sighting = &sightings[i];

		*sighting = (struct gpu_sighting){ .address = gpu->address,
						   .status = gpu->status,
						   .cause = gpu->cause };
		for (size_t u = 0; u < gpu->n_users && !gpu->status; u++) {
			const struct gpu_user *user = &gpu->users[u];
			bool own = user->n_lineage && belongs(job, user);

			sighting->own |= own;
			sighting->others |=
				!own && (user->n_lineage ? !user->gone : is_hidden(survey, user));
		}
	}
	return sightings;
}

bool gpu_is_open_in(struct host *host, pid_t pid)
{
	static const char *const devices[] = { "/dev/nvidia", "/dev/kfd", "/dev/dri/", NULL };
	char *folder = xasprintf("/proc/%d/fd", pid), **names = NULL;
	int n = host_list(host, folder, &names);
	bool found = false;

	for (int i = 0; i < n && !found; i++) {
		char *path = xasprintf("%s/%s", folder, names[i]), *target = NULL;

		found = host_readlink(host, path, &target) >= 0 &&
			name_starts_with_any(target, devices);
		free(target);
		free(path);
	}
	host_list_free(names, n);
	free(folder);
	return found;
}
