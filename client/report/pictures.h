/* The options --folded and --flamegraph, which "run" and "report" share. */
#pragma once

#include "client/args.h"
#include "client/report/sink.h"
#include "client/report/summary.h"

extern const struct option_spec option_folded, option_flamegraph;

/* Start from { 0 }. */
struct pictures {
	struct sink folded, flamegraph;
};

bool pictures_wanted(const struct args *args);

/* Opens the files that the options name. Call pictures_close() even after a failure. */
MUST_CHECK int pictures_open(struct pictures *pictures, const struct args *args, struct error *err);
void pictures_write(struct pictures *pictures, const struct summary *summary);
void pictures_close(struct pictures *pictures);

/* All three in one, if either option was given. Fails if the summary has no profile. */
MUST_CHECK int pictures_save(const struct args *args, const struct summary *summary,
			     struct error *err);
