/* The layouts are struct gpu_metrics_v1_N of the kernel's drm/amd/include/kgd_pp_interface.h. */
#include "source/gpu/amd_record.h"

#include "base/alloc.h"

#include <string.h>

#define HEADER_SIZE 4 /* the record's size in two bytes, its format and its revision */
#define FORMAT 1      /* formats 2 and 3 are those of APUs */

/* The bits of indep_throttle_status. Limits on current count as limits on power. */
#define POWER_BITS UINT64_C(0x00000000ffffffff)
#define HEAT_BITS UINT64_C(0x00ffffff00000000)
#define HOT_SPOT_BIT (UINT64_C(1) << 36)

/* Radeons from RDNA 3 on set HOT_SPOT_BIT even when they are cold. */
#define HOT_SPOT_AT 6
#define MIN_HOT_SPOT_CELSIUS 100

/* Byte offsets, or 0 for a field that a revision lacks. */
static const struct amd_revision {
	uint8_t number;
	size_t min_size;
	size_t energy, throttlers, rounds, links;
} revisions[] = {
	/* The unit of this one's energy depends on the chip. */
	{ 3, 120, .throttlers = 112 },
	{ 4, 288, .energy = 24, .links = 104 },
	{ 5, 360, .energy = 88, .links = 176 },
	/* These end with tables of partitions, which have changed in size. */
	{ 6, 256, .energy = 16, .rounds = 32, .links = 128 },
	{ 7, 264, .energy = 24, .rounds = 40, .links = 136 },
	{ 8, 264, .energy = 24, .rounds = 40, .links = 136 },
};

/* The driver leaves all ones in a field that it does not fill. */
static uint64_t field_at(const uint8_t *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)bytes[offset + i] << 8 * i;
	return value == UINT64_MAX >> (64 - 8 * size) ? AMD_ABSENT : value;
}

static void take_throttlers(const uint8_t *bytes, size_t offset, struct amd_record *out)
{
	uint64_t bits = field_at(bytes, offset, 8);

	if (bits == AMD_ABSENT)
		return;
	if (field_at(bytes, HOT_SPOT_AT, 2) < MIN_HOT_SPOT_CELSIUS)
		bits &= ~HOT_SPOT_BIT;
	out->power_limited = (bits & POWER_BITS) != 0;
	out->heat_limited = (bits & HEAT_BITS) != 0;
}

/* After the count come: processor hot, power, and the heat of socket, regulator and memory. */
static void take_rounds(const uint8_t *bytes, size_t offset, struct amd_record *out)
{
	out->rounds = field_at(bytes, offset, 4);
	out->heat_rounds[0] = field_at(bytes, offset + 4, 4);
	out->power_rounds = field_at(bytes, offset + 8, 4);
	for (size_t i = 1; i < AMD_N_HEAT_LIMITS; i++)
		out->heat_rounds[i] = field_at(bytes, offset + 8 + 4 * i, 4);
}

static void take_fields(const uint8_t *bytes, const struct amd_revision *at, struct amd_record *out)
{
	if (at->energy)
		out->energy = field_at(bytes, at->energy, 8) ?: AMD_ABSENT;
	if (at->throttlers)
		take_throttlers(bytes, at->throttlers, out);
	if (at->rounds)
		take_rounds(bytes, at->rounds, out);
	for (size_t i = 0; at->links && i < AMD_N_LINKS; i++) {
		out->received_kib[i] = field_at(bytes, at->links + 8 * i, 8);
		out->sent_kib[i] = field_at(bytes, at->links + 8 * (AMD_N_LINKS + i), 8);
	}
}

int amd_record_parse(const uint8_t *bytes, size_t size, struct amd_record *out, struct error *err)
{
	memset(out, 0xff, sizeof(*out));
	if (size < HEADER_SIZE)
		return error_say(err, -EBADMSG, "gpu_metrics is cut short, at %zu bytes", size);
	size_t stated = bytes[0] | (size_t)bytes[1] << 8;

	ARRAY_FOR_EACH(revision, revisions, ARRAY_SIZE(revisions)) {
		if (bytes[2] != FORMAT || bytes[3] != revision->number)
			continue;
		if (stated < revision->min_size)
			return error_say(err, -EBADMSG,
					 "gpu_metrics of revision %d.%u cannot be %zu bytes long",
					 FORMAT, revision->number, stated);
		/* sysfs cuts off a record that is longer than a page. */
		if (size < stated && size < AMD_RECORD_MAX_SIZE - 1)
			return error_say(err, -EBADMSG,
					 "gpu_metrics is cut short, at %zu of %zu bytes", size,
					 stated);
		take_fields(bytes, revision, out);
		return 0;
	}
	return error_say(err, -ENOTSUP,
			 "gpu_metrics has revision %u.%u, and hwtally reads %d.%u to %d.%u",
			 bytes[2], bytes[3], FORMAT, revisions[0].number, FORMAT,
			 revisions[ARRAY_SIZE(revisions) - 1].number);
}
