/*
 * A fake node with the PMUs of one CPU. It learns what each code means from the vendors' tables in
 * tests/fixtures/event-encodings.tsv, and fails the test if a code that is not there is counted.
 */
#pragma once

#include "tests/support/fake_node.h"

#define MACHINE_CORE_TYPE 4
#define MACHINE_MAX_PMUS 32

/* Counts for each second, on each CPU or box, under the vendor's name. A list ends with NULL. */
struct rate {
	const char *event;
	double rate;
};

struct machine {
	struct fake_node *node;
	const char *table; /* the microarchitecture, as the fixture names it */
	const struct rate *rates;
	const struct rate *changed_rates; /* in place of those of the same name; or NULL */
	int revision;			  /* for machine_identify(), on Arm */
	char *pmus[MACHINE_MAX_PMUS];	  /* by type */
	struct vendor_event *events;
	size_t n_events;

	int counters;	   /* general ones of a core, not counting Intel's and Arm's fixed ones */
	int pinned;	   /* how many of them another program holds ... */
	int pinned_on_cpu; /* ... on this CPU */
	bool watchdog;
	int refusal; /* if set, the negative errno of every hardware event */
	size_t n_hardware_opens;
};

/* For cmocka: *state is a machine with nothing in it yet. */
int machine_setup(void **state);
int machine_teardown(void **state);

#define MACHINE_TEST(test) cmocka_unit_test_setup_teardown(test, machine_setup, machine_teardown)

/* Plausible rates for every event that a shipped family counts. */
extern const struct rate usual_rates[];
double usual(const char *event);

/* Writes /proc/cpuinfo. A NULL vendor is Arm. */
void machine_identify(struct machine *machine, const char *table, const char *vendor, int family,
		      int model);

/* CPUs 0 to n - 1, in order of their sockets, with one or two to a core. */
void machine_add_cpus(struct machine *machine, int n, int sockets, int threads);

/* With the fields and names of its real driver. mask is that of a box or a core type, or NULL. */
void machine_add_pmu(struct machine *machine, const char *name, const char *mask);

/* An Intel or AMD node of one socket: that CPU's core PMU, msr and power, and no uncore. */
void machine_x86(struct machine *machine, const char *table, int family, int model, int n_cpus,
		 int threads);
void machine_set_watchdog(struct machine *machine, bool on);

/* Checks the reason, and returns the sentence. */
const char *machine_missing(struct machine *machine, const char *metric, enum reason reason);
