/*
 * Packs a frame. Each run of 8 words has a byte that flags those that differ from the base's, and
 * then their differences in LEB128. A total that wraps has a small difference too, modulo 2^64.
 */
#include "daemon/sampling/frame_pack.h"

#include <string.h>

#define MAX_WORD_BYTES 11 /* with its flag */

static size_t pack_words(const uint64_t *words, const uint64_t *base, size_t n, uint8_t *out)
{
	uint8_t *at = out, *flags = NULL;

	for (size_t i = 0; i < n; i++) {
		if (i % 8 == 0)
			*(flags = at++) = 0;
		for (uint64_t rest = words[i] - base[i]; rest; rest >>= 7) {
			*flags |= (uint8_t)(1 << i % 8);
			*at++ = (uint8_t)(rest > 0x7f ? rest | 0x80 : rest);
		}
	}
	return (size_t)(at - out);
}

struct frame *frame_pack(const struct frame *frame, const struct frame *base, size_t *size)
{
	struct layout *layout = frame->layout;

	if (layout->id != base->layout->id ||
	    memcmp(frame->reasons, base->reasons, layout->n_rows) != 0)
		return NULL;

	uint8_t *bytes = xreallocarray(NULL, layout->n_words + 1, MAX_WORD_BYTES);
	size_t n = pack_words(frame->words, base->words, layout->n_words, bytes);
	struct frame *packed = xzalloc(*size = sizeof(*packed) + n);

	*packed = (struct frame){ .refs = 1,
				  .layout = layout_ref(layout),
				  .seq = frame->seq,
				  .mono_ns = frame->mono_ns,
				  .wall_ns = frame->wall_ns,
				  .baseline = frame->baseline };
	memcpy(packed->words, bytes, n);
	free(bytes);
	return packed;
}

struct frame *frame_unpack(const struct frame *packed, const struct frame *base)
{
	struct frame *frame = frame_new(packed->layout);
	const uint8_t *at = (const uint8_t *)packed->words;
	unsigned int flags = 0;

	frame->seq = packed->seq;
	frame->mono_ns = packed->mono_ns;
	frame->wall_ns = packed->wall_ns;
	frame->baseline = packed->baseline;
	memcpy(frame->reasons, base->reasons, frame->layout->n_rows);
	for (size_t i = 0; i < frame->layout->n_words; i++) {
		flags = i % 8 ? flags >> 1 : *at++;
		frame->words[i] = base->words[i];
		for (unsigned int more = flags & 1, shift = 0; more; shift += 7) {
			frame->words[i] += (uint64_t)(*at & 0x7f) << shift;
			more = *at++ & 0x80;
		}
	}
	return frame;
}
