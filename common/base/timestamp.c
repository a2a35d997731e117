/* Wall-clock times from and to text. */
#include "base/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LAST_SECOND INT64_C(7258118400) /* the year 2200, well inside 64-bit nanoseconds */

static int not_a_time(const char *text, enum timestamp_zone zone, struct error *err)
{
	return error_mistake(
		err, "bad_time",
		"'%.80s' is not a time such as %s2026-12-25T10:00:00Z, 1798192800 (Unix "
		"seconds), now or -10m",
		text, zone == TIMESTAMP_ZONE_LOCAL ? "'2026-12-25 10:00', " : "");
}

/* Moves past a decimal fraction, if there is one, and returns it in nanoseconds. */
static int64_t take_fraction(const char **cursor)
{
	int64_t ns = 0;

	if (**cursor != '.' || !isdigit((unsigned char)(*cursor)[1]))
		return 0;
	(*cursor)++;
	for (int64_t place = SECOND_NS / 10; isdigit((unsigned char)**cursor); place /= 10)
		ns += (*(*cursor)++ - '0') * place;
	return ns;
}

static bool same_fields(const struct tm *a, const struct tm *b)
{
	return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday &&
	       a->tm_hour == b->tm_hour && a->tm_min == b->tm_min;
}

static int resolve_local(const char *text, const struct tm *fields, time_t *seconds,
			 struct error *err)
{
	int matches = 0;

	for (int summer = 0; summer <= 1; summer++) {
		struct tm guess = *fields;

		guess.tm_isdst = summer;
		time_t candidate = mktime(&guess);

		if (same_fields(&guess, fields) && (matches == 0 || candidate != *seconds)) {
			*seconds = candidate;
			matches++;
		}
	}
	if (matches != 1)
		return error_mistake(err, "bad_time",
				     "a clock change %s the local time '%.80s'; add an offset such "
				     "as +01:00",
				     matches ? "repeats" : "skips", text);
	return 0;
}

/* Reads "Z", "UTC" or "+01:00". In a URL the plus sign arrives as a space. */
static bool read_zone(const char *zone, long *east_seconds)
{
	struct tm fields = { 0 };
	char spelled[16];
	size_t spaces = strspn(zone, " ");

	zone += spaces;
	*east_seconds = 0;
	if (strcasecmp(zone, "Z") == 0 || strcasecmp(zone, "UTC") == 0)
		return true;
	if (strlen(zone) > 6)
		return false;
	snprintf(spelled, sizeof(spelled), "%s%.6s",
		 spaces && isdigit((unsigned char)*zone) ? "+" : "", zone);
	const char *end = strptime(spelled, "%z", &fields);

	*east_seconds = fields.tm_gmtoff;
	return end && !*end;
}

static int parse_calendar(const char *text, enum timestamp_zone zone, time_t *seconds,
			  int64_t *fraction_ns, struct error *err)
{
	struct tm fields = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	long east_seconds = 0;

	if (rest && *rest && strchr("Tt ", *rest))
		rest = strptime(rest + 1, "%H:%M", &fields);
	if (rest && *rest == ':' && (rest = strptime(rest + 1, "%S", &fields)))
		*fraction_ns = take_fraction(&rest);
	if (!rest || (*rest && !read_zone(rest, &east_seconds)))
		return not_a_time(text, zone, err);

	struct tm normal = fields;

	*seconds = timegm(&normal);
	if (normal.tm_mon != fields.tm_mon && fields.tm_sec < 60)
		return error_mistake(err, "bad_time", "the calendar has no day '%.80s'", text);
	if (*rest)
		*seconds -= east_seconds;
	else if (zone == TIMESTAMP_ZONE_LOCAL)
		return resolve_local(text, &fields, seconds, err);
	else
		return error_mistake(err, "bad_time", "'%.80s' needs a zone, such as Z or +01:00",
				     text);
	return 0;
}

static int parse_offset(const char *text, const char *offset, int64_t now_ns,
			enum timestamp_zone zone, int64_t *ns, struct error *err)
{
	int64_t length_ns = 0;

	if (*offset && (!strchr("-+ ", *offset) || parse_duration(offset + 1, &length_ns, err) < 0))
		return not_a_time(text, zone, err);
	*ns = *offset == '-' ? now_ns - length_ns : now_ns + length_ns;
	if (*ns < 0)
		*ns = 0;
	return 0;
}

int timestamp_parse(const char *text, int64_t now_ns, enum timestamp_zone zone, int64_t *ns,
		    struct error *err)
{
	const char *rest = text + strspn(text, "0123456789");
	int64_t fraction_ns = 0;
	time_t seconds = 0;

	if (strncasecmp(text, "now", 3) == 0)
		return parse_offset(text, text + 3, now_ns, zone, ns, err);
	if (*text == '-' || *text == '+')
		return parse_offset(text, text, now_ns, zone, ns, err);
	if (rest == text)
		return not_a_time(text, zone, err);
	if (*rest == '-' && rest == text + 4) {
		int status = parse_calendar(text, zone, &seconds, &fraction_ns, err);

		if (status < 0)
			return status;
	} else {
		seconds = strtoll(text, NULL, 10);
		fraction_ns = take_fraction(&rest);
		if (*rest)
			return not_a_time(text, zone, err);
	}
	if (seconds < 0 || seconds > LAST_SECOND)
		return error_mistake(err, "bad_time",
				     "'%.80s' is not between the years 1970 and 2200%s", text,
				     strchr(text, '-') ? "" : "; Unix times are in seconds");
	*ns = seconds * SECOND_NS + fraction_ns;
	return 0;
}

struct timestamp_text timestamp_format(int64_t ns)
{
	struct timestamp_text out;
	time_t seconds = ns / SECOND_NS;
	struct tm fields;
	size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S",
				 gmtime_r(&seconds, &fields));

	snprintf(out.text + length, sizeof(out.text) - length, ".%06dZ",
		 (int)(ns % SECOND_NS / US_NS));
	return out;
}
