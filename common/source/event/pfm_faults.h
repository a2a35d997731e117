/* Events to which libpfm4 4.13 gives another code than the vendor's tables do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether config, as the installed library encoded EVENT:UMASK of that table, has a known fault.
 * If so, *right is config with the fault corrected. Names match in any letter case.
 */
bool event_fault_find(const char *table, const char *event, const char *umask, uint64_t config,
		      uint64_t *right);
