/* A job's CPU time and memory as running totals. */
#include "job/usage.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define CLOCK_COUNTER "busy_seconds"
#define CLOCK_NOISE 0.005	    /* of one CPU; by so much the two ways of counting differ */
#define READING_NS (900 * MS_NS)    /* the least that lies between two readings of CPU time */
#define SHORT_WAIT_NS (250 * MS_NS) /* for the first reading of memory, which leaves no gap */

/* Where the two rows and their counters lie in words. */
enum {
	CPU_ROW = 0,
	CPU_NS = CPU_ROW + ROW_COUNTERS,
	MEMORY_ROW,
	MEMORY_KIB_MS = MEMORY_ROW + ROW_COUNTERS, /* bytes times nanoseconds would soon wrap */
	MEMORY_ESTIMATED_NS,
};

static void define(struct catalog *catalog, const char *name, const char *formula)
{
	metric_define(
		catalog_find(catalog, name)
			?: catalog_add(catalog, METRIC_BUILTIN, name, builtin_find(name)->unit),
		formula);
}

void job_usage_define(struct layout *layout, bool has_clock)
{
	struct shape *cpu = shape_new(LEVEL_NODE), *memory = shape_new(LEVEL_NODE);

	shape_add_counter(cpu, "usage_seconds", "the job's accounts", 1e-9, false);
	shape_add_row(cpu, 0, "");
	shape_explain(cpu, REASON_UNSUPPORTED, "the job's cgroup does not say");
	layout_add_shape(layout, cpu);
	shape_add_counter(memory, "memory_used", "the job's accounts", 1024 / 1e3, true);
	shape_add_counter(memory, "memory_estimated", "the job's accounts", 1e-9, true);
	shape_add_row(memory, 0, "");
	shape_explain(
		memory, REASON_UNSUPPORTED,
		"the job's cgroup has no memory controller, or the run's client does not tell");
	layout_add_shape(layout, memory);
	define(&layout->catalog, "cpu.used",
	       has_clock ? CLOCK_COUNTER " + usage_seconds" : "usage_seconds");
	define(&layout->catalog, "memory.used", "memory_used");
	catalog_add_check(&layout->catalog, FLAG_ESTIMATED, "memory.used", "memory_estimated");
}

struct layout *job_usage_layout(void)
{
	struct layout *layout = layout_new();
	struct error err;

	job_usage_define(layout, false);
	layout_finish(layout, NULL, &err);
	return layout;
}

double job_usage_clock_seconds(const struct frame *frame)
{
	const struct metric *used = catalog_find_measured(&frame->layout->catalog, "cpu.used");
	const struct shape *software = frame->layout->shapes[0];
	int clock = shape_find_counter(software, CLOCK_COUNTER);

	if (clock < 0 || used->compiled->n_operands == 1)
		return NAN;
	return (double)frame->words[software->first_word + ROW_COUNTERS + (size_t)clock] / 1e9;
}

void job_usage_init(struct job_usage *usage, const struct frame *start, struct usage_reading first)
{
	first.mono_ns = start->mono_ns;
	*usage = (struct job_usage){ .frame_ns = start->mono_ns,
				     .cpu_seconds = first.cpu_seconds,
				     .cpu_ns = start->mono_ns,
				     .has_clock = !isnan(job_usage_clock_seconds(start)),
				     .memory = first,
				     .memory_ns = start->mono_ns };
}

/* The last level holds until the next reading, or until it is too old. */
static void add_memory(struct job_usage *usage, int64_t until_ns)
{
	const struct usage_reading *level = &usage->memory;
	int64_t span_ns = MAX(until_ns - usage->memory_ns, 0);
	int64_t valid_ns = level->mono_ns + USAGE_VALID_NS - usage->memory_ns;
	int64_t held_ns = isnan(level->bytes) ? 0 : MIN(span_ns, MAX(valid_ns, 0));
	uint64_t *words = usage->words;

	if (held_ns) {
		words[MEMORY_KIB_MS] +=
			(uint64_t)(level->bytes / 1024 * (double)held_ns / MS_NS + 0.5);
		words[MEMORY_ESTIMATED_NS] += level->estimated ? (uint64_t)held_ns : 0;
		words[MEMORY_ROW + ROW_MEASURED_NS] += (uint64_t)held_ns;
	}
	if (until_ns - level->mono_ns > SHORT_WAIT_NS)
		words[MEMORY_ROW + ROW_MISSED_NS] += (uint64_t)(span_ns - held_ns);
	usage->memory_ns += span_ns;
}

/* A task clock misses exits, and stops at a program that gains privileges. */
static void take_cpu_time(struct job_usage *usage, struct usage_reading reading)
{
	int64_t span_ns = reading.mono_ns - usage->cpu_ns;
	double growth = fmax(reading.cpu_seconds - usage->cpu_seconds, 0);

	usage->cpu_ns = reading.mono_ns;
	if (isnan(usage->cpu_seconds)) {
		usage->cpu_seconds = reading.cpu_seconds;
		return;
	}
	usage->beyond_clock = !usage->has_clock || growth > CLOCK_NOISE * (double)span_ns / 1e9;
	if (!usage->beyond_clock)
		return;
	usage->cpu_seconds += growth;
	usage->owed_seconds += growth;
	usage->owed_ns += span_ns;
}

void job_usage_take(struct job_usage *usage, struct usage_reading reading)
{
	if (!isnan(reading.bytes)) {
		add_memory(usage, reading.mono_ns);
		usage->memory = reading;
	}
	if (!isnan(reading.cpu_seconds) && reading.mono_ns > usage->cpu_ns)
		take_cpu_time(usage, reading);
}

/* Why a row has nothing new, where the last reading or else the start is that old. */
static enum reason why_unread(bool ever_read, int64_t age_ns, bool last)
{
	if (age_ns > USAGE_VALID_NS)
		return ever_read ? REASON_LOST : REASON_UNSUPPORTED;
	return last && !ever_read ? REASON_WARMING_UP : REASON_WAITING;
}

/* Where frames come faster than readings, each gets its part of the last reading. */
static enum reason add_cpu_time(struct job_usage *usage, const struct frame *frame, bool last)
{
	int64_t span_ns = MAX(frame->mono_ns - usage->frame_ns, 0);
	int64_t age_ns = MAX(frame->mono_ns - usage->cpu_ns, 0);
	uint64_t *words = usage->words;

	if (usage->has_clock && !usage->owed_ns &&
	    (!usage->beyond_clock || age_ns > USAGE_VALID_NS || last))
		usage->owed_ns = span_ns;
	if (last && !usage->has_clock)
		words[CPU_ROW + ROW_MISSED_NS] += (uint64_t)age_ns;
	if (!usage->owed_ns)
		return why_unread(!isnan(usage->cpu_seconds) &&
					  (!last || words[CPU_ROW + ROW_MEASURED_NS]),
				  age_ns, last);
	int64_t paid_ns = last || span_ns >= READING_NS ? usage->owed_ns
							: MAX(MIN(span_ns, usage->owed_ns),
							      usage->owed_ns - 2 * SECOND_NS);
	double paid = usage->owed_seconds * (double)paid_ns / (double)usage->owed_ns;

	words[CPU_NS] += (uint64_t)(paid * 1e9 + 0.5);
	words[CPU_ROW + ROW_MEASURED_NS] += (uint64_t)paid_ns;
	usage->owed_seconds = fmax(usage->owed_seconds - paid, 0);
	usage->owed_ns -= paid_ns;
	return REASON_NONE;
}

void job_usage_fill(struct job_usage *usage, struct frame *frame, bool last)
{
	const struct layout *layout = frame->layout;
	int64_t age_ns = frame->mono_ns - usage->memory.mono_ns;
	bool known = !isnan(usage->memory.bytes);

	frame->reasons[layout->n_rows - 2] = (uint8_t)add_cpu_time(usage, frame, last);
	add_memory(usage, frame->mono_ns);
	frame->reasons[layout->n_rows - 1] =
		(uint8_t)(known && age_ns <= USAGE_VALID_NS ? REASON_NONE
							    : why_unread(known, age_ns, last));
	memcpy(&frame->words[layout->n_words - USAGE_WORDS], usage->words, sizeof(usage->words));
	usage->frame_ns = frame->mono_ns;
}
