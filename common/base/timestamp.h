/* Wall-clock times, as nanoseconds since the Unix epoch, from and to text. */
#pragma once

#include "base/parse.h"

/* What a date and time without a zone means. */
enum timestamp_zone {
	TIMESTAMP_ZONE_REQUIRED, /* a mistake: a server cannot know its caller's zone */
	TIMESTAMP_ZONE_LOCAL,	 /* a mistake only if a clock change skips or repeats it */
};

/* RFC 3339, Unix seconds, "now", "-10m" or "now-10m", or "2026-12-25[ 10:00[:00]]". */
MUST_CHECK int timestamp_parse(const char *text, int64_t now_ns, enum timestamp_zone zone,
			       int64_t *ns, struct error *err);

/* RFC 3339 in UTC, to the microsecond. */
struct timestamp_text {
	char text[40];
};
struct timestamp_text timestamp_format(int64_t ns);
