/* One GPU's OA stream: whether it can be had, opening it, and why that failed. Any call may block.
 */
#pragma once

#include "model/reason.h"
#include "source/gpu/oa_driver.h"

#define OA_UNIT_OF "the OA unit of the GPU at %s"

struct oa_stream {
	/* The caller sets these, and fd to -1. */
	struct host *host;
	const struct oa_driver *driver;
	char *address;

	int fd;
	uint32_t card, render; /* the numbers of its DRM nodes */
	struct oa_facts facts;
	struct oa_decoder decoder;
};

/* These two return REASON_NONE, or a reason with its sentence in why. */

/* Finds out what the GPU is, and does not disturb it. gen11 allows that generation. */
enum reason oa_stream_probe(struct oa_stream *stream, bool gen11, struct error *why);

/* After a probe. A new report can then be read at least once in each period. */
enum reason oa_stream_open(struct oa_stream *stream, int64_t period_ns, struct error *why);

void oa_stream_close(struct oa_stream *stream); /* it may be closed already */

/* The sentence for the usual cause of REASON_DENIED. */
void oa_stream_explain_denial(const struct oa_driver *driver, const char *address,
			      struct error *why);
