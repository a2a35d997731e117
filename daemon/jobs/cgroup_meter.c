/* Follows a job's CPU time and peak memory through its cgroups. */
#include "daemon/jobs/cgroup_meter.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

#define LEVEL_NS (500 * MS_NS) /* a level of memory that lasts this long must be seen */
#define PEAK_TOLERANCE 1.05    /* a gap that can hide no more than this factor is harmless */
#define GROWTH 1.01 /* a smaller change of the charge is not worth reading memory.stat for */
#define STAT_STALE_NS (10 * SECOND_NS)
#define TIMES_TOLERANCE 0.005 /* of the job's time */
#define TIMES_STALE_NS (2 * SECOND_NS)
#define UNBOUNDED DBL_MAX

#define CGROUP_SILENT "the job's cgroup does not say, or was gone too soon"
#define NOT_WATCHED "the job's memory was not watched while it ran; see " ROW_PEAK_WITH_CACHE

#define USAGE_UNKNOWN                                                                              \
	((struct cgroup_usage){                                                                    \
		.user_seconds = NAN, .system_seconds = NAN, .peak_with_cache_bytes = NAN })

static double sum_known(double a, double b)
{
	return isnan(a) || isnan(b) ? fmax(a, b) : a + b;
}

/* A figure is unknown only if it is unknown in all of the job's cgroups. */
static struct cgroup_usage total_usage(const struct cgroup_meter *meter)
{
	const struct cgroup_usage *a = &meter->earlier, *b = &meter->present;

	return (struct cgroup_usage){
		.user_seconds = sum_known(a->user_seconds, b->user_seconds),
		.system_seconds = sum_known(a->system_seconds, b->system_seconds),
		.peak_with_cache_bytes = fmax(a->peak_with_cache_bytes, b->peak_with_cache_bytes)
	};
}

void cgroup_meter_init(struct cgroup_meter *meter)
{
	*meter = (struct cgroup_meter){
		.present = USAGE_UNKNOWN, .earlier = USAGE_UNKNOWN, .peak_bytes = NAN, .bytes = NAN
	};
}

void cgroup_meter_open(struct cgroup_meter *meter, int64_t since_ns)
{
	meter->times_read_ns = meter->memory_read_ns = since_ns;
	meter->empty = false;
	meter->bytes = NAN;
}

static bool has_memory_gap(const struct cgroup_meter *meter, int64_t now_ns)
{
	return now_ns - meter->memory_read_ns > LEVEL_NS;
}

/* The kernel's peak includes the cache, so it bounds whatever the job held. NaN is no bound. */
static void end_memory_gap(struct cgroup_meter *meter, int64_t now_ns, double kernel_peak)
{
	if (has_memory_gap(meter, now_ns)) {
		meter->memory_gap_ns += now_ns - meter->memory_read_ns;
		meter->gap_bytes = fmax(meter->gap_bytes, fmin(kernel_peak, UNBOUNDED));
	}
	meter->memory_read_ns = now_ns;
}

/* The charge includes the cache. While it stays, so does what an idle job holds, or one without
 * cache. */
static bool needs_stat(const struct cgroup_meter *meter, double charge, enum cgroup_read depth,
		       int64_t now_ns)
{
	return isnan(meter->bytes) || charge > GROWTH * meter->peak_bytes ||
	       charge > GROWTH * meter->charge || meter->charge > GROWTH * charge ||
	       (depth != READ_MEMORY && charge > GROWTH * meter->bytes && meter->has_run) ||
	       now_ns - meter->stat_read_ns > STAT_STALE_NS;
}

/* Returns what the cgroup holds, or NaN. */
static double read_memory(struct cgroup_meter *meter, struct host *host,
			  const struct mounts *mounts, const char *path, enum cgroup_read depth)
{
	int64_t now_ns = host_now(host, CLOCK_MONOTONIC);
	double kernel_peak = depth != READ_MEMORY || has_memory_gap(meter, now_ns)
				     ? cgroup_read_peak_with_cache(host, mounts, path)
				     : NAN;
	double charge = cgroup_read_memory_with_cache(host, mounts, path);

	if (isnan(charge)) {
		meter->bytes = NAN;
	} else if (needs_stat(meter, charge, depth, now_ns)) {
		meter->bytes = cgroup_read_memory(host, mounts, path);
		meter->charge = charge;
		meter->stat_read_ns = now_ns;
		meter->has_run = false;
	}
	meter->peak_bytes = fmax(meter->peak_bytes, meter->bytes);
	meter->present.peak_with_cache_bytes =
		fmax(meter->present.peak_with_cache_bytes, kernel_peak);
	/* A cgroup that is gone holds nothing. */
	if (!isnan(meter->bytes) || !host_transient_error(NULL))
		end_memory_gap(meter, now_ns, kernel_peak);
	return meter->bytes;
}

struct usage_reading cgroup_meter_reading(const struct cgroup_meter *meter)
{
	struct cgroup_usage all = total_usage(meter);

	return (struct usage_reading){ .cpu_seconds = all.user_seconds + all.system_seconds,
				       .bytes = meter->bytes };
}

struct usage_reading cgroup_meter_read(struct cgroup_meter *meter, struct host *host,
				       const struct mounts *mounts, const char *path,
				       enum cgroup_read depth)
{
	struct cgroup_usage *usage = &meter->present;
	/* First, so that the totals of an empty cgroup are its last. */
	bool empty = depth == READ_FULL && cgroup_is_empty(host, mounts, path);
	struct usage_reading reading = { .bytes = read_memory(meter, host, mounts, path, depth),
					 .cpu_seconds = NAN };
	double user, system;

	reading.mono_ns = host_now(host, CLOCK_MONOTONIC);
	if (depth == READ_MEMORY || !cgroup_read_times(host, mounts, path, &user, &system))
		return reading;
	meter->has_run |= user + system != usage->user_seconds + usage->system_seconds;
	usage->user_seconds = fmax(usage->user_seconds, user);
	usage->system_seconds = fmax(usage->system_seconds, system);
	meter->times_read_ns = reading.mono_ns;
	if (depth == READ_FULL)
		meter->empty = empty;
	reading.cpu_seconds = cgroup_meter_reading(meter).cpu_seconds;
	return reading;
}

void cgroup_meter_close(struct cgroup_meter *meter, int64_t until_ns)
{
	if (!meter->empty) {
		meter->times_gap_ns += MAX(until_ns - meter->times_read_ns, 0);
		end_memory_gap(meter, until_ns, NAN);
	}
	meter->earlier = total_usage(meter);
	meter->present = USAGE_UNKNOWN;
}

static double share_outside(int64_t gap_ns, double seconds)
{
	return gap_ns ? fmax(0, 1 - (double)gap_ns / 1e9 / seconds) : 1;
}

static void set_row(struct job_record *report, const char *metric, struct result result)
{
	if (isnan(result.value) && !result.reason)
		result = result_missing(REASON_UNSUPPORTED, CGROUP_SILENT, 0);
	job_record_set_figure(report, metric, result);
}

static struct result find_peak(const struct cgroup_meter *meter, int64_t now_ns, double seconds)
{
	struct cgroup_meter so_far = *meter;
	struct result peak = { .value = meter->peak_bytes, .coverage = 1 };

	if (now_ns)
		end_memory_gap(&so_far, now_ns, NAN);
	if (isnan(peak.value) && !isnan(total_usage(meter).peak_with_cache_bytes))
		return result_missing(REASON_LOST, NOT_WATCHED, 0);
	if (so_far.gap_bytes > PEAK_TOLERANCE * peak.value) {
		peak.flags = 1U << FLAG_ESTIMATED;
		peak.coverage = share_outside(so_far.memory_gap_ns, seconds);
	}
	return peak;
}

void cgroup_meter_report(const struct cgroup_meter *meter, int64_t now_ns, double longest_seconds,
			 struct job_record *report)
{
	struct cgroup_usage usage = total_usage(meter);
	int64_t age_ns = now_ns ? now_ns - meter->times_read_ns : 0;
	double coverage = share_outside(
		meter->times_gap_ns + (age_ns > TIMES_STALE_NS ? age_ns : 0), longest_seconds);
	double with_cache = usage.peak_with_cache_bytes;

	if (coverage >= 1 - TIMES_TOLERANCE)
		coverage = 1;
	/* The kernel's peak is read less often than what the job holds. */
	if (with_cache < meter->peak_bytes)
		with_cache = meter->peak_bytes;
	set_row(report, ROW_USER,
		(struct result){ .value = usage.user_seconds, .coverage = coverage });
	set_row(report, ROW_SYSTEM,
		(struct result){ .value = usage.system_seconds, .coverage = coverage });
	set_row(report, ROW_PEAK, find_peak(meter, now_ns, longest_seconds));
	set_row(report, ROW_PEAK_WITH_CACHE,
		(struct result){ .value = with_cache, .coverage = coverage });
}

#define USAGE_FORMAT "[ffffff]"
#define METER_FORMAT "{s:f,s:f,s:I,s:I,s:I,s:I}"

static double to_json(double figure)
{
	return isnan(figure) ? -1 : figure;
}

static double from_json(double figure)
{
	return figure < 0 ? NAN : figure;
}

void cgroup_meter_save(const struct cgroup_meter *meter, json_t *state)
{
	const struct cgroup_usage *now = &meter->present, *earlier = &meter->earlier;

	json_object_set_new(
		state, "usage",
		json_pack(USAGE_FORMAT, to_json(now->user_seconds), to_json(now->system_seconds),
			  to_json(now->peak_with_cache_bytes), to_json(earlier->user_seconds),
			  to_json(earlier->system_seconds),
			  to_json(earlier->peak_with_cache_bytes)));
	json_object_set_new(state, "meter",
			    json_pack(METER_FORMAT, "peak", to_json(meter->peak_bytes), "gap_bytes",
				      meter->gap_bytes, "times_read",
				      (json_int_t)meter->times_read_ns, "memory_read",
				      (json_int_t)meter->memory_read_ns, "times_gap",
				      (json_int_t)meter->times_gap_ns, "memory_gap",
				      (json_int_t)meter->memory_gap_ns));
}

void cgroup_meter_restore(struct cgroup_meter *meter, json_t *state, int64_t start_ns,
			  int64_t seen_ns)
{
	json_int_t times_read = seen_ns, memory_read = seen_ns, times_gap = 0, memory_gap = 0;
	double f[6], peak = -1;

	if (json_unpack(json_object_get(state, "usage"), USAGE_FORMAT, &f[0], &f[1], &f[2], &f[3],
			&f[4], &f[5]) < 0)
		return;
	meter->present = (struct cgroup_usage){ .user_seconds = from_json(f[0]),
						.system_seconds = from_json(f[1]),
						.peak_with_cache_bytes = from_json(f[2]) };
	meter->earlier = (struct cgroup_usage){ .user_seconds = from_json(f[3]),
						.system_seconds = from_json(f[4]),
						.peak_with_cache_bytes = from_json(f[5]) };
	if (json_unpack(json_object_get(state, "meter"), METER_FORMAT, "peak", &peak, "gap_bytes",
			&meter->gap_bytes, "times_read", &times_read, "memory_read", &memory_read,
			"times_gap", &times_gap, "memory_gap", &memory_gap) < 0) {
		/* The first release saved the job, and had only the kernel's peak. */
		meter->gap_bytes = fmin(total_usage(meter).peak_with_cache_bytes, UNBOUNDED);
		memory_gap = seen_ns - start_ns;
	}
	meter->peak_bytes = from_json(peak);
	meter->times_read_ns = times_read;
	meter->memory_read_ns = memory_read;
	meter->times_gap_ns = times_gap;
	meter->memory_gap_ns = memory_gap;
}
