/* Wall-clock times from and to text. */
#include "base/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define LAST_SECOND INT64_C(7258118400) /* the year 2200, well inside 64-bit nanoseconds */
#define DAY_S (DAY_NS / SECOND_NS)

/* A day, a time of day or both, as the user wrote them. */
struct calendar_time {
	struct tm fields;
	int64_t fraction_ns;
	bool has_day, has_date, has_clock, has_zone;
	int days_from_today; /* for a day that is named, such as "yesterday" */
	long east_seconds;
};

/* The moments at which a clock shows a time: none or two if the clock changes then. */
struct moments {
	int n;
	time_t first; /* if there is none, a moment just after the change */
};

static int not_a_time(const char *text, enum timestamp_zone zone, struct error *err)
{
	return error_mistake(
		err, "bad_time",
		"'%.80s' is not a time such as %s2026-12-25T10:00:00Z, 1798192800 "
		"(Unix seconds), now, -10m or '2h ago'",
		text, zone == TIMESTAMP_ZONE_LOCAL ? "'2026-12-25 10:00', 11:30, yesterday, " : "");
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* Moves past a whole word in any letter case, and the spaces before it, if it comes next. */
static bool take_word(const char **cursor, const char *word)
{
	const char *text = skip_spaces(*cursor);
	size_t length = strlen(word);

	if (strncasecmp(text, word, length) != 0 || isalpha((unsigned char)text[length]))
		return false;
	*cursor = text + length;
	return true;
}

/* Moves past a decimal fraction, if there is one, and returns it in nanoseconds. */
static int64_t take_fraction(const char **cursor)
{
	int64_t ns = 0;

	if (**cursor != '.' || !isdigit((unsigned char)(*cursor)[1]))
		return 0;
	(*cursor)++;
	for (int64_t digit_ns = SECOND_NS / 10; isdigit((unsigned char)**cursor); digit_ns /= 10)
		ns += (*(*cursor)++ - '0') * digit_ns;
	return ns;
}

static bool same_fields(const struct tm *a, const struct tm *b)
{
	return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday &&
	       a->tm_hour == b->tm_hour && a->tm_min == b->tm_min;
}

static bool take_day(const char **cursor, struct calendar_time *time)
{
	static const char *const names[] = { "yesterday", "today", "tomorrow" };

	for (int i = 0; i < (int)ARRAY_SIZE(names); i++) {
		if (take_word(cursor, names[i])) {
			time->days_from_today = i - 1;
			return true;
		}
	}
	if (strspn(*cursor, "0123456789") != 4)
		return false;
	const char *rest = strptime(*cursor, "%Y-%m-%d", &time->fields);

	time->has_date = rest;
	*cursor = rest ?: *cursor;
	return rest;
}

static bool take_clock(const char **cursor, struct calendar_time *time)
{
	static const char *const formats[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S",
					       "%H:%M" };

	if (take_word(cursor, "noon")) {
		time->fields.tm_hour = 12;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm fields = time->fields;
		const char *rest = strptime(*cursor, formats[i], &fields);

		if (!rest)
			continue;
		if (strcmp(formats[i], "%H:%M:%S") == 0)
			time->fraction_ns = take_fraction(&rest);
		time->fields = fields;
		*cursor = rest;
		return true;
	}
	return take_word(cursor, "midnight");
}

/* Reads "Z", "UTC" or "+01:00". From a URL, the plus sign arrives as a space. */
static bool read_zone(const char *zone, bool from_url, long *east_seconds)
{
	struct tm fields = { 0 };
	char spelled[16];
	bool lost_plus = from_url && *zone == ' ' && isdigit((unsigned char)*skip_spaces(zone));

	zone = skip_spaces(zone);
	if (strcasecmp(zone, "Z") == 0 || strcasecmp(zone, "UTC") == 0)
		return true;
	if (strlen(zone) > 6)
		return false;
	snprintf(spelled, sizeof(spelled), "%s%.6s", lost_plus ? "+" : "", zone);
	const char *end = strptime(spelled, "%z", &fields);

	*east_seconds = fields.tm_gmtoff;
	return end && !*end;
}

static bool read_calendar(const char *text, enum timestamp_zone zone, struct calendar_time *time)
{
	*time = (struct calendar_time){ 0 };
	time->has_day = take_day(&text, time);
	const char *clock = text;

	if (time->has_day && !take_word(&clock, "at") && *clock && strchr("Tt", *clock))
		clock++;
	time->has_clock =
		(!time->has_day || !isdigit((unsigned char)*text)) && take_clock(&clock, time);
	if (time->has_clock)
		text = clock;
	time->has_zone = *skip_spaces(text);
	/* 11:30-12:30 is a range, not a time and a zone. */
	if (zone == TIMESTAMP_ZONE_LOCAL && !time->has_day && *skip_spaces(text) == '-')
		return false;
	return (time->has_day || time->has_clock) &&
	       (!time->has_zone ||
		read_zone(text, zone == TIMESTAMP_ZONE_REQUIRED, &time->east_seconds));
}

/* Days are counted from 1970-01-01, by the calendar of the time's zone. */
static int64_t day_of(const struct calendar_time *time, int64_t ns)
{
	time_t seconds = ns / SECOND_NS;
	struct tm local;
	long east_seconds =
		time->has_zone ? time->east_seconds : localtime_r(&seconds, &local)->tm_gmtoff;

	return (seconds + east_seconds) / DAY_S;
}

static struct moments moments_on(const struct calendar_time *time, int64_t day)
{
	struct tm fields = time->fields;
	struct moments moments = { 0 };

	fields.tm_year = 70;
	fields.tm_mon = 0;
	fields.tm_mday = 1 + (int)day;
	time_t as_utc = timegm(&fields);

	if (time->has_zone)
		return (struct moments){ .n = 1, .first = as_utc - time->east_seconds };
	for (int summer = 0; summer <= 1; summer++) {
		struct tm guess = fields;

		guess.tm_isdst = summer;
		time_t candidate = mktime(&guess);

		if (!same_fields(&guess, &fields)) {
			if (moments.n == 0)
				moments.first = summer ? MAX(moments.first, candidate) : candidate;
		} else if (moments.n == 0) {
			moments = (struct moments){ .n = 1, .first = candidate };
		} else if (candidate != moments.first) {
			moments =
				(struct moments){ .n = 2, .first = MIN(moments.first, candidate) };
		}
	}
	return moments;
}

static bool comes_after(const struct calendar_time *time, int64_t day, int64_t ns)
{
	return moments_on(time, day).first * SECOND_NS + time->fraction_ns > ns;
}

/* The start of the range that a time ends. */
struct range_start {
	int64_t ns;
	bool has_clock;
};

/* For a time of day alone: see timestamp.h. */
static int64_t choose_day(const struct calendar_time *time, int64_t now_ns,
			  const struct range_start *start)
{
	int64_t today = day_of(time, now_ns);
	int64_t day = today - comes_after(time, today, now_ns);

	if (!start)
		return day;
	if (start->has_clock)
		day = day_of(time, start->ns);
	return MIN(today, day + !comes_after(time, day, start->ns));
}

static int resolve_calendar(const char *text, const struct calendar_time *time, int64_t now_ns,
			    const struct range_start *start, time_t *seconds, struct error *err)
{
	struct tm date = { .tm_year = time->fields.tm_year,
			   .tm_mon = time->fields.tm_mon,
			   .tm_mday = time->fields.tm_mday };
	int64_t day = time->has_date  ? timegm(&date) / DAY_S
		      : time->has_day ? day_of(time, now_ns) + time->days_from_today
				      : choose_day(time, now_ns, start);
	struct moments moments = moments_on(time, day);

	if (date.tm_mon != time->fields.tm_mon)
		return error_mistake(err, "bad_time", "the calendar has no day '%.80s'", text);
	/* A day has a start even where the clock changes at midnight. */
	if (moments.n != 1 && time->has_clock)
		return error_mistake(err, "bad_time",
				     "a clock change %s the local time '%.80s'; add an offset such "
				     "as +01:00",
				     moments.n ? "repeats" : "skips", text);
	*seconds = moments.first;
	return 0;
}

/* The length of text without a last word "ago", or 0 if it does not end so. */
static size_t length_before_ago(const char *text)
{
	const char *ago = strcasestr(text, " ago");

	return ago && !*skip_spaces(ago + 4) ? (size_t)(ago - text) : 0;
}

/* Now plus a duration, or minus it if sign is -1. */
static int parse_offset(const char *text, const char *duration, int sign, int64_t now_ns,
			int64_t *ns, struct error *err)
{
	int64_t length_ns = 0;

	if (parse_duration(skip_spaces(duration), &length_ns, err) < 0) {
		error_prefix(err, "'%.80s'", text);
		err->code = "bad_time";
		return -EINVAL;
	}
	*ns = MAX(now_ns + sign * length_ns, 0);
	return 0;
}

static int parse_ago(const char *text, int64_t now_ns, int64_t *ns, struct error *err)
{
	char *words = xstrndup(text, length_before_ago(text));
	const char *unit = words;
	bool is_one = take_word(&unit, "a") || take_word(&unit, "an");
	char *duration = xasprintf("%s%s", is_one ? "1" : "", unit);
	int status = duration[strspn(duration, "0123456789. ")]
			     ? parse_offset(text, duration, -1, now_ns, ns, err)
			     : error_mistake(err, "bad_time",
					     "'%.80s' needs a unit, as in '2h ago'", text);

	free(duration);
	free(words);
	return status;
}

static int parse_time(const char *text, const struct range_start *start, int64_t now_ns,
		      enum timestamp_zone zone, int64_t *ns, struct error *err)
{
	const char *rest = text;
	struct calendar_time time;
	time_t seconds = 0;
	bool says_now = take_word(&rest, "now");
	const char *sign = skip_spaces(rest);

	if (length_before_ago(text))
		return parse_ago(text, now_ns, ns, err);
	if (*sign == '-' || *sign == '+')
		return parse_offset(text, sign + 1, *sign == '-' ? -1 : 1, now_ns, ns, err);
	if (says_now) /* In a URL, the plus sign of "now+1h" arrives as a space. */
		return parse_offset(text, *sign ? sign : "0", 1, now_ns, ns, err);
	if (read_calendar(text, zone, &time)) {
		if (!time.has_zone && zone == TIMESTAMP_ZONE_REQUIRED)
			return error_mistake(err, "bad_time",
					     "'%.80s' needs a zone, such as Z or +01:00", text);
		if (resolve_calendar(text, &time, now_ns, start, &seconds, err) < 0)
			return -EINVAL;
	} else {
		seconds = strtoll(text, NULL, 10);
		rest = text + strspn(text, "0123456789");
		time.fraction_ns = take_fraction(&rest);
		if (!isdigit((unsigned char)*text) || *rest)
			return not_a_time(text, zone, err);
	}
	if (seconds < 0 || seconds > LAST_SECOND)
		return error_mistake(err, "bad_time",
				     "'%.80s' is not between the years 1970 and 2200%s", text,
				     strchr(text, '-') ? "" : "; Unix times are in seconds");
	*ns = seconds * SECOND_NS + time.fraction_ns;
	return 0;
}

int timestamp_parse(const char *text, int64_t now_ns, enum timestamp_zone zone, int64_t *ns,
		    struct error *err)
{
	return parse_time(text, NULL, now_ns, zone, ns, err);
}

int timestamp_parse_end(const char *text, const char *start_text, int64_t now_ns,
			enum timestamp_zone zone, int64_t *ns, struct error *err)
{
	struct calendar_time time;
	struct range_start start;

	if (!start_text || timestamp_parse(start_text, now_ns, zone, &start.ns, err) < 0)
		return timestamp_parse(text, now_ns, zone, ns, err);
	start.has_clock = read_calendar(start_text, zone, &time) && time.has_clock;
	return parse_time(text, &start, now_ns, zone, ns, err);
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
