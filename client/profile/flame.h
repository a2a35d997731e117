/* A profile's stacks by function: as folded lines, and as a flame graph. */
#pragma once

#include "base/text.h"
#include "client/profile/profile.h"

/* A line "OUTER;...;INNER SAMPLES" for each stack, sorted by name. */
void flame_add_folded(struct text *out, const struct profile *profile);

/* A whole SVG file that refers to no other. */
void flame_add_svg(struct text *out, const struct profile *profile, const char *title);
