/* Finds the log's overhead, from its trivial calls or by measuring, and judges shapes by it. */
#include "client/mkl/overhead.h"

#include "base/host.h"

#include <math.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define TRIVIAL_WORK_NS 20e3
#define LEAST_TRIVIAL_CALLS 3 /* a process's first call of a routine has to load its code */
#define LARGEST_NS 250e3      /* even nested hypervisors take less than half of this */
#define ASSUMED_NS 5e3	      /* the most that is allowed for without evidence */

/* The least time that is resolved, as a multiple of an overhead that is known, or only bounded. */
#define RESOLVED_IF_KNOWN 1.5
#define RESOLVED_IF_BOUNDED 4

/* If a shape's mean is this far above the resolution, its quick calls only returned early. */
#define EARLY_RETURN_FACTOR 10

#define MEASURED_MARGIN 0.9 /* a CPU's speed varies */

bool mkl_work_is_trivial(double work_ns)
{
	return work_ns > 0 && work_ns <= TRIVIAL_WORK_NS;
}

void mkl_overhead_observe(struct mkl_overhead *overhead, double ns, double work_ns)
{
	if (ns > 0)
		mkl_times_add(&overhead->all, ns);
	if (mkl_work_is_trivial(work_ns) && ns >= 2 * work_ns)
		mkl_times_add(&overhead->trivial, ns);
}

void mkl_overhead_measure(struct mkl_overhead *overhead)
{
#ifdef __x86_64__
	const int rounds = 3, readings = 4;
	unsigned int registers[4];

	for (int round = 0; round < rounds; round++) {
		int64_t start_ns = host_now(host_linux(), CLOCK_MONOTONIC);

		for (int i = 0; i < readings; i++)
			__cpuid_count(0, 0, registers[0], registers[1], registers[2], registers[3]);

		double ns = (double)(host_now(host_linux(), CLOCK_MONOTONIC) - start_ns) / readings;

		if (overhead->measured_ns == 0 || ns < overhead->measured_ns)
			overhead->measured_ns = ns;
	}
#endif
}

/* If calls with more work were clearly quicker, the trivial ones were slow for another reason. */
static bool shows_in_log(const struct mkl_overhead *overhead)
{
	return overhead->trivial.calls >= LEAST_TRIVIAL_CALLS &&
	       overhead->trivial.quickest_ns <= fmin(LARGEST_NS, 1.5 * overhead->all.quickest_ns);
}

struct mkl_correction mkl_overhead_correction(const struct mkl_overhead *overhead,
					      const struct mkl_times *shape, double work_ns)
{
	double quickest_ns = overhead->all.calls > 0 ? overhead->all.quickest_ns : ASSUMED_NS;
	/* A log with calls far quicker than the measurement was timed in some other way. */
	double measured_ns = quickest_ns >= overhead->measured_ns / 2
				     ? fmin(overhead->measured_ns, quickest_ns)
				     : 0;
	double known_ns = shows_in_log(overhead) ? quickest_ns : measured_ns;
	double resolution_ns = known_ns > 0 ? RESOLVED_IF_KNOWN * known_ns
					    : RESOLVED_IF_BOUNDED * fmin(quickest_ns, ASSUMED_NS);
	bool returned_early = !mkl_work_is_trivial(work_ns) &&
			      shape->ns >= EARLY_RETURN_FACTOR * resolution_ns * shape->calls;

	if (shape->quickest_ns >= resolution_ns || returned_early)
		return (struct mkl_correction){ .resolved = true, .overhead_ns = floor(known_ns) };
	/* The quickest call holds some work too, so taking it off would leave no upper bound. */
	return (struct mkl_correction){ .overhead_ns = floor(MEASURED_MARGIN * measured_ns) };
}
