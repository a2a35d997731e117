/* A fake host with a scanner, a meter and a scheduler of turns, ticked by hand as the daemon would.
 */
#pragma once

#include "model/fold.h"
#include "source/meter.h"
#include "source/scanner.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

struct fake_node {
	struct fake_host *fake;
	struct host *host; /* the fake's, unless a test wraps it before the first scan */
	struct settings settings;
	struct scanner *scanner;
	struct source_set *set;
	struct meter *meter;
	struct turns *turns;
	struct frame *from, *to; /* the last interval */
};

/* For cmocka: *state is a node with the defaults on, at 1 s, and no CPU yet. */
int fake_node_setup(void **state);
int fake_node_teardown(void **state);

#define FAKE_NODE_TEST(test)                                                                       \
	cmocka_unit_test_setup_teardown(test, fake_node_setup, fake_node_teardown)

void fake_node_add_event(struct fake_node *node, const char *name, const char *spec);
void fake_node_add_metric(struct fake_node *node, const char *name, const char *formula);

/* Scans with the node's settings, and goes on from the totals so far. */
void fake_node_scan(struct fake_node *node);

/* Closes all that the scans have opened. */
void fake_node_stop(struct fake_node *node);

/* Lets one interval pass. Scans first if there is no set, and afterwards if a source asks. */
void fake_node_tick(struct fake_node *node);

/* The result of the last interval under the name scope, when the query asks for by. */
struct result fake_node_result(struct fake_node *node, const char *metric, const char *by,
			       const char *scope);

/* The same between any two frames, such as a task's. */
struct result fake_frames_result(const struct frame *from, const struct frame *to,
				 const char *metric, const char *by, const char *scope);

/* The node's value, which must not be missing. */
double fake_node_value(struct fake_node *node, const char *metric);

/* All the set's notes, a line each. It lasts until the next call. */
const char *fake_node_notes(struct fake_node *node);
