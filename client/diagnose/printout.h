/* The output that doctor and selftest share: who counted, and on what machine. */
#pragma once

#include "client/diagnose/machine.h"
#include "client/diagnose/probe.h"
#include "client/render/table.h"

/* The "view" member of the output: "daemon" or "local". */
const char *printout_view(const struct probe *probe);

/*
 * For people, a block of lines. For JSON, the start of an object, up to its last member so far. For
 * CSV, nothing. machine is NULL if the probe is remote.
 */
void printout_add_head(struct text *out, enum format format, const struct probe *probe,
		       const struct machine_info *machine);

/* Adds the table, in JSON as the next member of the open object, and frees it. */
void printout_add_table(struct text *out, enum format format, const char *key, struct table *table);

/* A table of topics that is wrapped even without a terminal. A NULL text adds no row. */
struct table printout_topics(void);
void printout_add_topic(struct table *table, const char *topic, const char *text);
