/* The client's path from a stream's bytes to its output. Where the bytes are cut must not matter.
 */
#include "base/log.h"
#include "client/fetch/sse.h"
#include "client/render/snapshot_csv.h"
#include "client/render/snapshot_table.h"
#include "client/render/watch_table.h"
#include "tests/support/fuzz.h"

#include <string.h>
#include <sys/param.h>

struct reader {
	struct text machines, people;
	struct snapshot_csv records;
	struct watch_table ticker;
};

static int take(void *context, const char *name, const struct text *data, struct error *err)
{
	struct reader *reader = context;
	struct snapshot snapshot;

	text_printf(&reader->machines, "%s %zu %s\n", name, data->length, data->data);
	if (snapshot_parse(&snapshot, data, err) == 0) {
		snapshot_csv_add(&reader->records, &snapshot, &reader->machines);
		watch_table_add(&reader->ticker, &snapshot, &reader->people);
		snapshot_table_add(&reader->people, &snapshot, true, 60);
	}
	snapshot_free(&snapshot);
	return 0;
}

static char *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	struct reader reader = { .ticker = { .fold = true, .screen = { 60, 10 } } };
	struct sse sse;
	struct error err;

	sse_init(&sse, take, &reader);
	for (size_t at = 0; at < size; at += piece)
		if (sse_feed(&sse, (const char *)data + at, MIN(piece, size - at), &err) != 0)
			abort();
	for (size_t i = 0; i < reader.people.length; i++)
		if ((unsigned char)reader.people.data[i] < ' ' && reader.people.data[i] != '\n')
			abort(); /* a control character would reach the terminal */
	sse_free(&sse);
	snapshot_csv_free(&reader.records);
	watch_table_free(&reader.ticker);
	text_free(&reader.people);
	return text_take(&reader.machines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	log_configure(LOG_CRIT, false);
	char *whole = read_in_pieces(data, size, size);
	char *cut = read_in_pieces(data, size, 1 + size % 7);

	if (strcmp(whole, cut) != 0)
		abort();
	free(whole);
	free(cut);
	return 0;
}
