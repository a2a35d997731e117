/*
 * What a source of the node has found in /proc and /sys: things, the numbers that each has, and
 * the files that hold them. A table opens nothing. table_reader.h reads one, and node.c makes
 * shapes and metrics of it.
 */
#pragma once

#include "base/parse.h"
#include "model/reason.h"
#include "model/topology.h"

#define COLUMN(index) (1U << (index))

enum column_type {
	COLUMN_COUNTER, /* a running total */
	COLUMN_GAUGE,	/* a level, such as the bytes in use */
	COLUMN_RATE,	/* a level whose sum over time is a count, as watts give joules */
};

struct node_column {
	const char *counter;
	double scale;		      /* base units for one unit of the files */
	const char *metric, *formula; /* either may be NULL; the counter is the default formula */
	uint64_t wrap;		      /* a counter starts again from 0 here; 0 if it never does */
	const char *implausible;      /* a formula that is not 0 when the metric cannot be true */
	const char *lost;	      /* a better sentence for REASON_LOST, or NULL */
	enum column_type type;
	bool may_dip;  /* a counter that steps back at times without being reset */
	bool mean;     /* the members of one row are averaged, and not summed */
	bool fallback; /* it is left out if an earlier source has defined the metric */
};

struct table_spec {
	enum level level;
	const char *device_kind; /* at LEVEL_DEVICE */
	const char *origin;	 /* its files, for people */
	const struct node_column *columns;
	size_t n_columns;

	int64_t period_ns; /* the files are not read more often */
	bool held;	   /* between two reads, gauges keep their level and counters stand still */
	bool may_wait;	   /* a read may wait for firmware or a device, so a thread does it */
	bool follows_gone; /* a member that has gone is still looked for in the shared files */
	bool last; /* it waits for all other kinds, so that its columns can be their fallback */
	const char *remedy;  /* for files that the daemon may not open, or NULL */
	const char *lacking; /* why a member may have no value, or NULL for the usual sentence */
};

/* The remedy that is one of the drop-in files in systemd/opt-in. */
#define OPT_IN(file)                                                                               \
	"to allow that, copy " DATADIR "/opt-in/" file                                             \
	" to /etc/systemd/system/hwtallyd.service.d/, reload systemd and restart the service"

#define TABLE_COLUMNS(array) .columns = (array), .n_columns = ARRAY_SIZE(array)

struct reading;

/* Puts the numbers of one file into cells; see reading.h. It may change the text. */
typedef void input_parse_fn(struct reading *reading, char *text);

/* A file that is read again and again. Several inputs of one cell add up. */
struct input {
	input_parse_fn *parse; /* NULL for the mount point of a file system; see reading.h */
	size_t member;
	bool shared;	      /* it has a line for each member, so member is unused */
	unsigned int columns; /* a COLUMN() for each that it fills; 0 is all */

	bool in_pages;	  /* a short read is not its end */
	bool short_lines; /* unless it left room in the page, as each record is one short line */
	const char *last_key; /* nothing after the line with this text is needed; or NULL */

	uint64_t factor, maximum; /* see parse_number(); 0 is none */
	dev_t device;		  /* that must be at a mount point; 0 for any */

	char *path;
	bool hung; /* a read of it has not returned, so it is left alone */
};

/* Something that has the table's columns, and baselines of its own. */
struct node_member {
	int id;	       /* of its CPU, NUMA node or socket */
	char *key;     /* of its device, or NULL */
	uint64_t wrap; /* if not 0, it replaces that of the columns */
	bool gone;
	int64_t since_ns; /* when a device was first found */
	size_t row;
};

/* The members with one id or key. */
struct table_row {
	int id;
	int64_t gone_ns; /* since when it has had no member; 0 while it has one */
};

struct node_table {
	const struct table_spec *spec;
	struct strset names; /* of the members, as the files spell them */
	struct node_member *members;
	struct input *inputs;
	size_t n_inputs;
	struct strset uncounted; /* names that exist, and must not be followed as gone */

	/* Set by node_table_finish(). */
	struct strset keys; /* of the rows */
	struct table_row *rows;
	uint64_t signature; /* the same for tables that can stand in for each other */
};

struct node_table *node_table_new(const struct table_spec *spec);
void node_table_free(struct node_table *table); /* accepts NULL */

/* These return the member's index. A name that is there already adds nothing. */
size_t node_table_add_member(struct node_table *table, const char *name, int id);
size_t node_table_add_device(struct node_table *table, const char *name, const char *device);

PRINTF_LIKE(3, 4)
void node_table_add_input(struct node_table *table, struct input input, const char *path, ...);

/*
 * Gives the members their rows. earlier is the table that this one replaces, or NULL.
 *
 * A device that has gone keeps its row for a day, so its return needs no new layout. While many
 * rows are kept like that, new devices share the row "KIND:(other)". So the layouts and the series
 * of a day are bounded, and the node's sum still has every byte.
 */
void node_table_finish(struct node_table *table, const struct node_table *earlier, int64_t now_ns);

/* The columns that any input fills. */
unsigned int node_table_filled_columns(const struct node_table *table);
