/* hwtally status: the daemon's health and its own cost. */
#include "client/fetch/api.h"
#include "client/render/table.h"
#include "client/render/units.h"
#include "client/verb.h"

#include <math.h>

/* For CSV: these as they are, the store's with a prefix, and arrays as their lengths. */
static const char *const daemon_keys[] = {
	"host",	    "instance", "version",	 "pid",		"started",	  "uptime",
	"interval", "seq",	"late_ticks",	 "cpu_seconds", "resident_bytes", "cpus",
	"gpus",	    "streams",	"fast_samplers", "jobs",	"untracked_jobs", "pauses"
};
static const char *const store_keys[] = { "path",	  "size",     "max_size",     "stored",
					  "dropped",	  "raw_from", "minutes_from", "error",
					  "dropped_jobs", "damage" };

static void add_csv_field(struct table *table, const json_t *value)
{
	if (json_is_array(value))
		table_add_integer(table, (int64_t)json_array_size(value));
	else if (json_is_number(value))
		table_add_quantity(table, reply_number(value), "");
	else
		table_add_text(table, json_string_value(value));
}

static void fill_csv(struct table *table, const json_t *status)
{
	const json_t *store = json_object_get(status, "store");
	char *notes = reply_join(json_object_get(status, "notes"), "; ");

	for (size_t i = 0; i < ARRAY_SIZE(daemon_keys); i++)
		table_add_column(table, daemon_keys[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(store_keys); i++) {
		char *key = xasprintf("store_%s", store_keys[i]);

		table_add_column(table, key, NULL);
		free(key);
	}
	table_add_column(table, "notes", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(daemon_keys); i++)
		add_csv_field(table, json_object_get(status, daemon_keys[i]));
	for (size_t i = 0; i < ARRAY_SIZE(store_keys); i++)
		add_csv_field(table, json_object_get(store, store_keys[i]));
	table_add_text(table, notes);
	free(notes);
}

static const char *word(const json_t *value)
{
	return json_is_string(value) ? json_string_value(value) : "-";
}

#define WORD(object, key) word(json_object_get(object, key))
#define NUMBER(object, key) reply_number_at(object, key)
#define AMOUNT(object, key, unit) human_quantity(NUMBER(object, key), unit).text
#define TIME(object, key) human_time(reply_time_at(object, key), 0).text

static void add_store(struct table *table, const json_t *store)
{
	if (!json_is_object(store)) {
		table_add_topic(table, "Database", "none");
		return;
	}
	table_add_topic(table, "Database", "%s, %s of at most %s", WORD(store, "path"),
			AMOUNT(store, "size", "B"), AMOUNT(store, "max_size", "B"));
	table_add_topic(table, "Stored", "%.0f intervals in this run, %.0f dropped",
			NUMBER(store, "stored"), NUMBER(store, "dropped"));
	if (reply_string(store, "raw_from"))
		table_add_topic(table, "History", "every interval since %s",
				TIME(store, "raw_from"));
	if (reply_string(store, "minutes_from"))
		table_add_topic(table, "History", "every minute since %s",
				TIME(store, "minutes_from"));
	if (reply_string(store, "error"))
		table_add_topic(table, "Error", "%s", WORD(store, "error"));
	if (NUMBER(store, "dropped_jobs") > 0)
		table_add_topic(table, "Error", "the reports of %.0f jobs were dropped",
				NUMBER(store, "dropped_jobs"));
	if (reply_string(store, "damage"))
		table_add_topic(table, "Error", "%s", WORD(store, "damage"));
}

static void add_lists(struct table *table, const json_t *status)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(status, "pauses"), i, entry) {
		if (isnan(NUMBER(entry, "uid")))
			table_add_topic(table, "Pause", "%s, until %s", WORD(entry, "id"),
					TIME(entry, "until"));
		else
			table_add_topic(table, "Pause", "%s of uid %.0f, until %s",
					WORD(entry, "id"), NUMBER(entry, "uid"),
					TIME(entry, "until"));
	}
	json_array_foreach(json_object_get(status, "notes"), i, entry)
		table_add_topic(table, "Note", "%s", word(entry));
}

static void fill_text(struct table *table, const json_t *status)
{
	const json_t *gpu;
	size_t i;

	table_add_topic(table, "Host", "%s, %.0f CPUs", WORD(status, "host"),
			NUMBER(status, "cpus"));
	json_array_foreach(json_object_get(status, "gpus"), i, gpu)
		table_add_topic(table, "GPU", "%s at %s", WORD(gpu, "scope"), WORD(gpu, "address"));
	table_add_topic(table, "Daemon", "hwtallyd %s, pid %.0f, instance %s",
			WORD(status, "version"), NUMBER(status, "pid"), WORD(status, "instance"));
	table_add_topic(table, "Up", "%s, since %s", AMOUNT(status, "uptime", "s"),
			TIME(status, "started"));
	table_add_topic(table, "Sampling", "every %s; %.0f intervals, %.0f late",
			AMOUNT(status, "interval", "s"), NUMBER(status, "seq"),
			NUMBER(status, "late_ticks"));
	table_add_topic(
		table, "Cost", "%s of one CPU, %s of memory",
		human_quantity(NUMBER(status, "cpu_seconds") / NUMBER(status, "uptime"), "share")
			.text,
		AMOUNT(status, "resident_bytes", "B"));
	table_add_topic(table, "Readers", "streams: %.0f, fast samplers: %.0f",
			NUMBER(status, "streams"), NUMBER(status, "fast_samplers"));
	if (NUMBER(status, "jobs") > 0)
		table_add_topic(table, "Jobs", "%.0f running, %.0f without counters",
				NUMBER(status, "jobs"), NUMBER(status, "untracked_jobs"));
	add_store(table, json_object_get(status, "store"));
	add_lists(table, status);
}

static int add_status(struct text *out, const struct args *args, json_t *json, struct error *err)
{
	const char *instance;
	int status = reply_unpack(json, err, "{s:s}", "instance", &instance);

	if (status < 0 || args->format == FORMAT_JSON)
		return status;

	struct table table = args->format == FORMAT_CSV ? (struct table){ 0 } : table_of_topics();

	if (args->format == FORMAT_CSV)
		fill_csv(&table, json);
	else
		fill_text(&table, json);
	table_render(&table, args->format, out);
	table_free(&table);
	return 0;
}

static int run(const struct args *args, struct error *err)
{
	return api_show(args, &(struct api_request){ "/v1/status" }, add_status, err);
}

const struct verb verb_status = {
	.name = "status",
	.summary = "show the daemon's health, cost and retention",
	.description =
		"Shows how the daemon is doing, what it costs and how far back it remembers.\n",
	.options = OPTIONS(&option_format),
	.run = run,
};
