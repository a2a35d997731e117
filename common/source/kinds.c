/* The table of source kinds: a row NAME stands for "const struct source_kind NAME_kind". */
#include "source/kinds.h"

// clang-format off
#define KINDS(ROW) \
	ROW(linux) /* the metrics of any Linux */ \
	ROW(cpu)   /* core and uncore counters */ \
	ROW(gpu) \
	ROW(net) \
	/* end */
// clang-format on

#define DECLARE(name) extern const struct source_kind name##_kind;
#define ADDRESS(name) &name##_kind,

KINDS(DECLARE)
const struct source_kind *const default_kinds[] = { KINDS(ADDRESS) NULL };
