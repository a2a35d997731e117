/* The options --folded and --flamegraph, which "run" and "report" share. */
#pragma once

#include "client/args.h"
#include "client/report/sink.h"
#include "client/report/summary.h"

extern const struct option_spec option_folded, option_flamegraph;

/* A sink that was never opened is a picture that is not wanted. */
struct pictures {
	struct sink folded, flamegraph;
};

bool pictures_wanted(const struct args *args);

/* The summary must have a profile. Logs each picture that cannot be saved, and then gives false. */
bool pictures_write(struct pictures *pictures, const struct summary *summary);
void pictures_close(struct pictures *pictures);

/* Opens, writes and closes, if either option was given. Fails if the summary has no profile. */
MUST_CHECK int pictures_save(const struct args *args, const struct summary *summary,
			     struct error *err);
