/* The table of source kinds: a row NAME stands for "const struct source_kind NAME_kind". */
#include "source/kinds.h"

#include "source/node/finder.h"

// clang-format off
#define KINDS(ROW) \
	ROW(linux) /* the kernel's software events */ \
	ROW(node)  /* files of /proc and /sys; the formulas of a CPU may use their counters */ \
	ROW(cpu)   /* core and uncore counters */ \
	ROW(gpu) \
	/* end */

/* Those of the kind "node": a row NAME stands for "node_source_fn find_NAME". */
#define NODE_SOURCES(ROW) \
	ROW(scheduler) \
	ROW(memory) \
	ROW(net) \
	ROW(fabric) \
	ROW(disk) \
	ROW(shared_fs) \
	ROW(space) \
	ROW(heat) \
	ROW(power) \
	/* end */
// clang-format on

#define DECLARE(name) extern const struct source_kind name##_kind;
#define ADDRESS(name) &name##_kind,

KINDS(DECLARE)
const struct source_kind *const default_kinds[] = { KINDS(ADDRESS) NULL };

#define DECLARE_FIND(name) node_source_fn find_##name;
#define FIND(name) find_##name,

NODE_SOURCES(DECLARE_FIND)
node_source_fn *const node_sources[] = { NODE_SOURCES(FIND) NULL };
