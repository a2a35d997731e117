/* The text files of amdgpu (amdgpu_pm.c), and the rates between two of its binary records. */
#include "source/gpu/amd_sensors.h"

#include "source/gpu/amd_kfd.h"
#include "source/meter.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define DEVICE_DIR "/sys/bus/pci/devices/%s"

#define MAX_WATTS 1e4
#define MAX_LINK_RATE 1e13

/* See may_rest(). */
#define IDLE_BEFORE_REST_NS (3 * SECOND_NS)
#define MAX_SUSPEND_DELAY_MS 60000
#define FIRST_REST_SPACING_NS MINUTE_NS
#define LAST_REST_SPACING_NS (16 * MINUTE_NS)

static const struct amd_file {
	const char *name, *other; /* a GPU that lacks the first may have the other */
	bool hwmon;
	double scale, max; /* of a value, in base units */
} files[AMD_THROTTLED] = {
	[AMD_BUSY] = { "gpu_busy_percent", .scale = 0.01, .max = 1 },
	[AMD_CLOCK] = { "freq1_input", .hwmon = true, .scale = 1, .max = 1e10 },
	[AMD_MEMORY_BUSY] = { "mem_busy_percent", .scale = 0.01, .max = 1 },
	[AMD_MEMORY_USED] = { "mem_info_vram_used", .scale = 1, .max = 1e13 },
	[AMD_MEMORY_TOTAL] = { "mem_info_vram_total", .scale = 1, .max = 1e13 },
	[AMD_POWER] = { "power1_average", "power1_input", true, 1e-6, .max = MAX_WATTS },
	/* The edge of the chip, and its hot spot. */
	[AMD_TEMPERATURE] = { "temp1_input", "temp2_input", true, 1e-3, .max = 200 },
};

PRINTF_LIKE(4, 5)
static void refuse(struct amd_value *value, enum reason reason, int cause, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *sentence = xvasprintf(format, args);
	va_end(args);
	value->reason = reason;
	error_format(&value->why, NULL, cause, "%s", sentence);
	free(sentence);
}

static bool is_lacking(int status)
{
	return status == -ENOENT || status == -EOPNOTSUPP || status == -EINVAL ||
	       status == -ENODATA;
}

/* During a reset or a suspend, the driver answers EPERM or EBUSY. */
static void refuse_file(struct amd_value *value, const char *name, int status)
{
	if (is_lacking(status))
		refuse(value, REASON_UNSUPPORTED, 0, "the driver gives no %s for it", name);
	else
		refuse(value, status == -EACCES ? REASON_DENIED : REASON_LOST, -status,
		       "cannot read %s", name);
}

static int read_file(const struct amd_sensors *sensors, const char *folder, const char *name,
		     void *buffer, size_t size)
{
	char *path = xasprintf(DEVICE_DIR "/%s%s", sensors->address, folder, name);
	int n = host_read_start(sensors->host, path, buffer, size);

	free(path);
	return n;
}

static void read_number(const struct amd_sensors *sensors, const struct amd_file *file,
			const char *folder, struct amd_value *value)
{
	const char *name = file->name;
	char text[32] = "", *end;
	int status = read_file(sensors, folder, name, text, sizeof(text) - 1);

	if (is_lacking(status) && file->other)
		status = read_file(sensors, folder, name = file->other, text, sizeof(text) - 1);
	if (status < 0) {
		refuse_file(value, is_lacking(status) ? file->name : name, status);
		return;
	}
	value->level = (double)strtoll(text, &end, 10) * file->scale;
	if (end == text || *end != '\n' || value->level < 0 || value->level > file->max)
		refuse(value, REASON_LOST, 0, "%s holds no possible value", name);
}

/* The folder's number changes when the driver binds again. For free(). */
static char *find_hwmon(const struct amd_sensors *sensors)
{
	char *path = xasprintf(DEVICE_DIR "/hwmon", sensors->address);
	char **names = NULL;
	int n = host_list(sensors->host, path, &names);

	string_replace(&path, xasprintf("hwmon/%s/", n > 0 ? names[0] : "none"));
	host_list_free(names, n);
	return path;
}

static void refuse_field(struct amd_value *value)
{
	refuse(value, REASON_UNSUPPORTED, 0, "its gpu_metrics does not have this");
}

static void refuse_change(struct amd_value *value)
{
	refuse(value, REASON_LOST, 0,
	       "a total in gpu_metrics changed impossibly, as after a reset");
}

/* The largest share of the firmware's rounds in which one of n limits held. */
static struct amd_value share_of_rounds(const struct amd_record *from, const struct amd_record *to,
					const uint64_t *before, const uint64_t *now, size_t n)
{
	uint32_t rounds = (uint32_t)(to->rounds - from->rounds);
	struct amd_value value = { .level = NAN };

	for (size_t i = 0; i < n && to->rounds != AMD_ABSENT; i++)
		if (now[i] != AMD_ABSENT)
			value.level = fmax(value.level, (uint32_t)(now[i] - before[i]));
	if (isnan(value.level))
		refuse_field(&value);
	else if (from == to || rounds == 0)
		value.reason = REASON_WARMING_UP;
	else if (rounds > INT32_MAX || value.level > rounds)
		refuse_change(&value);
	else
		value.level /= rounds;
	return value;
}

/* How fast the sum of n totals grew, in base units. */
static struct amd_value rate_of(const uint64_t *before, const uint64_t *now, size_t n, double scale,
				double seconds, double max)
{
	struct amd_value value = { 0 };
	bool any = false;

	for (size_t i = 0; i < n; i++) {
		any |= now[i] != AMD_ABSENT;
		if (now[i] != AMD_ABSENT && before[i] != AMD_ABSENT)
			value.level += (double)(now[i] - before[i]) * scale / seconds;
		else if (now[i] != before[i])
			value.reason = REASON_WARMING_UP;
	}
	if (!any)
		refuse_field(&value);
	else if (before == now)
		value.reason = REASON_WARMING_UP;
	else if (!(value.level <= max))
		refuse_change(&value);
	return value;
}

static void take_throttling(const struct amd_record *from, const struct amd_record *to,
			    struct amd_value *values)
{
	struct amd_value *power = &values[AMD_THROTTLED_POWER], *heat = &values[AMD_THROTTLED_HEAT];

	if (to->power_limited != AMD_ABSENT) {
		power->level = (double)to->power_limited;
		heat->level = (double)to->heat_limited;
	} else {
		*power = share_of_rounds(from, to, &from->power_rounds, &to->power_rounds, 1);
		*heat = share_of_rounds(from, to, from->heat_rounds, to->heat_rounds,
					AMD_N_HEAT_LIMITS);
	}
	/* The firmware does not say how far the limits overlapped, so this is a lower bound. */
	values[AMD_THROTTLED] =
		power->reason || (!heat->reason && power->level > heat->level) ? *power : *heat;
}

/* from is the same as to if there is no earlier record. */
static void compare_records(const struct amd_record *from, const struct amd_record *to,
			    double seconds, struct amd_value *values)
{
	struct amd_value power =
		rate_of(&from->energy, &to->energy, 1, 0x1p-16, seconds, MAX_WATTS);

	/* The counter misses no spike between two readings. */
	if (!power.reason && power.level > 0)
		values[AMD_POWER] = power;
	take_throttling(from, to, values);
	values[AMD_LINK_RECEIVE] = rate_of(from->received_kib, to->received_kib, AMD_N_LINKS, 1024,
					   seconds, MAX_LINK_RATE);
	values[AMD_LINK_TRANSMIT] =
		rate_of(from->sent_kib, to->sent_kib, AMD_N_LINKS, 1024, seconds, MAX_LINK_RATE);
}

static void close_window(struct amd_sensors *sensors, struct amd_reading *out)
{
	out->end_ns = host_now(sensors->host, CLOCK_MONOTONIC);
	out->window_ns = out->end_ns - sensors->read_ns;
	/* One reading says nothing about a long time. */
	if (!sensors->read_ns || out->window_ns > METER_MAX_CARRY_NS)
		out->window_ns = 0;
	sensors->read_ns = out->end_ns;
}

static void read_record(struct amd_sensors *sensors, struct amd_reading *out)
{
	uint8_t bytes[AMD_RECORD_MAX_SIZE];
	int size = read_file(sensors, "", "gpu_metrics", bytes, sizeof(bytes)), status = size;
	struct amd_value fault = { 0 };
	struct amd_record record;

	close_window(sensors, out);
	if (size < 0)
		refuse_file(&fault, "gpu_metrics", size);
	else if ((status = amd_record_parse(bytes, (size_t)size, &record, &fault.why)) < 0)
		fault.reason = status == -ENOTSUP ? REASON_UNSUPPORTED : REASON_LOST;
	if (status < 0) {
		for (size_t i = AMD_THROTTLED; i < N_AMD_QUANTITIES; i++)
			out->values[i] = fault;
	} else {
		compare_records(sensors->has_record && out->window_ns ? &sensors->record : &record,
				&record, (double)out->window_ns / 1e9, out->values);
		/* If a counter that stood still catches up, that energy has been counted from the
		 * text file already. */
		if (record.energy == sensors->record.energy)
			record.energy = AMD_ABSENT;
		sensors->record = record;
	}
	sensors->has_record = status >= 0;
}

static bool power_file_is(const struct amd_sensors *sensors, const char *name, const char *start)
{
	char text[32] = "";

	return read_file(sensors, "power/", name, text, sizeof(text) - 1) > 0 &&
	       string_after(text, start);
}

/*
 * Each read of a sensor restarts the delay after which an idle GPU suspends. So such a GPU gets a
 * rest from reading. One that stays awake, as it does with a display, gets them ever more rarely.
 */
static void may_rest(struct amd_sensors *sensors, const struct amd_value *busy)
{
	int64_t now_ns = sensors->read_ns;

	if (busy->reason || busy->level > 0 || !sensors->idle_since_ns)
		sensors->idle_since_ns = now_ns;
	if (now_ns - sensors->idle_since_ns < IDLE_BEFORE_REST_NS ||
	    now_ns < sensors->next_rest_ns || !power_file_is(sensors, "control", "auto") ||
	    amd_kfd_in_use(sensors->host))
		return;
	int64_t delay_ms = host_read_int(
		sensors->host, -1, DEVICE_DIR "/power/autosuspend_delay_ms", sensors->address);

	if (delay_ms < 0 || delay_ms > MAX_SUSPEND_DELAY_MS)
		return;
	/* The kernel rounds the end of the delay up to a whole second. */
	sensors->rest_until_ns = now_ns + delay_ms * MS_NS + 2 * SECOND_NS;
	sensors->rest_spacing_ns =
		MIN(MAX(2 * sensors->rest_spacing_ns, FIRST_REST_SPACING_NS), LAST_REST_SPACING_NS);
	sensors->next_rest_ns = sensors->rest_until_ns + sensors->rest_spacing_ns;
}

static bool is_resting(struct amd_sensors *sensors)
{
	if (sensors->read_ns < sensors->rest_until_ns && !amd_kfd_in_use(sensors->host))
		return true;
	sensors->rest_until_ns = 0;
	return false;
}

static void leave_alone(struct amd_sensors *sensors, bool asleep, struct amd_reading *out)
{
	close_window(sensors, out);
	sensors->has_record = false;
	sensors->idle_since_ns = 0;
	for (size_t i = 0; i < N_AMD_QUANTITIES; i++)
		out->values[i].reason = REASON_IDLE;
	if (!asleep)
		return;
	/* A suspended GPU has no work and no clock. */
	out->values[AMD_BUSY].reason = out->values[AMD_CLOCK].reason = REASON_NONE;
	sensors->rest_until_ns = sensors->next_rest_ns = sensors->rest_spacing_ns = 0;
}

void amd_sensors_read(struct amd_sensors *sensors, struct amd_reading *out)
{
	/* This also matches "suspending". */
	bool asleep = power_file_is(sensors, "runtime_status", "suspend");

	memset(out, 0, sizeof(*out));
	if (asleep || is_resting(sensors)) {
		leave_alone(sensors, asleep, out);
		return;
	}
	char *hwmon = find_hwmon(sensors);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		read_number(sensors, &files[i], files[i].hwmon ? hwmon : "", &out->values[i]);
	free(hwmon);
	read_record(sensors, out);
	may_rest(sensors, &out->values[AMD_BUSY]);
}
