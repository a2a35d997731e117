/* Splits a byte stream into server-sent events. */
#include "client/fetch/sse.h"

#include "base/parse.h"

void sse_init(struct sse *sse, sse_event_fn *take, void *context)
{
	*sse = (struct sse){ .take = take, .context = context };
}

/* The value in a line, if the line is that field. */
static const char *field_value(const struct text *line, const char *field)
{
	const char *rest = string_after(line->data, field);

	if (!rest || rest == line->data + line->length)
		return rest;
	if (*rest != ':')
		return NULL;
	return rest + (rest[1] == ' ' ? 2 : 1);
}

static int end_line(struct sse *sse, struct error *err)
{
	const struct text *line = &sse->line;
	const char *data = field_value(line, "data");
	const char *name = field_value(line, "event");
	int status = 0;

	if (data) {
		text_add(&sse->data, sse->has_data ? "\n" : "");
		text_add_bytes(&sse->data, data, line->length - (size_t)(data - line->data));
		sse->has_data = true;
	} else if (name) {
		text_clear(&sse->name);
		text_add(&sse->name, name);
	} else if (line->length == 0) {
		if (sse->has_data)
			status = sse->take(sse->context, sse->name.length ? sse->name.data : "",
					   &sse->data, err);
		text_clear(&sse->name);
		text_clear(&sse->data);
		sse->has_data = false;
	}
	text_clear(&sse->line);
	return status;
}

int sse_feed(struct sse *sse, const char *bytes, size_t n, struct error *err)
{
	const char *end = bytes + n;
	int status = 0;

	while (bytes < end && status == 0) {
		const char *stop = bytes;

		while (stop < end && *stop != '\n' && *stop != '\r')
			stop++;
		bool rest_of_crlf = sse->after_cr && *bytes == '\n';

		if (sse->data.length + sse->line.length + (size_t)(stop - bytes) > SSE_MAX_EVENT)
			return error_say(err, -EPROTO, "an event in the stream is over %d MiB long",
					 SSE_MAX_EVENT >> 20);
		text_add_bytes(&sse->line, bytes, (size_t)(stop - bytes));
		sse->after_cr = stop < end && *stop == '\r';
		if (stop == end)
			break;
		if (!rest_of_crlf)
			status = end_line(sse, err);
		bytes = stop + 1;
	}
	return status;
}

void sse_free(struct sse *sse)
{
	text_free(&sse->line);
	text_free(&sse->name);
	text_free(&sse->data);
}
