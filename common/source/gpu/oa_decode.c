/* Differences between OA reports. */
#include "source/gpu/oa_decode.h"

#include "source/gpu/drm_uapi.h"

#include <endian.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Byte offsets of the fields that we read. Of each of these three, only the low 32 bits are used.
 */
static const struct report_fields {
	size_t timestamp, clock, busy;
} a_fields = { 4, 12, 16 }, pec_fields = { 8, 24, 288 };

enum {
	A_LOW_AT = 16,
	A_HIGH_AT = 160,
	PEC_AT = 32,
};

#define MASK_40 ((UINT64_C(1) << 40) - 1)
#define FROM_TIMER (1 << 19) /* in a report's first word */

/* Beyond any true count, and so small that no sum or product of such counts overflows. */
#define MAX_COUNT (UINT64_C(1) << 52)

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

static uint64_t pec_counter(const uint8_t *report, size_t n)
{
	return (uint64_t)word_at(report, PEC_AT + 8 * n + 4) << 32 |
	       word_at(report, PEC_AT + 8 * n);
}

static uint64_t difference(const struct oa_decoder *decoder, const uint8_t *to, struct oa_sum sum)
{
	const uint8_t *from = decoder->previous;
	uint64_t total = 0;

	for (size_t n = sum.first; n < sum.first + sum.n; n++)
		total += oa_decoder_format(decoder)->pec
				 ? MIN(pec_counter(to, n) - pec_counter(from, n), MAX_COUNT)
				 : (a_counter(to, n) - a_counter(from, n)) & MASK_40;
	return total;
}

static void subtract(const struct oa_decoder *decoder, const uint8_t *to, struct oa_interval *out)
{
	const struct report_fields *at = oa_decoder_format(decoder)->pec ? &pec_fields : &a_fields;
	const struct oa_counters *counters = decoder->counters;
	const uint8_t *from = decoder->previous;
	uint64_t *counts = out->counts;

	*out = (struct oa_interval){ .seconds = difference_32(from, to, at->timestamp) /
						(double)decoder->timestamp_hz };
	counts[OA_CLOCKS] = difference_32(from, to, at->clock);
	/* This counter's width depends on the format, but it never outruns the clock. */
	counts[OA_BUSY] = difference_32(from, to, at->busy);
	counts[OA_EU_CYCLES] = counts[OA_CLOCKS] * decoder->n_eus;
	counts[OA_EU_ACTIVE] = difference(decoder, to, counters->active);
	counts[OA_EU_STALL] = difference(decoder, to, counters->stall);
	counts[OA_EU_OCCUPIED] = difference(decoder, to, counters->occupancy) *
				 decoder->platform->slots_per_count / decoder->platform->threads;
	for (size_t i = 0; counters->stall_reasons && i < N_OA_STALL_REASONS; i++)
		counts[OA_STALL_REASONS + i] =
			difference(decoder, to, (struct oa_sum){ counters->stall_reasons[i], 1 });
}

/* The driver does not mark where it lost reports, so every interval is checked. */
static bool may_have_wrapped(const struct oa_decoder *decoder, double seconds)
{
	double most_clocks = seconds * decoder->platform->max_mhz * 1e6;
	double range = oa_decoder_format(decoder)->pec
			       ? 0x1p64
			       : 0x1p40 * fmax(decoder->counters->active.n, 1);

	return most_clocks >= fmin(0x1p32, range / decoder->n_eus);
}

/* A reset sets counters back, which looks like a wrap with a count far beyond the possible. */
static bool was_reset(const struct oa_decoder *decoder, const struct oa_interval *interval)
{
	const uint64_t *counts = interval->counts;
	double most_clocks = interval->seconds * decoder->platform->max_mhz * 1e6 + SKEW_CLOCKS;
	uint64_t most_cycles = (counts[OA_CLOCKS] + SKEW_CLOCKS) * decoder->n_eus;

	for (size_t i = OA_EU_OCCUPIED; i < N_OA_EU_COUNTS; i++)
		if (counts[i] > 2 * most_cycles)
			return true;
	return (double)counts[OA_CLOCKS] > 2 * most_clocks ||
	       counts[OA_EU_ACTIVE] + counts[OA_EU_STALL] > 2 * most_cycles;
}

bool oa_decode_can_use(uint64_t n_eus, uint64_t timestamp_hz)
{
	return n_eus > 0 && n_eus <= 4096 && timestamp_hz >= 1000000 && timestamp_hz <= 1000000000;
}

bool oa_decode_report(struct oa_decoder *decoder, const uint8_t *report, struct oa_interval *out)
{
	const struct oa_format *format = oa_decoder_format(decoder);
	bool complete = decoder->started;

	/*
	 * From Xe2 on, the reports of context switches do not agree with the timer's (see IGT's
	 * tests/intel/xe_oa.c). The counters run on, so skipping one loses nothing.
	 */
	if (format->pec && !(word_at(report, 0) & FROM_TIMER))
		return false;
	if (complete) {
		subtract(decoder, report, out);
		out->lost = decoder->interrupted || may_have_wrapped(decoder, out->seconds) ||
			    was_reset(decoder, out);
		if (out->lost)
			memset(out->counts, 0, sizeof(out->counts));
	}
	memcpy(decoder->previous, report, format->size);
	decoder->started = true;
	decoder->interrupted = false;
	return complete;
}

int oa_decode_record(struct oa_decoder *decoder, uint32_t type, const uint8_t *payload, size_t size,
		     struct oa_interval *out)
{
	if (type == I915_RECORD_SAMPLE)
		return size == oa_decoder_format(decoder)->size
			       ? oa_decode_report(decoder, payload, out)
			       : -EBADMSG;
	if (type == I915_RECORD_REPORT_LOST || type == I915_RECORD_BUFFER_LOST)
		decoder->interrupted = true;
	return 0;
}
