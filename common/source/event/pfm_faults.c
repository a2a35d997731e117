/* Events to which libpfm4 4.13 gives another code than Intel's perfmon tables do. */
#include "source/event/pfm_faults.h"

#include "base/alloc.h"

#include <fnmatch.h>
#include <strings.h>

#define HASWELL_BROADWELL "@(hsw|bdw)?(_ep)"
#define SKYLAKE "@(skl|skx|clx)"
#define ICE_LAKE "@(icl|icx)"

static const struct pfm_fault {
	const char *tables, *event, *umask;
	uint64_t wrong, right;
} faults[] = {
	{ HASWELL_BROADWELL, "L2_RQSTS", "L2_PF_MISS", 0x3824, 0x3024 },
	{ HASWELL_BROADWELL, "L2_RQSTS", "L2_PF_HIT", 0xd824, 0xd024 },
	{ HASWELL_BROADWELL, "L2_RQSTS", "DEMAND_DATA_RD_HIT", 0x4124, 0xc124 },
	{ HASWELL_BROADWELL, "L2_RQSTS", "RFO_HIT", 0x4224, 0xc224 },
	{ HASWELL_BROADWELL, "L2_RQSTS", "CODE_RD_HIT", 0x4424, 0xc424 },
	{ HASWELL_BROADWELL, "UOPS_RETIRED", "TOTAL_CYCLES", 0xa8001c2, 0x108001c2 },
	{ SKYLAKE, "UOPS_RETIRED", "STALL_CYCLES", 0x18001c2, 0x18002c2 },
	{ SKYLAKE, "UOPS_RETIRED", "TOTAL_CYCLES", 0xa8001c2, 0x108002c2 },
	{ ICE_LAKE, "MEM_LOAD_MISC_RETIRED", "UC", 0x4c4, 0x4d4 },
	{ ICE_LAKE, "TOPDOWN", "BACKEND_BOUND_SLOTS", 0x200, 0x2a4 },
	{ "spr", "TOPDOWN", "BACKEND_BOUND_SLOTS", 0x200, 0x2a4 },
	{ "spr", "TOPDOWN", "BAD_SPEC_SLOTS", 0x400, 0x4a4 },
	{ "spr", "TOPDOWN", "BR_MISPREDICT_SLOTS", 0x800, 0x8a4 },
	{ "spr", "TOPDOWN", "MEMORY_BOUND_SLOTS", 0x1000, 0x10a4 },
	{ "spr", "ARITH", "IDIV_ACTIVE", 0x8b0, 0x10008b0 },
	{ "spr", "ARITH", "INT_DIVIDER_ACTIVE", 0x8b0, 0x10008b0 },
	{ "spr", "MEM_TRANS_RETIRED", "STORE_SAMPLE", 0x3cd, 0x2cd },

	/* Intel gives fixed counters pseudo codes. Linux picks them for the architectural ones. */
	{ "spr", "INST_RETIRED", "ANY", 0x1c0, 0xc0 },
	{ "spr", "CPU_CLK_UNHALTED", "THREAD", 0x200, 0x3c },
};

/* The event code, the unit mask and the counter mask are a byte each. */
static uint64_t faulty_fields(const struct pfm_fault *fault)
{
	uint64_t fields = 0;

	for (uint64_t byte = 0xff; byte; byte <<= 8)
		if ((fault->wrong ^ fault->right) & byte)
			fields |= byte;
	return fields;
}

bool event_fault_find(const char *table, const char *event, const char *umask, uint64_t config,
		      uint64_t *right)
{
	for (const struct pfm_fault *fault = faults; fault < faults + ARRAY_SIZE(faults); fault++) {
		uint64_t fields = faulty_fields(fault);

		if (strcasecmp(event, fault->event) != 0 || strcasecmp(umask, fault->umask) != 0 ||
		    fnmatch(fault->tables, table, FNM_EXTMATCH | FNM_CASEFOLD) != 0 ||
		    (config & fields) != (fault->wrong & fields))
			continue;
		*right = (config & ~fields) | (fault->right & fields);
		return true;
	}
	return false;
}
