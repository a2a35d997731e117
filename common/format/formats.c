/* The table of formats. */
#include "format/formats.h"

#include "base/parse.h"
#include "format/csv.h"
#include "format/json.h"

static void encode_json(const struct series_set *set, bool long_layout, struct text *out)
{
	series_set_to_json(set, out);
}

static void encode_csv(const struct series_set *set, bool long_layout, struct text *out)
{
	struct csv_writer writer;

	csv_writer_init(&writer, long_layout, true);
	csv_writer_add(&writer, set, out);
	csv_writer_free(&writer);
}

/* The first is the default. */
static const struct series_format formats[] = {
	{ "json", "application/json", encode_json },
	{ "csv", "text/csv; charset=utf-8; header=present", encode_csv },
};

const struct series_format *series_format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

/* Returns the index, or a mistake with the code given. */
static int choose(const char *parameter, const char *code, const char *word,
		  const char *const *names, size_t n, struct error *err)
{
	int index = word && *word ? parse_choice(word, names, n, err) : 0;

	if (index < 0) {
		error_prefix(err, "%s", parameter);
		err->code = code;
	}
	return index;
}

int format_choice_parse(struct format_choice *choice, const char *format, const char *layout,
			struct error *err)
{
	static const char *const layouts[] = { "wide", "long" };
	const char *names[ARRAY_SIZE(formats)];

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	int index = choose("format", "bad_format", format, names, ARRAY_SIZE(names), err);
	int is_long = index < 0 ? index
				: choose("layout", "bad_layout", layout, layouts,
					 ARRAY_SIZE(layouts), err);

	if (is_long < 0)
		return is_long;
	*choice = (struct format_choice){ .format = &formats[index], .long_layout = is_long };
	return 0;
}
