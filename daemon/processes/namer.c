/* Names processes, and reads again only what may have changed. */
#include "daemon/processes/namer.h"

#include "base/command.h"
#include "base/process.h"
#include "daemon/jobs/user_name.h"
#include "daemon/thread.h"

#include <stdio.h>
#include <string.h>

#define MAX_COMMAND 240
#define MAX_ANCESTORS 32
#define MAX_USERS 256
#define USER_WAIT_NS (200 * MS_NS) /* for all lookups of one look together */

struct known_user {
	uint32_t uid;
	char *name;
};

struct namer {
	struct host *host;
	struct guarded_reader *reader;
	struct jobs *jobs;
	struct known_user users[MAX_USERS];
	size_t n_users;
	int64_t users_since_ns;
};

void process_names_free(struct process_names *names)
{
	if (!names)
		return;
	free(names->user);
	free(names->command);
	free(names->job);
	free(names);
}

struct namer *namer_new(struct host *host, struct guarded_reader *reader, struct jobs *jobs)
{
	struct namer *namer = xzalloc(sizeof(*namer));

	namer->host = host;
	namer->reader = reader;
	namer->jobs = jobs;
	return namer;
}

static void forget_users(struct namer *namer)
{
	while (namer->n_users)
		free(namer->users[--namer->n_users].name);
	namer->users_since_ns = thread_now();
}

void namer_free(struct namer *namer)
{
	forget_users(namer);
	free(namer);
}

/* NULL if the user has no name, or the directory service has not told it yet. */
static const char *find_user(struct namer *namer, uint32_t uid, int64_t deadline_ns)
{
	struct known_user user = { .uid = uid };

	for (size_t i = 0; i < namer->n_users; i++)
		if (namer->users[i].uid == uid)
			return namer->users[i].name;
	if (!user_name_find(uid, deadline_ns, &user.name))
		return NULL;
	if (namer->n_users == MAX_USERS)
		forget_users(namer);
	namer->users[namer->n_users++] = user;
	return user.name;
}

/* As ps shows a kernel thread. Unlike cmdline, this file never waits for the process. */
static char *read_short_name(struct host *host, pid_t pid)
{
	char path[32], name[80] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	if (host_read_start(host, path, name, sizeof(name) - 1) <= 0)
		return NULL;

	char *spelled = command_spell((char *[]){ string_trim(name), NULL });
	char *bracketed = xasprintf("[%s]", spelled);

	free(spelled);
	return bracketed;
}

static void take_command(struct namer *namer, struct process_names *names,
			 const struct guarded_read *stat, const struct guarded_read *cmdline)
{
	uint64_t start_ticks = stat->data ? process_start_ticks(stat->data) : names->start_ticks;

	if (start_ticks != names->start_ticks) {
		string_replace(&names->command, NULL);
		string_replace(&names->job, NULL);
		names->job_is_known = false;
		names->start_ticks = start_ticks;
	}
	if (cmdline->length > 0) {
		char *whole = command_from_cmdline(cmdline->data, (size_t)cmdline->length);
		char *command = command_cut(whole, MAX_COMMAND);

		names->job_is_known &= string_equal(command, names->command);
		string_replace(&names->command, command);
		free(whole);
	} else if (!names->command) {
		names->command = read_short_name(namer->host, names->pid);
	}
	names->stale = cmdline->length == -ETIMEDOUT;
}

static void update_commands(struct namer *namer, struct process_names **processes, size_t n)
{
	struct guarded_read *reads = xcalloc(2 * n, sizeof(*reads));
	size_t n_reads = 0;

	for (size_t i = 0; i < n; i++) {
		if (!processes[i]->stale)
			continue;
		reads[n_reads++] = (struct guarded_read){ .pid = processes[i]->pid,
							  .file = "stat",
							  .limit = GUARDED_MAX_BYTES };
		/* More than fits, so that a longer one gets the mark of a cut. */
		reads[n_reads++] = (struct guarded_read){ .pid = processes[i]->pid,
							  .file = "cmdline",
							  .limit = 2 * MAX_COMMAND };
	}
	guarded_reader_read(namer->reader, reads, n_reads);
	for (size_t i = 0, next = 0; i < n; i++) {
		if (processes[i]->stale) {
			take_command(namer, processes[i], &reads[next], &reads[next + 1]);
			next += 2;
		}
	}
	guarded_reads_free(reads, n_reads);
}

/* The parent is read from status, since stat can wait for the process. 0 if there is none. */
static pid_t read_parent(struct host *host, pid_t pid)
{
	char *status = host_read_string(host, "/proc/%d/status", pid);
	const char *line = status ? strstr(status, "\nPPid:") : NULL;
	pid_t parent = line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;

	free(status);
	return parent;
}

static void take_job(struct namer *namer, struct process_names *names, const char *memberships)
{
	pid_t lineage[MAX_ANCESTORS];
	char id[JOB_ID_SIZE];
	size_t n = 0;

	for (pid_t pid = names->pid; pid > 1 && n < MAX_ANCESTORS;
	     pid = read_parent(namer->host, pid))
		lineage[n++] = pid;
	jobs_find_holder(namer->jobs, lineage, n, memberships, id);
	string_replace(&names->job, *id ? xstrdup(id) : NULL);
	names->job_is_known = true;
}

static void update_jobs(struct namer *namer, struct process_names **processes, size_t n)
{
	struct job_stats stats = jobs_stats(namer->jobs);
	struct guarded_read *reads = xcalloc(n, sizeof(*reads));
	size_t n_reads = 0;

	for (size_t i = 0; i < n; i++) {
		struct process_names *names = processes[i];

		names->job_is_known &= names->jobs_generation == stats.generation;
		names->jobs_generation = stats.generation;
		if (!stats.running) {
			string_replace(&names->job, NULL);
			names->job_is_known = true;
		}
		if (!names->job_is_known)
			reads[n_reads++] = (struct guarded_read){ .pid = names->pid,
								  .file = "cgroup",
								  .limit = GUARDED_MAX_BYTES };
	}
	guarded_reader_read(namer->reader, reads, n_reads);
	for (size_t i = 0, next = 0; i < n; i++) {
		const struct guarded_read *read =
			processes[i]->job_is_known ? NULL : &reads[next++];

		if (read && (read->data || !processes[i]->job))
			take_job(namer, processes[i], read->data);
		if (read && read->length == -ETIMEDOUT)
			processes[i]->job_is_known = false;
	}
	guarded_reads_free(reads, n_reads);
}

void namer_update(struct namer *namer, struct process_names **processes, size_t n)
{
	update_commands(namer, processes, n);
	if (namer->jobs)
		update_jobs(namer, processes, n);
	if (thread_now() - namer->users_since_ns > HOUR_NS)
		forget_users(namer);

	int64_t deadline_ns = thread_now() + USER_WAIT_NS;

	for (size_t i = 0; i < n; i++)
		if (!processes[i]->user)
			processes[i]->user =
				xstrdup(find_user(namer, processes[i]->uid, deadline_ns));
}
