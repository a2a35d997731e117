/* Differences between OA reports. */
#include "source/gpu/oa_decode.h"

#include "source/gpu/drm_uapi.h"

#include <endian.h>
#include <math.h>
#include <string.h>

/* Byte offsets that both report formats share, for the counters that we read. */
enum {
	TIMESTAMP_AT = 4,
	CLOCK_AT = 12,
	A_LOW_AT = 16,
	A_HIGH_AT = 160,
};

#define MASK_40 ((UINT64_C(1) << 40) - 1)
#define THREADS_PER_OCCUPANCY_COUNT 8

/* Counters are not latched at quite the same moment, which shows when reports are close. */
#define SKEW_CLOCKS 10000

static uint32_t word_at(const uint8_t *report, size_t offset)
{
	uint32_t word;

	memcpy(&word, report + offset, sizeof(word));
	return le32toh(word);
}

static uint32_t difference_32(const uint8_t *from, const uint8_t *to, size_t offset)
{
	return word_at(to, offset) - word_at(from, offset);
}

static uint64_t a_counter(const uint8_t *report, size_t n)
{
	return (uint64_t)report[A_HIGH_AT + n] << 32 | word_at(report, A_LOW_AT + 4 * n);
}

static uint64_t difference_40(const uint8_t *from, const uint8_t *to, struct oa_sum sum)
{
	uint64_t total = 0;

	for (size_t n = sum.first; n < sum.first + sum.n; n++)
		total += (a_counter(to, n) - a_counter(from, n)) & MASK_40;
	return total;
}

static void subtract(const struct oa_decoder *decoder, const uint8_t *to, uint64_t *counts)
{
	const struct oa_config *config = decoder->config;
	const uint8_t *from = decoder->previous;

	counts[OA_CLOCKS] = difference_32(from, to, CLOCK_AT);
	/* A0 has a top byte in only one format, and never outruns the 32-bit clock. */
	counts[OA_BUSY] = difference_32(from, to, A_LOW_AT);
	counts[OA_EU_CYCLES] = counts[OA_CLOCKS] * decoder->n_eus;
	counts[OA_EU_ACTIVE] = difference_40(from, to, config->active);
	counts[OA_EU_STALL] = difference_40(from, to, config->stall);
	counts[OA_EU_OCCUPIED] = difference_40(from, to, config->occupancy) *
				 THREADS_PER_OCCUPANCY_COUNT / decoder->platform->threads;
}

/* The driver does not mark where it lost reports, so every interval is checked. */
static bool may_have_wrapped(const struct oa_decoder *decoder, double seconds)
{
	double most_clocks = seconds * decoder->platform->max_mhz * 1e6;

	return most_clocks >=
	       fmin(0x1p32, 0x1p40 * fmax(decoder->config->active.n, 1) / decoder->n_eus);
}

/* A reset sets counters back, which looks like a wrap with a count far beyond the possible. */
static bool was_reset(const struct oa_decoder *decoder, const struct oa_interval *interval)
{
	const uint64_t *counts = interval->counts;
	double most_clocks = interval->seconds * decoder->platform->max_mhz * 1e6 + SKEW_CLOCKS;
	uint64_t most_cycles = (counts[OA_CLOCKS] + SKEW_CLOCKS) * decoder->n_eus;

	return (double)counts[OA_CLOCKS] > 2 * most_clocks ||
	       counts[OA_EU_ACTIVE] + counts[OA_EU_STALL] > 2 * most_cycles ||
	       counts[OA_EU_OCCUPIED] > 2 * most_cycles;
}

bool oa_decode_can_use(uint64_t n_eus, uint64_t timestamp_hz)
{
	return n_eus > 0 && n_eus <= 4096 && timestamp_hz >= 1000000 && timestamp_hz <= 1000000000;
}

bool oa_decode_report(struct oa_decoder *decoder, const uint8_t *report, struct oa_interval *out)
{
	bool complete = decoder->started;

	if (complete) {
		out->seconds = difference_32(decoder->previous, report, TIMESTAMP_AT) /
			       (double)decoder->timestamp_hz;
		subtract(decoder, report, out->counts);
		out->lost = decoder->interrupted || may_have_wrapped(decoder, out->seconds) ||
			    was_reset(decoder, out);
		if (out->lost)
			memset(out->counts, 0, sizeof(out->counts));
	}
	memcpy(decoder->previous, report, OA_REPORT_SIZE);
	decoder->started = true;
	decoder->interrupted = false;
	return complete;
}

int oa_decode_record(struct oa_decoder *decoder, uint32_t type, const uint8_t *payload, size_t size,
		     struct oa_interval *out)
{
	if (type == I915_RECORD_SAMPLE)
		return size == OA_REPORT_SIZE ? oa_decode_report(decoder, payload, out) : -EBADMSG;
	if (type == I915_RECORD_REPORT_LOST || type == I915_RECORD_BUFFER_LOST)
		decoder->interrupted = true;
	return 0;
}
