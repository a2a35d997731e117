/* Parses and checks what a reader asks for. */
#include "model/query.h"

#include <ctype.h>
#include <string.h>

#define MAX_JOBS 256
#define SEPARATORS ", "

/* A bare range goes on at the level before it, as in "cpu0-3,8". */
static int parse_item(struct scope *scope, const char *item, enum level *level, struct error *err)
{
	size_t letters = 0;

	while (isalpha((unsigned char)item[letters]))
		letters++;
	char *name = xstrndup(item, letters);
	bool device = letters && item[letters] == ':' && item[letters + 1];
	bool known = !letters || (level_parse(name, level, err) == 0 && *level != LEVEL_DEVICE);

	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	if (device)
		strset_printf(&scope->devices, "%s%s", name, item + letters);
	free(name);
	if (device) {
		*level = LEVEL_NODE;
		return 0;
	}
	if (known && *level == LEVEL_NODE && letters && !item[letters]) {
		scope->narrow = false;
		return 0;
	}
	if (!known || *level == LEVEL_NODE || !item[letters] ||
	    idset_parse(&scope->ids[*level], item + letters, err) < 0)
		return error_mistake(err, "bad_scope",
				     "'%.80s' is not a scope such as node, socket0, numa1, core2, "
				     "cpu0-15, gpu0, net:eth0 or job:4711",
				     item);
	return 0;
}

bool job_id_is_valid(const char *id)
{
	for (const char *c = id; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.@+-[]", *c))
			return false;
	return *id && strlen(id) < JOB_ID_SIZE && strcmp(id, "self") != 0;
}

static int add_job(struct query *query, const char *id, struct error *err)
{
	if (!job_id_is_valid(id) && strcmp(id, "self") != 0)
		return error_mistake(err, "bad_scope", "'%.80s' is not the id of a job", id);
	for (size_t i = 0; i < query->n_jobs; i++)
		if (strcmp(query->jobs[i], id) == 0)
			return 0;
	if (query->n_jobs == MAX_JOBS)
		return error_mistake(err, "bad_scope", "name at most %d jobs", MAX_JOBS);
	*ARRAY_PUSH(query->jobs, query->n_jobs) = xstrdup(id);
	query->of_jobs = true;
	return 0;
}

void scope_add_device(struct text *out, const char *key)
{
	for (; *key; key++)
		text_printf(out, "%s%c", strchr(SEPARATORS "\\", *key) ? "\\" : "", *key);
}

bool scope_is_of_devices(const char *scope)
{
	return strchr(scope, ':') && !string_after(scope, "job:");
}

/*
 * Moves past the next item of a list, and gives it without its escapes. False if there is none. A
 * space within a device's path, as in "fs:/my data", needs no escape.
 */
static bool next_item(const char **list, struct text *item)
{
	const char *c = *list + strspn(*list, SEPARATORS);
	bool path = string_after(c + strcspn(c, ":" SEPARATORS), ":/");

	text_clear(item);
	for (; *c && (!strchr(SEPARATORS, *c) || (path && !strchr(",", c[strspn(c, " ")]))); c++) {
		c += *c == '\\' && c[1];
		text_add_bytes(item, c, 1);
	}
	*list = c;
	return item->length > 0;
}

static int parse_scope(struct query *query, const char *text, struct error *err)
{
	struct scope *scope = &query->scope;
	bool of_node = false;
	enum level level = LEVEL_NODE;
	struct text item = { 0 };
	int status = 0;

	scope->narrow = true;
	while (status == 0 && next_item(&text, &item)) {
		bool job = strncasecmp(item.data, "job:", 4) == 0;

		status = job ? add_job(query, item.data + 4, err)
			     : parse_item(scope, item.data, &level, err);
		of_node |= !job;
	}
	text_free(&item);
	scope->narrow &= of_node;
	if (status == 0 && query->of_jobs &&
	    (scope->narrow || (of_node && query->n_jobs) || query->by != LEVEL_NODE))
		return error_mistake(err, "bad_scope",
				     "a job's values are of the job as a whole; for parts, ask by "
				     "the CPUs that its report names");
	return status;
}

int query_parse(struct query *query, const char *metrics, const char *by, const char *scope,
		struct error *err)
{
	*query = (struct query){ .metrics = xstrdup(metrics), .by = LEVEL_NODE };
	query->of_jobs = by && strcasecmp(by, "job") == 0;
	if (by && *by && !query->of_jobs && level_parse(by, &query->by, err) < 0) {
		error_prefix(err, "by");
		err->code = "bad_level";
		return -EINVAL;
	}
	return scope ? parse_scope(query, scope, err) : 0;
}

void query_free(struct query *query)
{
	string_replace(&query->metrics, NULL);
	strings_free(query->jobs, query->n_jobs);
	query->jobs = NULL;
	query->n_jobs = 0;
	scope_free(&query->scope);
}

void scope_free(struct scope *scope)
{
	for (size_t i = 0; i < N_LEVELS; i++)
		idset_free(&scope->ids[i]);
	strset_free(&scope->devices);
}

bool scope_has_cpu(const struct scope *scope, const struct topology_cpu *cpu)
{
	for (size_t level = 0; level < N_CPU_LEVELS; level++)
		if (idset_has(&scope->ids[level], cpu->ids[level]))
			return true;
	return !scope->narrow;
}

/* The start of the first run of wanted ids that has none of those present, or -1. */
static int find_empty_run(const struct idset *wanted, const struct idset *present)
{
	for (int first = idset_next(wanted, 0); first >= 0;) {
		int end = first;

		while (idset_has(wanted, end))
			end++;
		int found = idset_next(present, first);

		if (found < 0 || found >= end)
			return first;
		first = idset_next(wanted, end);
	}
	return -1;
}

static int refuse_device(const char *key, const struct strset *present, struct error *err)
{
	struct text list = { 0 };

	for (size_t i = 0; i < present->n; i++) {
		text_add(&list, i ? ", " : "");
		scope_add_device(&list, present->list[i]);
	}
	int status = error_mistake(err, "unknown_scope", "this node has no %.80s; it has %.200s",
				   key, list.data ?: "no named device");

	text_free(&list);
	return status;
}

int scope_check(const struct scope *scope, const struct topology *topology, struct error *err)
{
	int status = 0;

	for (size_t i = 0; scope->narrow && i < scope->devices.n; i++)
		if (!strset_has(&topology->devices, scope->devices.list[i]))
			return refuse_device(scope->devices.list[i], &topology->devices, err);
	for (enum level level = 0; level < LEVEL_NODE && scope->narrow && status == 0; level++) {
		struct idset present = { 0 };
		struct text list = { 0 };

		for (size_t i = 0; level == LEVEL_GPU && i < topology->gpus.n; i++)
			idset_add(&present, (int)i);
		for (size_t i = 0; level < N_CPU_LEVELS && i < topology->n_cpus; i++)
			idset_add(&present, topology->cpus[i].ids[level]);
		int absent = find_empty_run(&scope->ids[level], &present);

		if (absent >= 0) {
			idset_format(&present, level_name(level), &list);
			status = error_mistake(
				err, "unknown_scope", "this node has no %s%d; it has %.200s",
				level_name(level), absent, list.length ? list.data : "none");
		}
		text_free(&list);
		idset_free(&present);
	}
	return status;
}
