/* Numbers, times and prose for people. */
#include "client/render/units.h"

#include "base/parse.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define NARROWEST_PROSE 24

static const char *const decimal_prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
static const char *const binary_prefixes[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };

static const struct scale {
	const char *unit, *shown;
	double factor;
	double step; /* between prefixes; 0 for none */
} scales[] = {
	{ "share", "%", 100, 0 },  { "ratio", "", 1, 0 },	    { "", "", 1, 1000 },
	{ "1/s", "/s", 1, 1000 },  { "Hz", "Hz", 1, 1000 },	    { "B", "B", 1, 1024 },
	{ "B/s", "B/s", 1, 1000 }, { "FLOP/s", "FLOP/s", 1, 1000 }, { "FLOP", "FLOP", 1, 1000 },
	{ "W", "W", 1, 1000 },	   { "J", "J", 1, 1000 },
};

static struct quantity join(struct quantity quantity)
{
	snprintf(quantity.text, sizeof(quantity.text), "%s%s%s", quantity.number,
		 *quantity.unit ? " " : "", quantity.unit);
	return quantity;
}

static struct quantity three_digits(double value, const char *prefix, const char *unit)
{
	struct quantity out;
	double size = fabs(value);
	int decimals = 0;

	/* Only an exact number goes without its decimals. 9.996 is 10.0, not 10.00. */
	if (*prefix || size != floor(size))
		decimals = (int)fmax(0, 2 - floor(log10(size / 0.9995)));
	if (decimals > 5 || size >= 1e9)
		snprintf(out.number, sizeof(out.number), "%.2e", value);
	else
		snprintf(out.number, sizeof(out.number), "%.*f", decimals, value + 0.0);
	snprintf(out.unit, sizeof(out.unit), "%s%s", prefix, unit);
	return join(out);
}

static struct quantity scaled(double value, const struct scale *scale)
{
	size_t power = 0;

	value *= scale->factor;
	for (; scale->step > 0 && fabs(value) >= 999.5 && power + 1 < ARRAY_SIZE(decimal_prefixes);
	     power++)
		value /= scale->step;
	return three_digits(value,
			    (scale->step == 1024 ? binary_prefixes : decimal_prefixes)[power],
			    scale->shown);
}

static struct quantity duration(double seconds)
{
	struct quantity out = { 0 };

	if (seconds > 0 && seconds < 0.9995e-3)
		return three_digits(seconds * 1e6, "", "us");
	if (seconds > 0 && seconds < 0.9995)
		return three_digits(seconds * 1e3, "", "ms");
	if (seconds < 99.95 || seconds > 1e12)
		return three_digits(seconds, "", "s");
	long long whole = llround(seconds);

	if (whole < 3600)
		snprintf(out.number, sizeof(out.number), "%lldm %02llds", whole / 60, whole % 60);
	else if (whole < 48 * 3600)
		snprintf(out.number, sizeof(out.number), "%lldh %02lldm", whole / 3600,
			 whole / 60 % 60);
	else
		snprintf(out.number, sizeof(out.number), "%lldd %02lldh", whole / 86400,
			 whole / 3600 % 24);
	return join(out);
}

struct quantity human_quantity(double value, const char *unit)
{
	if (!isfinite(value))
		return (struct quantity){ .number = "-", .text = "-" };
	if (strcmp(unit, "s") == 0)
		return duration(value);
	for (size_t i = 0; i < ARRAY_SIZE(scales); i++)
		if (strcmp(unit, scales[i].unit) == 0)
			return scaled(value, &scales[i]);
	return three_digits(value, "", unit);
}

char *human_count_unit(const char *rate_unit)
{
	size_t length = strlen(rate_unit);

	if (strcmp(rate_unit, "W") == 0)
		return xstrdup("J");
	if (strcmp(rate_unit, "CPUs") == 0 || strcmp(rate_unit, "share") == 0)
		return xstrdup("s");
	if (strcmp(rate_unit, "1/s") == 0 || strcmp(rate_unit, "Hz") == 0 || !length)
		return xstrdup("");
	if (length > 2 && strcmp(rate_unit + length - 2, "/s") == 0)
		return xstrndup(rate_unit, length - 2);
	return xasprintf("%s*s", rate_unit);
}

static struct time_text local_time(int64_t ns, int decimals, bool dated)
{
	struct time_text out = { "-" };
	time_t seconds = ns / SECOND_NS;
	struct tm fields;

	if (!localtime_r(&seconds, &fields))
		return out;
	size_t length = strftime(out.text, sizeof(out.text), dated ? "%F %T" : "%T", &fields);

	snprintf(out.text + length, sizeof(out.text) - length, ".%06d",
		 (int)(ns % SECOND_NS / US_NS));
	length += decimals ? (size_t)decimals + 1 : 0;
	snprintf(out.text + length, sizeof(out.text) - length, "%s%s", dated ? " " : "",
		 dated ? fields.tm_zone : "");
	return out;
}

struct time_text human_time(int64_t ns, int decimals)
{
	return local_time(ns, decimals, true);
}

struct time_text human_clock(int64_t ns, int decimals)
{
	return local_time(ns, decimals, false);
}

struct outcome_text human_outcome(const struct job_record *job)
{
	struct outcome_text out;

	snprintf(out.text, sizeof(out.text), job->signal ? "%s (%s)" : "%s",
		 job_outcome_names[job->outcome], signal_name(job->signal).text);
	return out;
}

size_t human_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

void human_add_wrapped(struct text *out, const char *prose, size_t indent, size_t width)
{
	struct text clean = { 0 };
	size_t column = indent;

	if (width < indent + NARROWEST_PROSE) {
		text_add_printable(out, prose);
		return;
	}
	text_add_printable(&clean, prose);
	for (char *rest = clean.data, *word; (word = strsep(&rest, " "));) {
		if (column > indent && column + 1 + human_width(word) > width) {
			text_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			text_add(out, " ");
			column++;
		}
		text_add(out, word);
		column += human_width(word);
	}
	text_free(&clean);
}
