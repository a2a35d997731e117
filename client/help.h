/* The text of --help. The bash completion reads it, so its layout is an interface. */
#pragma once

#include "client/verb.h"

void help_add_overview(struct text *out, const struct verb *const *table);
void help_add_verb(struct text *out, const struct verb *verb);
