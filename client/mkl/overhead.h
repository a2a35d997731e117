/*
 * The part of each logged time that is the log's own. MKL times a call with CPUID and RDTSC, and
 * one CPUID lies between the two readings. That takes tens of nanoseconds on bare metal, but
 * microseconds under a hypervisor, which has to emulate the instruction.
 */
#pragma once

#include <stdbool.h>

/* The logged times of some calls. */
struct mkl_times {
	double calls, ns;
	double quickest_ns; /* 0 if there is no call */
};

static inline void mkl_times_add(struct mkl_times *times, double ns)
{
	if (times->calls == 0 || ns < times->quickest_ns)
		times->quickest_ns = ns;
	times->calls++;
	times->ns += ns;
}

/* What is known of the overhead in one log. All zero is empty. */
struct mkl_overhead {
	struct mkl_times all;
	struct mkl_times trivial; /* the calls with too little work to explain their time */
	double measured_ns;	  /* 0 unless the log is being written on this machine */
};

/* Here and below, work_ns is the ns of the call's struct mkl_work. */
bool mkl_work_is_trivial(double work_ns);

void mkl_overhead_observe(struct mkl_overhead *overhead, double ns, double work_ns);

/* Times MKL's way of reading the clock on this CPU. Each call may improve the figure. */
void mkl_overhead_measure(struct mkl_overhead *overhead);

struct mkl_correction {
	bool resolved;	    /* otherwise a corrected time is only an upper bound */
	double overhead_ns; /* to take off each call's time; a whole number */
};

/*
 * For all calls of one shape. They are not judged one by one, because among many tiny calls some
 * are interrupted, and look long.
 */
struct mkl_correction mkl_overhead_correction(const struct mkl_overhead *overhead,
					      const struct mkl_times *shape, double work_ns);
