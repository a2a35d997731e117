/* The table of source kinds. */
#include "source/kinds.h"

const struct source_kind *const default_kinds[] = {
	&linux_kind,
	&cpu_kind,
	&gpu_kind,
	NULL,
};
