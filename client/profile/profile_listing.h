/* A profile as people read it in a report. */
#pragma once

#include "base/text.h"
#include "client/profile/hotspots.h"

#define LISTING_CONTEXT 2 /* lines of source on either side of a hot one */

/* Adds whole lines, which fit the width. */
void listing_add(struct text *out, const struct profile *profile, size_t width);

/* Names a hot spot in one phrase, such as "dgemm_ from deep at net.f90:65". For free(). */
char *listing_describe(const struct hotspot *spot, enum hotspot_view view);
