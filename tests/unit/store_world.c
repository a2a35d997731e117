/* A simulated node that feeds a store. */
#include "tests/unit/store_world.h"

#include "format/formats.h"
#include "format/json.h"

#include "tests/support/scratch.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	SOFTWARE,
	HARDWARE,
	ENERGY,
	MEMORY,
	EXTRA
};

int world_setup(void **state)
{
	struct world *world = xzalloc(sizeof(*world));

	world->folder = scratch_new("hwtally store?#%41");
	world->path = xasprintf("%s/history.db", world->folder);
	world->limits = (struct store_limits){ DAY_NS, 90 * DAY_NS, UINT64_C(2) << 30, YEAR_NS };
	world->seed = 1;
	world->interval_ns = SECOND_NS;
	world->ticks_per_flush = 25;
	*state = world;
	return 0;
}

int world_teardown(void **state)
{
	struct world *world = *state;

	store_close(world->store);
	frame_unref(world->frame);
	chmod(world->folder, 0700);
	scratch_remove(world->folder);
	free(world->folder);
	free(world->path);
	free(world->intervals);
	free(world);
	return 0;
}

void world_forget(struct world *world)
{
	scratch_remove(world->folder);
	assert_int_equal(mkdir(world->folder, 0700), 0);
	world->n_intervals = 0;
}

static void add_shape(struct layout *layout, enum level level, int n_rows, const char *counter,
		      const char *second, double scale)
{
	struct shape *shape = shape_new(level);

	shape_add_counter(shape, counter, "test", scale, level == LEVEL_NODE);
	if (second)
		shape_add_counter(shape, second, "test", scale, false);
	for (int i = 0; i < n_rows; i++)
		shape_add_row(shape, level == LEVEL_CPU ? 3 * i : i, "");
	layout_add_shape(layout, shape);
}

static void add_metric(struct layout *layout, const char *name, const char *unit,
		       const char *formula)
{
	metric_define(catalog_add(&layout->catalog, METRIC_BUILTIN, name, unit), formula);
}

void world_configure(struct world *world, int n_cpus, bool extra)
{
	struct layout *layout = layout_new();
	struct frame *old = world->frame;
	struct error err;

	for (int i = 0; i < n_cpus; i++)
		topology_add_cpu(&layout->topology,
				 (struct topology_cpu){
					 { 3 * i, i / 2 * 6, 2 * i / n_cpus, 2 * i / n_cpus } });
	add_shape(layout, LEVEL_CPU, n_cpus, "faults", NULL, 1);
	add_shape(layout, LEVEL_CPU, n_cpus, "instructions", "cycles", 1);
	add_shape(layout, LEVEL_SOCKET, 2, "energy", NULL, 1e-9);
	add_shape(layout, LEVEL_NODE, 1, "used", NULL, 1e-6);
	add_metric(layout, "cpu.page_faults", "1/s", "faults");
	add_metric(layout, "cpu.ipc", "ratio", "instructions / cycles");
	add_metric(layout, "faults_per_cycle", "ratio", "faults / cycles");
	add_metric(layout, "power.package", "W", "energy");
	add_metric(layout, "milliwatts", "1/s", "1000 * power.package");
	add_metric(layout, "memory.used", "B", "used");
	if (extra) {
		add_shape(layout, LEVEL_CPU, n_cpus, "extra", NULL, 1e-6);
		add_metric(layout, "event.extra", "1/s", "extra");
		add_metric(layout, "gpu.busy", "share", "avg(extra) / 4000");
	} else {
		metric_refuse(catalog_add(&layout->catalog, METRIC_BUILTIN, "gpu.busy", "share"),
			      REASON_UNSUPPORTED, "no \"GPU\" found");
	}
	assert_ok(layout_finish(layout, NULL, &err));
	world->frame = frame_new(layout);
	world->frame->wall_ns = old ? old->wall_ns : WORLD_START_NS;
	for (size_t i = 0; i < layout->n_words; i++)
		world->frame->words[i] = UINT64_MAX - 5000; /* about to wrap */
	frame_unref(old);
	layout_unref(layout);
}

void world_open(struct world *world)
{
	struct error err;

	assert_ok(store_open(world->path, "n\"1,", &world->limits, &world->store, &err));
}

void world_flush(struct world *world)
{
	struct error err;

	assert_ok(store_flush(world->store, &err));
}

void world_close(struct world *world)
{
	world_flush(world);
	store_close(world->store);
	world->store = NULL;
}

/* Advances a row's times. Returns its counters, or NULL if it measured nothing. */
static uint64_t *advance(struct frame *frame, size_t shape_index, size_t row, uint64_t ns,
			 uint8_t reason)
{
	const struct shape *shape = frame->layout->shapes[shape_index];
	uint64_t *words = &frame->words[shape_row_word(shape, row)];

	frame->reasons[shape->first_row + row] = reason;
	if (reason != REASON_OFFLINE)
		words[reason ? ROW_MISSED_NS : ROW_MEASURED_NS] += ns;
	return reason ? NULL : words + ROW_COUNTERS;
}

static double count(struct world *world, uint64_t *total, uint64_t most)
{
	uint64_t amount = 1 + random_next(&world->seed) % most;

	*total += amount;
	return (double)amount;
}

static void tick(struct world *world)
{
	struct frame *frame = frame_copy(world->frame);
	struct world_interval *truth = ARRAY_PUSH(world->intervals, world->n_intervals);
	uint64_t ns = (uint64_t)world->interval_ns +
		      random_next(&world->seed) % (uint64_t)(world->jitter_ns / US_NS + 1) * US_NS;

	frame->mono_ns += (int64_t)ns;
	frame->wall_ns += (int64_t)ns;
	truth->end_ns = frame->wall_ns;
	for (size_t cpu = 0; cpu < frame->layout->topology.n_cpus; cpu++) {
		uint64_t *software = advance(frame, SOFTWARE, cpu, ns, world->no_software[cpu]);
		uint64_t *hardware = advance(frame, HARDWARE, cpu, ns, world->no_hardware[cpu]);

		if (software)
			truth->faults += count(world, &software[0], 1000 * (cpu + 1));
		if (hardware) {
			truth->instructions += count(world, &hardware[0], 2000000000);
			truth->cycles += count(world, &hardware[1], 10000000 * (cpu + 1));
		}
		if (frame->layout->n_shapes > EXTRA)
			*advance(frame, EXTRA, cpu, ns, 0) += ns;
	}
	*advance(frame, ENERGY, 0, ns, 0) += 100 * ns;
	*advance(frame, ENERGY, 1, ns, 0) += 50 * ns;
	*advance(frame, MEMORY, 0, ns, 0) += 4096 * ns / US_NS;
	if (world->store)
		store_add(world->store, world->frame, frame);
	frame_unref(world->frame);
	world->frame = frame;
}

void world_run(struct world *world, int n_intervals)
{
	for (int i = 1; i <= n_intervals; i++) {
		tick(world);
		if (world->store && world->ticks_per_flush &&
		    (i % world->ticks_per_flush == 0 || i == n_intervals))
			world_flush(world);
	}
}

void world_report_job(struct world *world, int64_t key, bool ended)
{
	struct job_entry entry = { job_record_new(), ended ? NULL : xstrdup("{}") };

	snprintf(entry.report->id, sizeof(entry.report->id), "%lld", (long long)key);
	entry.report->key = key;
	entry.report->start_ns = WORLD_START_NS;
	entry.report->stop_ns = ended ? world->frame->wall_ns : 0;
	if (!ended) {
		struct job_segment *place = ARRAY_PUSH(entry.segments, entry.n_segments);

		*place = (struct job_segment){ WORLD_START_NS, .owned = true };
		idset_add(&place->cpus, 0);
		entry.layout = layout_ref(world->frame->layout);
	}
	job_queue_add(store_job_queue(world->store), entry);
}

void world_pass(struct world *world, int64_t ns)
{
	world->frame->wall_ns += ns;
}

struct world_interval world_sum(const struct world *world, int64_t from_ns, int64_t to_ns)
{
	struct world_interval sum = { 0 };

	for (size_t i = 0; i < world->n_intervals; i++) {
		const struct world_interval *interval = &world->intervals[i];

		if (interval->end_ns > from_ns && interval->end_ns <= to_ns) {
			sum.faults += interval->faults;
			sum.instructions += interval->instructions;
			sum.cycles += interval->cycles;
		}
	}
	return sum;
}

static int parse_words(const char *words, struct history_request *request,
		       struct format_choice *choice, struct error *err)
{
	const char *format = NULL, *layout = NULL;
	struct history_words split = { .from = "0", .to = "2100-01-01T00:00:00Z" };
	const struct {
		const char *key, **word;
	} keys[] = { { "metrics=", &split.metrics }, { "by=", &split.by },
		     { "scope=", &split.scope },     { "from=", &split.from },
		     { "to=", &split.to },	     { "step=", &split.step },
		     { "total=", &split.total },     { "format=", &format },
		     { "layout=", &layout },	     { "stat=", &split.stat } };
	char *copy = xstrdup(words), *rest = NULL;

	for (char *item = strtok_r(copy, "&", &rest); item; item = strtok_r(NULL, "&", &rest))
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			if (string_after(item, keys[i].key))
				*keys[i].word = string_after(item, keys[i].key);

	/* "Now" is the start, so that +5m is five minutes into the world. */
	int status = history_request_parse(request, &split, WORLD_START_NS, TIMESTAMP_ZONE_REQUIRED,
					   err);

	if (status == 0)
		status = format_choice_parse(choice, format, layout, err);
	free(copy);
	return status;
}

int world_parse(const char *words, struct history_request *request, struct error *err)
{
	struct format_choice choice;

	return parse_words(words, request, &choice, err);
}

int world_answer(const char *path, const struct history_request *request, struct text *json,
		 struct error *err)
{
	struct series_set history = { 0 };
	int status = history_answer(path, request, &history, err);

	if (status == 0)
		series_set_to_json(&history, json);
	series_set_free(&history);
	return status;
}

int world_try(const struct world *world, const char *words, struct text *out, struct error *err)
{
	struct history_request request;
	struct series_set history = { 0 };
	struct format_choice choice;
	int status = parse_words(words, &request, &choice, err);

	text_clear(out);
	if (status == 0)
		status = history_answer(world->path, &request, &history, err);
	if (status == 0)
		choice.format->encode(&history, choice.long_layout, out);
	series_set_free(&history);
	history_request_free(&request);
	return status;
}

json_t *world_ask(const struct world *world, const char *words, ...)
{
	struct text out = { 0 };
	struct error err;
	va_list args;

	va_start(args, words);
	char *query = xvasprintf(words, args);
	va_end(args);
	assert_ok(world_try(world, query, &out, &err));
	json_t *answer = json_loads(out.data, JSON_REJECT_DUPLICATES, NULL);

	check_that(answer, "not JSON: %s", out.data);
	text_free(&out);
	free(query);
	return answer;
}

double world_stored_faults(const struct world *world, int64_t from_ns, int64_t to_ns)
{
	json_t *answer = world_ask(world, "metrics=cpu.page_faults&total=yes&from=%s&to=%s",
				   timestamp_format(from_ns).text, timestamp_format(to_ns).text);
	double faults = json_number_value(answer_field(answer, 0, "count"));

	json_decref(answer);
	return faults;
}

double world_sql(const char *path, const char *sql, ...)
{
	double value = NAN;
	sqlite3 *db;
	va_list args;

	va_start(args, sql);
	char *script = xvasprintf(sql, args);
	va_end(args);
	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	for (const char *rest = script; *rest;) {
		sqlite3_stmt *statement;

		check_that(sqlite3_prepare_v2(db, rest, -1, &statement, &rest) == SQLITE_OK,
			   "%s: %s", script, sqlite3_errmsg(db));
		while (sqlite3_step(statement) == SQLITE_ROW)
			value = sqlite3_column_type(statement, 0) == SQLITE_NULL
					? NAN
					: sqlite3_column_double(statement, 0);
		check_that(sqlite3_finalize(statement) == SQLITE_OK, "%s: %s", script,
			   sqlite3_errmsg(db));
	}
	sqlite3_close(db);
	free(script);
	return value;
}

off_t world_file_size(const struct world *world, const char *suffix)
{
	char *name = xasprintf("%s%s", world->path, suffix);
	struct stat info;
	off_t size = stat(name, &info) == 0 ? info.st_size : -1;

	free(name);
	return size;
}

void world_start(struct world *world, int n_cpus)
{
	world_configure(world, n_cpus, false);
	world_open(world);
}

void world_assert_stored(const struct world *world, int64_t from_ns, double lost)
{
	assert_near(world_stored_faults(world, from_ns, WORLD_AT(0) + 2 * YEAR_NS),
		    world_sum(world, from_ns, INT64_MAX).faults - lost, 0);
}

void world_assert_within_size(const struct world *world)
{
	off_t size = world_file_size(world, "") + world_file_size(world, "-wal");

	assert_in_range(size, 1, world->limits.max_size);
	assert_int_equal(store_stats(world->store).size, size);
}

size_t answer_points(json_t *answer)
{
	return json_array_size(json_object_get(answer, "times"));
}

size_t answer_n_series(json_t *answer)
{
	return json_array_size(json_object_get(answer, "series"));
}

json_t *answer_field(json_t *answer, size_t series, const char *key)
{
	return json_object_get(json_array_get(json_object_get(answer, "series"), series), key);
}

static json_t *answer_item(json_t *answer, size_t series, const char *key, size_t point)
{
	json_t *list = answer_field(answer, series, key);

	assert_int_equal(json_array_size(list), answer_points(answer));
	assert_true(point < json_array_size(list));
	return json_array_get(list, point);
}

double answer_number(json_t *answer, size_t series, const char *key, size_t point)
{
	json_t *item = answer_item(answer, series, key, point);

	return json_is_null(item) ? NAN : json_number_value(item);
}

const char *answer_reason(json_t *answer, size_t series, size_t point)
{
	json_t *item = answer_item(answer, series, "reasons", point);

	assert_int_equal(json_is_null(item),
			 !isnan(answer_number(answer, series, "values", point)));
	return json_is_null(item) ? "" : json_string_value(item);
}

int64_t answer_time(json_t *answer, size_t point)
{
	const char *text =
		json_string_value(json_array_get(json_object_get(answer, "times"), point));
	struct error err;
	int64_t ns;

	check_that(text, "there is no point %zu", point);
	assert_ok(timestamp_parse(text, 0, TIMESTAMP_ZONE_REQUIRED, &ns, &err));
	return ns;
}

double answer_count(json_t *answer, size_t series)
{
	double sum = 0;

	for (size_t i = 0; i < answer_points(answer); i++)
		if (!*answer_reason(answer, series, i))
			sum += answer_number(answer, series, "values", i) *
			       answer_number(answer, series, "seconds", i);
	return sum;
}
