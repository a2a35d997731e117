/* The client's path from a stream's bytes to its output. Where the bytes are cut must not matter.
 */
#include "base/log.h"
#include "client/fetch/sse.h"
#include "client/render/snapshot_table.h"
#include "client/render/watch_table.h"
#include "format/csv.h"
#include "format/json.h"
#include "tests/support/fuzz.h"

#include <string.h>
#include <sys/param.h>

struct reader {
	struct text machines, people;
	struct csv_writer csv;
	struct watch_table table;
};

static int take(void *context, const char *name, const struct text *data, struct error *err)
{
	struct reader *reader = context;
	struct series_set snapshot = { 0 };

	text_printf(&reader->machines, "%s %zu %s\n", name, data->length, data->data);
	if (series_set_from_json(&snapshot, SERIES_SNAPSHOT, data, err) == 0) {
		csv_writer_add(&reader->csv, &snapshot, &reader->machines);
		watch_table_add(&reader->table, &snapshot, 0, &reader->people);
		snapshot_table_add(&reader->people, &snapshot, true, 60);
	}
	series_set_free(&snapshot);
	return 0;
}

static char *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	struct reader reader = { .table = { .fold = true, .screen = { 60, 10 } } };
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
	csv_writer_free(&reader.csv);
	watch_table_free(&reader.table);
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
