/* Numbers, switches, durations and sizes as users type them. */
#include "base/parse.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct unit {
	const char *name;
	double factor;
};

/* Largest first; of the spellings of one unit, duration_format() takes the first. */
static const struct unit duration_units[] = {
	{ "y", YEAR_NS },     { "d", DAY_NS },	  { "h", HOUR_NS },	{ "m", MINUTE_NS },
	{ "min", MINUTE_NS }, { "s", SECOND_NS }, { "sec", SECOND_NS }, { "ms", MS_NS },
	{ "us", US_NS },      { "ns", 1 },	  { "w", 7 * DAY_NS },	{ "", SECOND_NS },
};

static const struct unit size_units[] = {
	{ "", 1 },	   { "B", 1 },	   { "K", 0x1p10 }, { "KiB", 0x1p10 }, { "kB", 1e3 },
	{ "M", 0x1p20 },   { "MB", 1e6 },  { "G", 0x1p30 }, { "MiB", 0x1p20 }, { "GB", 1e9 },
	{ "GiB", 0x1p30 }, { "TB", 1e12 }, { "T", 0x1p40 }, { "TiB", 0x1p40 },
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

/* Reads a plain decimal number and its unit, and moves *cursor past them. NaN if there is none. */
static double take_quantity(const char **cursor, const struct unit *units, size_t n_units)
{
	const char *text = *cursor;
	size_t digits = strspn(text, "0123456789.");
	const char *name = text + digits + strspn(text + digits, " ");
	size_t letters = 0;
	char *end;
	double number = strtod(text, &end);

	while (isalpha((unsigned char)name[letters]))
		letters++;
	if (digits == 0 || end != text + digits || (letters == 0 && *name))
		return NAN;
	*cursor = name + letters + strspn(name + letters, " ");
	for (size_t i = 0; i < n_units; i++)
		if (strlen(units[i].name) == letters && !strncasecmp(name, units[i].name, letters))
			return number * units[i].factor;
	return NAN;
}

int parse_duration(const char *text, int64_t *ns, struct error *err)
{
	const char *cursor = text;
	double sum = 0;

	do
		sum += take_quantity(&cursor, duration_units, ARRAY_SIZE(duration_units));
	while (*cursor && !isnan(sum));
	/* "1h30" could mean minutes or seconds. */
	if (isnan(sum) || (isdigit((unsigned char)cursor[-1]) && text[strspn(text, "0123456789.")]))
		return error_mistake(err, "bad_duration",
				     "'%.80s' is not a duration such as 10ms, 1.5s, 5m, 24h or 90d",
				     text);
	if (sum > (double)DURATION_MAX_NS)
		return error_mistake(err, "bad_duration", "'%.80s' is longer than 100 years", text);
	*ns = llround(sum);
	return 0;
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
	double size = take_quantity(&cursor, size_units, ARRAY_SIZE(size_units));

	if (isnan(size) || *cursor || size >= 0x1p62)
		return error_mistake(err, "bad_size", "'%.80s' is not a size such as 500MB or 2GiB",
				     text);
	*bytes = (uint64_t)llround(size);
	return 0;
}

struct duration_text duration_format(int64_t ns)
{
	struct duration_text out = { "0s" };
	const struct unit *unit = duration_units;

	while (ns % (int64_t)unit->factor)
		unit++;
	if (ns)
		snprintf(out.text, sizeof(out.text), "%" PRId64 "%s", ns / (int64_t)unit->factor,
			 unit->name);
	return out;
}
