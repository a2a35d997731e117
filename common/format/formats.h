/* The formats in which a whole series set can be had. */
#pragma once

#include "base/error.h"
#include "model/series_set.h"

struct series_format {
	const char *name, *media_type;
	void (*encode)(const struct series_set *set, bool long_layout, struct text *out);
};

/* The formats in turn, and then NULL. */
const struct series_format *series_format_at(size_t index);

/* A format, and whether it is to have a row for each value where it has such a layout. */
struct format_choice {
	const struct series_format *format;
	bool long_layout;
};

/* From the parameters format and layout. Each may be NULL or empty, for JSON and wide. */
MUST_CHECK int format_choice_parse(struct format_choice *choice, const char *format,
				   const char *layout, struct error *err);
