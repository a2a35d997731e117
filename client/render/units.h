/* Numbers, times and prose as people like to read them. */
#pragma once

#include "job/record.h"

struct quantity {
	char number[32]; /* "2.41"; "-" for NaN */
	char unit[48];	 /* "GHz"; may be empty */
	char text[80];	 /* "2.41 GHz" */
};

/*
 * Three digits, in the unit that suits: percent for "share", GHz, GB/s, GiB, "k/s" for "1/s", and
 * "2h 05m" for "s". The unit "" is a count. An unknown unit stays as it is.
 */
struct quantity human_quantity(double value, const char *unit);

/* The unit of a rate times seconds: "J" for "W", "B" for "B/s", "" for "1/s". For free(). */
char *human_count_unit(const char *rate_unit);

/* Local time, with 0 to 6 decimals. Only human_time() gives the date and the zone. */
struct time_text {
	char text[64];
};
struct time_text human_time(int64_t ns, int decimals);
struct time_text human_clock(int64_t ns, int decimals);

/* How a job ended, such as "timeout (SIGTERM)". */
struct outcome_text {
	char text[48];
};
struct outcome_text human_outcome(const struct job_record *job);

/* The number of characters in UTF-8 text. */
size_t human_width(const char *text);

/*
 * Adds printable prose that starts in the column indent, and breaks its lines between words to fit
 * the width, each at that indent. With a width of 0, or too little room, it stays one line.
 */
void human_add_wrapped(struct text *out, const char *prose, size_t indent, size_t width);
