/* Prints a series set on standard output, in the format that --format and --long ask for. */
#pragma once

#include "client/args.h"
#include "client/render/watch_table.h"
#include "format/csv.h"

/* With fold, a table leaves out what cannot be measured, with a note. It may change the set. */
MUST_CHECK int print_series_set(const struct args *args, struct series_set *set, bool fold,
				struct error *err);

/* The same for snapshots that follow each other, under one header. */
struct stream_printer {
	enum format format;
	const struct series_format *series_format;
	struct watch_table table;
	struct csv_writer csv;
};

void stream_printer_init(struct stream_printer *printer, const struct args *args, bool fold);
void stream_printer_free(struct stream_printer *printer);
MUST_CHECK int stream_printer_add(struct stream_printer *printer, const struct series_set *set,
				  struct error *err);
