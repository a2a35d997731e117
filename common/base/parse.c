/* Numbers, switches, durations and sizes as users type them. */
#include "base/parse.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_SPELLINGS 5

struct parse_unit {
	double factor;
	const char *names[MAX_SPELLINGS];
};

/* duration_format() takes the first name of the first unit that divides a duration. */
static const struct parse_unit duration_units[] = {
	{ YEAR_NS, { "y", "yr", "yrs", "year", "years" } },
	{ DAY_NS, { "d", "day", "days" } },
	{ HOUR_NS, { "h", "hr", "hrs", "hour", "hours" } },
	{ MINUTE_NS, { "m", "min", "mins", "minute", "minutes" } },
	{ SECOND_NS, { "s", "sec", "secs", "second", "seconds" } },
	{ MS_NS, { "ms", "msec", "millisecond", "milliseconds" } },
	{ US_NS, { "us", "usec", "microsecond", "microseconds" } },
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ 7 * DAY_NS, { "w", "wk", "wks", "week", "weeks" } },
	{ 30 * DAY_NS, { "mo", "month", "months" } },
	{ SECOND_NS, { "" } },
};

static const struct parse_unit size_units[] = {
	{ 1, { "", "B" } },	    { 1e3, { "kB" } },		{ 1e6, { "MB" } },
	{ 1e9, { "GB" } },	    { 1e12, { "TB" } },		{ 0x1p10, { "K", "KiB" } },
	{ 0x1p20, { "M", "MiB" } }, { 0x1p30, { "G", "GiB" } }, { 0x1p40, { "T", "TiB" } },
};

/* A plain decimal number and its unit. The pointers are into the text that was read. */
struct parsed_quantity {
	const char *digits, *unit;
	size_t n_letters;
	double number;
	double factor; /* NaN if there is no number, or the unit is unknown */
};

int parse_u64(const char *text, uint64_t *out, struct error *err)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return error_mistake(err, "bad_number", "'%.80s' is not a whole number below 2^64",
				     text);
	return 0;
}

int parse_bool(const char *text, bool *out, struct error *err)
{
	static const char *const names[] = { "no", "yes", "off", "on", "false", "true", "0", "1" };
	int index = parse_choice(text, names, ARRAY_SIZE(names), err);

	if (index < 0)
		return error_mistake(err, "bad_value", "'%.80s' is neither yes nor no", text);
	*out = index % 2;
	return 0;
}

int parse_choice(const char *text, const char *const *names, size_t n, struct error *err)
{
	struct text list = { 0 };

	for (size_t i = 0; i < n; i++)
		if (strcasecmp(text, names[i]) == 0)
			return (int)i;
	for (size_t i = 0; i < n; i++)
		text_printf(&list, "%s%s", i == 0 ? "" : i + 1 < n ? ", " : " or ", names[i]);
	int status = error_mistake(err, "bad_value", "'%.80s' is not one of %s", text, list.data);

	text_free(&list);
	return status;
}

/* Moves *cursor past the quantity and the blanks after it. */
static struct parsed_quantity take_quantity(const char **cursor, const struct parse_unit *units,
					    size_t n_units)
{
	struct parsed_quantity q = { .digits = *cursor, .factor = NAN };
	size_t n_digits = strspn(q.digits, "0123456789.");
	char *end;

	q.number = strtod(q.digits, &end);
	q.unit = q.digits + n_digits + strspn(q.digits + n_digits, " \t");
	while (isalpha((unsigned char)q.unit[q.n_letters]))
		q.n_letters++;
	*cursor = q.unit + q.n_letters + strspn(q.unit + q.n_letters, " \t");
	if (n_digits == 0 || end != q.digits + n_digits)
		return q;
	ARRAY_FOR_EACH(unit, units, n_units)
		for (size_t i = 0; i < MAX_SPELLINGS && unit->names[i]; i++)
			if (strlen(unit->names[i]) == q.n_letters &&
			    strncasecmp(q.unit, unit->names[i], q.n_letters) == 0)
				q.factor = unit->factor;
	return q;
}

static bool has_unit_letter(const struct parsed_quantity *q, char letter)
{
	return q->n_letters == 1 && *q->unit == letter;
}

static int refuse_minutes_or_months(const char *text, const struct parsed_quantity *q,
				    struct error *err)
{
	return error_mistake(err, "bad_duration",
			     "'%.80s' could be minutes or months; write %gmin, or %gmo for %g days",
			     text, q->number, q->number, 30 * q->number);
}

/* Moves past what joins the parts of "1 day, 2 hours and 5 minutes". */
static const char *skip_conjunction(const char *cursor)
{
	cursor = string_after(cursor, ", ") ?: cursor;
	return string_after(cursor, "and ") ?: cursor;
}

static int read_duration(const char *text, bool m_is_minutes, int64_t *ns, struct error *err)
{
	const char *cursor = text;
	double sum = 0;

	do {
		struct parsed_quantity part =
			take_quantity(&cursor, duration_units, ARRAY_SIZE(duration_units));

		/* A number without a unit stands alone: "1h30" could mean minutes or seconds. */
		if (isnan(part.factor) || (!part.n_letters && (part.digits != text || *cursor)))
			return error_mistake(
				err, "bad_duration",
				"'%.80s' is not a duration such as 10ms, 1.5s, 5min, 24h or 90d",
				text);
		if (has_unit_letter(&part, 'M') || (has_unit_letter(&part, 'm') && !m_is_minutes))
			return refuse_minutes_or_months(text, &part, err);
		m_is_minutes |= part.factor == HOUR_NS; /* as in "1h30m" */
		sum += part.number * part.factor;
		cursor = skip_conjunction(cursor);
	} while (*cursor);
	if (sum > (double)DURATION_MAX_NS)
		return error_mistake(err, "bad_duration", "'%.80s' is longer than 100 years", text);
	*ns = llround(sum);
	return 0;
}

int parse_duration(const char *text, int64_t *ns, struct error *err)
{
	return read_duration(text, true, ns, err);
}

int parse_long_duration(const char *text, int64_t *ns, struct error *err)
{
	return read_duration(text, false, ns, err);
}

int parse_duration_within(const char *text, int64_t min_ns, int64_t max_ns, int64_t *ns,
			  struct error *err)
{
	int64_t value;
	int status = parse_duration(text, &value, err);

	if (status < 0)
		return status;
	if (value < min_ns || value > max_ns)
		return error_mistake(err, "bad_duration", "'%.80s' is not between %s and %s", text,
				     duration_format(min_ns).text, duration_format(max_ns).text);
	*ns = value;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	const char *cursor = text;
	struct parsed_quantity q = take_quantity(&cursor, size_units, ARRAY_SIZE(size_units));
	double size = q.number * q.factor;

	if (isnan(size) || *cursor || size >= 0x1p62)
		return error_mistake(err, "bad_size", "'%.80s' is not a size such as 500MB or 2GiB",
				     text);
	*bytes = (uint64_t)llround(size);
	return 0;
}

struct duration_text duration_format(int64_t ns)
{
	struct duration_text out = { "0s" };
	const struct parse_unit *unit = duration_units;

	while (ns % (int64_t)unit->factor)
		unit++;
	if (ns)
		snprintf(out.text, sizeof(out.text), "%" PRId64 "%s", ns / (int64_t)unit->factor,
			 unit->names[0]);
	return out;
}
