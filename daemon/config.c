/* The keys of the configuration. Each is a row in the table and a paragraph in the man page. */
#include "daemon/config.h"

#include "base/log.h"
#include "base/paths.h"
#include "base/suggest.h"
#include "daemon/address.h"
#include "daemon/sampling/recorder.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

#define MAX_DEFINITIONS 256 /* of events, and of metrics */
#define MAX_NAME_LENGTH 64
#define MAX_LISTENERS 16
#define LEAST_BARE_SIZE 1000000000 /* a smaller number may be in KiB, as df and quota print */

struct key;

typedef int setter(struct config *config, const struct key *key, const struct ini_entry *entry,
		   struct error *err);

struct key {
	const char *section, *name; /* a NULL name takes any */
	setter *set;
	size_t offset;
	int64_t min, max;
};

static void *field(struct config *config, const struct key *key)
{
	return (char *)config + key->offset;
}

static int set_duration(struct config *config, const struct key *key, const struct ini_entry *entry,
			struct error *err)
{
	return parse_duration_within(entry->value, key->min, key->max, field(config, key), err);
}

/*
 * A limit of the store that is read as smaller than it was meant has history deleted at the next
 * flush. So this refuses "1.500", which in much of Europe is 1500.
 */
static int refuse_thousands_mark(const char *value, struct error *err)
{
	size_t n_digits = strspn(value, "0123456789");

	if (n_digits >= 1 && n_digits <= 3 && *value != '0' && value[n_digits] == '.' &&
	    strspn(value + n_digits + 1, "0123456789") == 3)
		return error_mistake(
			err, "bad_value",
			"the dot in '%.80s' could mark thousands or a fraction; write a "
			"whole number",
			value);
	return 0;
}

static bool is_bare_number(const char *value)
{
	return *value && !value[strspn(value, "0123456789. \t")];
}

static int set_retention(struct config *config, const struct key *key,
			 const struct ini_entry *entry, struct error *err)
{
	if (is_bare_number(entry->value))
		return error_mistake(err, "bad_duration", "'%.80s' needs a unit, as in 24h or 90d",
				     entry->value);
	if (refuse_thousands_mark(entry->value, err) < 0)
		return -EINVAL;
	return set_duration(config, key, entry, err);
}

/* For history that is commonly kept for months, where "6m" may be meant as six of them. */
static int set_long_retention(struct config *config, const struct key *key,
			      const struct ini_entry *entry, struct error *err)
{
	int64_t ns;

	if (parse_long_duration(entry->value, &ns, err) < 0)
		return -EINVAL;
	return set_retention(config, key, entry, err);
}

static int set_bool(struct config *config, const struct key *key, const struct ini_entry *entry,
		    struct error *err)
{
	return parse_bool(entry->value, field(config, key), err);
}

/* For a key whose member is inverted, so that zero means on. */
static int set_off(struct config *config, const struct key *key, const struct ini_entry *entry,
		   struct error *err)
{
	bool on = true;
	int status = parse_bool(entry->value, &on, err);

	*(bool *)field(config, key) = !on;
	return status;
}

static int set_size(struct config *config, const struct key *key, const struct ini_entry *entry,
		    struct error *err)
{
	uint64_t *size = field(config, key);
	int status = parse_size(entry->value, size, err);

	if (status < 0 || refuse_thousands_mark(entry->value, err) < 0)
		return -EINVAL;
	if (is_bare_number(entry->value) && *size < LEAST_BARE_SIZE)
		return error_mistake(err, "bad_size", "'%.80s' needs a unit, as in 500MB or 2GiB",
				     entry->value);
	if (*size < (uint64_t)key->min)
		return error_mistake(err, "bad_size", "'%s' is less than %dMiB", entry->value,
				     (int)(key->min >> 20));
	return 0;
}

/* Each of these would be a valid path, and the daemon would make a folder of that name. */
static int check_path(const char *path, struct error *err)
{
	const char *dollar = strchr(path, '$');

	if (*path == '~' || (dollar && (isalpha((unsigned char)dollar[1]) || dollar[1] == '{')))
		return error_mistake(err, "bad_value",
				     "~ and $NAME are not expanded; write '%.80s' out in full",
				     path);
	if (*path == '"' || *path == '\'' || string_after(path, "“") || string_after(path, "‘"))
		return error_mistake(
			err, "bad_value",
			"the quotes of %.80s are not a plain pair; # and ; after a space "
			"start a comment even inside them",
			path);
	return 0;
}

static int set_path(struct config *config, const struct key *key, const struct ini_entry *entry,
		    struct error *err)
{
	if (!*entry->value)
		return error_mistake(err, "bad_value", "it is empty; give a path, or none");
	if (check_path(entry->value, err) < 0)
		return -EINVAL;
	string_replace(field(config, key),
		       strcasecmp(entry->value, "none") ? xstrdup(entry->value) : NULL);
	return 0;
}

static int set_cpus(struct config *config, const struct key *key, const struct ini_entry *entry,
		    struct error *err)
{
	idset_free(field(config, key));
	return idset_parse(field(config, key), entry->value, err);
}

static int set_audience(struct config *config, const struct key *key, const struct ini_entry *entry,
			struct error *err)
{
	static const char *const names[] = { "operator", "anyone", "owner" };
	int index = parse_choice(entry->value, names, ARRAY_SIZE(names), err);

	if (index >= 0)
		*(enum audience *)field(config, key) = (enum audience)index;
	return index;
}

static int set_track(struct config *config, const struct key *key, const struct ini_entry *entry,
		     struct error *err)
{
	return track_rules_parse(field(config, key), entry->value, err);
}

static int set_count(struct config *config, const struct key *key, const struct ini_entry *entry,
		     struct error *err)
{
	uint64_t count = 0;
	int status = parse_u64(entry->value, &count, err);

	if (status == 0 && count > (uint64_t)key->max)
		return error_mistake(err, "bad_value", "it is at most %d", (int)key->max);
	*(int64_t *)field(config, key) = (int64_t)count;
	return status;
}

static int set_oa(struct config *config, const struct key *key, const struct ini_entry *entry,
		  struct error *err)
{
	static const char *const names[] = { "auto", "always", "off" };
	int index = parse_choice(entry->value, names, ARRAY_SIZE(names), err);

	if (index >= 0)
		config->sample.oa = (enum oa_mode)index;
	return index;
}

/* Whether two origins are lines of one file, or both flags. */
static bool same_source(const char *a, const char *b)
{
	const char *colon = strrchr(a, ':');

	if (*a == '-' || *b == '-')
		return *a == *b;
	return colon && strncmp(a, b, (size_t)(colon + 1 - a)) == 0;
}

static int add_listener(struct config *config, const char *item, struct error *err)
{
	const char *path = strncasecmp(item, "unix:", 5) == 0 ? item + 5 : NULL;
	const char *blank = strpbrk(item, " \t");
	struct address address;

	if (config->n_listen == MAX_LISTENERS)
		return error_mistake(err, "bad_value", "there are more than %d addresses",
				     MAX_LISTENERS);
	if (blank && strchr(blank, ':'))
		return error_mistake(err, "bad_value",
				     "'%.120s' needs commas between its addresses", item);
	if (path && check_path(path += strspn(path, " \t"), err) < 0)
		return -EINVAL;

	char *text = path ? xasprintf("unix:%s", path) : xstrdup(item);

	*ARRAY_PUSH(config->listen, config->n_listen) = text;
	return address_parse(text, &address, err);
}

/* The lines of one file add up. A later file, or the flags, start again. */
static int set_listen(struct config *config, const struct key *key, const struct ini_entry *entry,
		      struct error *err)
{
	char *list = xstrdup(entry->value);
	char *rest = NULL;
	int status = 0;

	if (config->listen_origin && !same_source(config->listen_origin, entry->origin)) {
		strings_free(config->listen, config->n_listen);
		config->listen = NULL;
		config->n_listen = 0;
	}
	string_replace(&config->listen_origin, xstrdup(entry->origin));
	for (char *item = strtok_r(list, ",", &rest); item && status == 0;
	     item = strtok_r(NULL, ",", &rest))
		status = add_listener(config, string_trim(item), err);
	free(list);
	if (status == 0 && !config->n_listen)
		return error_mistake(err, "bad_value", "it is empty; give HOST:PORT or unix:PATH");
	return status;
}

static bool is_name(const char *name)
{
	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.-", *c))
			return false;
	return (isalpha((unsigned char)*name) || *name == '_') && strlen(name) <= MAX_NAME_LENGTH;
}

static int set_definition(struct config *config, const struct key *key,
			  const struct ini_entry *entry, struct error *err)
{
	struct definitions *list = field(config, key);
	size_t i = 0;

	if (!is_name(entry->key))
		return error_mistake(
			err, "bad_value",
			"a name is a letter and up to %d more letters, digits, '_', '.' "
			"or '-'",
			MAX_NAME_LENGTH - 1);
	while (i < list->n && strcmp(list->items[i].name, entry->key) != 0)
		i++;
	if (i < list->n && same_source(list->items[i].origin, entry->origin))
		return error_mistake(err, "bad_value", "the name is used twice (first at %s)",
				     list->items[i].origin);
	if (i == MAX_DEFINITIONS)
		return error_mistake(err, "bad_value", "there are more than %d %s", MAX_DEFINITIONS,
				     key->section);
	if (i == list->n)
		ARRAY_PUSH(list->items, list->n)->name = xstrdup(entry->key);
	/* In a formula, 'a-b' is a name and a-b a difference. */
	bool requote =
		list == &config->sample.metrics && entry->quote == '\'' && is_name(entry->value);

	string_replace(&list->items[i].text, xasprintf(requote ? "'%s'" : "%s", entry->value));
	string_replace(&list->items[i].origin, xstrdup(entry->origin));
	return 0;
}

#define AT(member) offsetof(struct config, member)

static const struct key keys[] = {
	{ "sample", "interval", set_duration, AT(sample.interval_ns), 10 * MS_NS, MINUTE_NS },
	{ "sample", "defaults", set_bool, AT(sample.defaults) },
	{ "sample", "flops_detail", set_bool, AT(sample.flops_detail) },
	{ "sample", "topdown_detail", set_bool, AT(sample.topdown_detail) },
	{ "sample", "metrics_dir", set_path, AT(sample.metrics_dir) },
	{ "sample", "run_on", set_cpus, AT(run_on) },
	{ "events", NULL, set_definition, AT(sample.events) },
	{ "metrics", NULL, set_definition, AT(sample.metrics) },
	{ "store", "path", set_path, AT(db_path) },
	{ "store", "flush", set_duration, AT(flush_ns), 10 * MS_NS, RECORDER_MAX_FLUSH_NS },
	{ "store", "keep_raw", set_retention, AT(limits.keep_raw_ns), SECOND_NS, DURATION_MAX_NS },
	{ "store", "keep_minutes", set_long_retention, AT(limits.keep_minutes_ns), MINUTE_NS,
	  DURATION_MAX_NS },
	{ "store", "keep_jobs", set_long_retention, AT(limits.keep_jobs_ns), SECOND_NS,
	  DURATION_MAX_NS },
	{ "store", "max_size", set_size, AT(limits.max_size), STORE_MIN_SIZE },
	{ "http", "listen", set_listen },
	{ "http", "token_file", set_path, AT(token_file) },
	{ "http", "read_token_file", set_path, AT(read_token_file) },
	{ "http", "tls_cert", set_path, AT(tls_cert) },
	{ "http", "tls_key", set_path, AT(tls_key) },
	{ "access", "fast", set_audience, AT(fast) },
	{ "access", "pause", set_audience, AT(pause) },
	{ "access", "jobs", set_audience, AT(see_jobs) },
	{ "access", "anonymous", set_bool, AT(anonymous) },
	{ "jobs", "track", set_track, AT(jobs.track) },
	{ "jobs", "max_counted", set_count, AT(jobs.max_counted), 0, 1024 },
	{ "jobs", "cgroup_root", set_path, AT(jobs.cgroup_root) },
	{ "jobs", "report_dir", set_path, AT(jobs.report_dir) },
	{ "processes", "top", set_count, AT(processes.top), 0, WATCHER_MAX_TOP },
	{ "processes", "interval", set_duration, AT(processes.interval_ns), WATCHER_MIN_INTERVAL_NS,
	  PROCESS_MERGE_NS },
	{ "gpu", "oa", set_oa },
	{ "gpu", "oa_gen11", set_bool, AT(sample.oa_gen11) },
	{ "gpu", "nvml", set_off, AT(sample.nvml_off) },
};

static int unknown_key(const struct ini_entry *entry, struct error *err)
{
	struct suggestion section = { .typed = entry->section }, name = { .typed = entry->key };
	bool section_known = false;

	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		bool here = strcasecmp(key->section, entry->section) == 0;

		section_known |= here;
		suggestion_offer(&section, key->section);
		if (here)
			suggestion_offer(&name, key->name);
	}
	if (*entry->section && !section_known)
		return error_mistake(err, "bad_key", "unknown section [%.80s]%s", entry->section,
				     section.text);
	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++)
		if (key->name && strcasecmp(key->name, entry->key) == 0)
			return error_mistake(err, "bad_key", "the key '%s' belongs under [%s]",
					     key->name, key->section);
	if (!section_known)
		return error_mistake(err, "bad_key", "'%.80s' stands before any [section]",
				     entry->key);
	return error_mistake(err, "bad_key", "unknown key '%.80s' in [%s]%s", entry->key,
			     entry->section, name.text);
}

int config_set(void *context, const struct ini_entry *entry, struct error *err)
{
	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		if (strcasecmp(key->section, entry->section) != 0 ||
		    (key->name && strcasecmp(key->name, entry->key) != 0))
			continue;
		int status = key->set(context, key, entry, err);

		if (status >= 0)
			return 0;
		error_prefix(err, "[%s] %.80s", key->section, entry->key);
		return status;
	}
	return unknown_key(entry, err);
}

void config_init(struct config *config)
{
	char *state_dir = paths_state_dir(), *config_dir = paths_config_dir();

	*config = (struct config){
		.sample = { .interval_ns = SECOND_NS,
			    .defaults = true,
			    .metrics_dir = xasprintf("%s/metrics.d", config_dir) },
		.db_path = xasprintf("%s/" PATHS_DATABASE_NAME, state_dir),
		.flush_ns = 5 * SECOND_NS,
		.limits = { .keep_raw_ns = DAY_NS,
			    .keep_minutes_ns = 90 * DAY_NS,
			    .keep_jobs_ns = YEAR_NS,
			    .max_size = UINT64_C(2) << 30 },
		.pause = AUDIENCE_OWNER,
		.see_jobs = AUDIENCE_OWNER,
		.jobs = { .track = { .schedulers = true, .containers = true }, .max_counted = 16 },
		.processes = { .interval_ns = 10 * SECOND_NS, .top = 8 },
	};
	free(state_dir);
	free(config_dir);
}

void config_free(struct config *config)
{
	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		if (key->set == set_path)
			string_replace(field(config, key), NULL);
		else if (key->set == set_definition)
			definitions_free(field(config, key));
	}
	idset_free(&config->run_on);
	track_rules_free(&config->jobs.track);
	strings_free(config->listen, config->n_listen);
	free(config->listen_origin);
	*config = (struct config){ 0 };
}

static void warn_unless(bool same, const char *key)
{
	if (!same)
		log_warning("the change of %s takes effect at the next start", key);
}

void config_warn_of_restart(const struct config *old, const struct config *new)
{
	bool same_listeners = old->n_listen == new->n_listen;

	for (size_t i = 0; same_listeners && i < old->n_listen; i++)
		same_listeners = string_equal(old->listen[i], new->listen[i]);
	warn_unless(same_listeners, "[http] listen");
	warn_unless(string_equal(old->tls_cert, new->tls_cert), "[http] tls_cert");
	warn_unless(string_equal(old->tls_key, new->tls_key), "[http] tls_key");
	warn_unless(string_equal(old->db_path, new->db_path), "[store] path");
	warn_unless(idset_equal(&old->run_on, &new->run_on), "[sample] run_on");
}
