/* The table of verbs: a row NAME stands for "const struct verb verb_NAME" in client/verbs. */
#include "client/verb.h"

// clang-format off
#define VERBS(ROW) \
	ROW(snapshot) \
	ROW(get) \
	ROW(watch) \
	ROW(top) \
	ROW(history) \
	ROW(processes) \
	ROW(metrics) \
	ROW(status) \
	ROW(run) \
	ROW(report) \
	ROW(jobs) \
	ROW(push) \
	ROW(pause) \
	ROW(resume) \
	ROW(events) \
	ROW(encode) \
	ROW(doctor) \
	ROW(selftest) \
	ROW(gpu_decode) \
	ROW(mkl) \
	/* end */
// clang-format on

#define DECLARE(name) extern const struct verb verb_##name;
#define ADDRESS(name) &verb_##name,

VERBS(DECLARE)
const struct verb *const verbs[] = { VERBS(ADDRESS) NULL };
