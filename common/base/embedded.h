/* Data files built into the programs by scripts/embed, so that they run from anywhere. */
#pragma once

/* Each table is sorted by name and ends with a NULL name. */
struct embedded_file {
	const char *name; /* without its folder */
	const char *text;
};

extern const struct embedded_file embedded_catalog[]; /* schema/catalog.ini, and then its figures */
extern const struct embedded_file embedded_metrics[]; /* schema/metrics */
extern const struct embedded_file embedded_sql[];     /* schema/sql */
extern const struct embedded_file embedded_web[];     /* client/web; in the daemon only */
