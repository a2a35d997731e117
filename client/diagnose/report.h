/* What the reports of doctor and selftest share: whose view it is, and of what machine. */
#pragma once

#include "client/diagnose/machine.h"
#include "client/diagnose/probe.h"
#include "client/render/table.h"

/* "daemon" or "local". */
const char *report_view(const struct probe *probe);

/*
 * For people, a block of lines. For JSON, the start of an object, up to its last member so far. For
 * CSV, nothing. machine is NULL if the probe is remote.
 */
void report_add_head(struct text *out, enum format format, const struct probe *probe,
		     const struct machine *machine);

/* Adds the table, in JSON as the next member of that object, and frees it. */
void report_add_table(struct text *out, enum format format, const char *key, struct table *table);

/* A table for people with a topic and a wrapped sentence in each row. */
struct table report_topics(void);
void report_add_topic(struct table *table, const char *topic,
		      const char *text); /* NULL adds none */
