/* Wall-clock times, as nanoseconds since the Unix epoch, from and to text. */
#pragma once

#include "base/parse.h"

/* What a date and time without a zone means. */
enum timestamp_zone {
	TIMESTAMP_ZONE_REQUIRED, /* a mistake: a server cannot know its caller's zone */
	TIMESTAMP_ZONE_LOCAL,	 /* a mistake only if a clock change skips or repeats it */
};

/*
 * RFC 3339, Unix seconds, "now", an offset ("-10m", "now-10m", "2 days ago"), or a day
 * ("2026-12-25", "yesterday"), a time of day ("11:30", "3pm") or both. A day alone means
 * its start, and a time of day alone its latest occurrence up to now.
 */
MUST_CHECK int timestamp_parse(const char *text, int64_t now_ns, enum timestamp_zone zone,
			       int64_t *ns, struct error *err);

/*
 * The same for the end of a range. A time of day alone is the next after the start, if the start
 * has a time of day too or is later than the latest occurrence; but it is never after today. A
 * start_text that is NULL or no time is ignored.
 */
MUST_CHECK int timestamp_parse_end(const char *text, const char *start_text, int64_t now_ns,
				   enum timestamp_zone zone, int64_t *ns, struct error *err);

/* RFC 3339 in UTC, to the microsecond. */
struct timestamp_text {
	char text[40];
};
struct timestamp_text timestamp_format(int64_t ns);
