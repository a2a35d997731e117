/* Numbers, switches, durations and sizes as users type them. Failures are mistakes (error.h). */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

#define US_NS INT64_C(1000)
#define MS_NS (1000 * US_NS)
#define SECOND_NS (1000 * MS_NS)
#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define YEAR_NS (365 * DAY_NS)

#define DURATION_MAX_NS (100 * YEAR_NS)

/* Decimal, or hexadecimal after 0x. */
MUST_CHECK int parse_u64(const char *text, uint64_t *out, struct error *err);
MUST_CHECK int parse_bool(const char *text, bool *out, struct error *err);

/* The index of text in names, in any letter case, or an error that lists them. */
MUST_CHECK int parse_choice(const char *text, const char *const *names, size_t n,
			    struct error *err);

/*
 * "500us", "1.5s", "1h30m", "2 days"; a bare number is seconds, and a month 30 days. From 0 to
 * DURATION_MAX_NS. The unit "M" is refused: it could be minutes or months.
 */
MUST_CHECK int parse_duration(const char *text, int64_t *ns, struct error *err);
MUST_CHECK int parse_duration_within(const char *text, int64_t min_ns, int64_t max_ns, int64_t *ns,
				     struct error *err);

/* For where months are likely. It refuses the unit "m" too, unless hours come before it. */
MUST_CHECK int parse_long_duration(const char *text, int64_t *ns, struct error *err);

/* "2GiB", "500 MB", "64M" (binary, as systemd has it); a bare number is bytes. */
MUST_CHECK int parse_size(const char *text, uint64_t *bytes, struct error *err);

/* In the largest unit that spells it exactly, so that parse_duration() gives it back. */
struct duration_text {
	char text[32];
};
struct duration_text duration_format(int64_t ns);
