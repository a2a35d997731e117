/* Tells from the machine code whether a word on a stack can be the return address of a function. */
#pragma once

#include "client/profile/resolver.h"

#if defined(__x86_64__)
#define CALLS_ARE_DECODED true
#else
#define CALLS_ARE_DECODED false
#endif

enum call_match {
	CALL_WRONG,
	CALL_POSSIBLE, /* the call is indirect, so its target is unknown */
	CALL_PROVEN,
};

/* What the calls of one process lead to. All zero is empty. */
struct call_cache {
	struct call_targets *cache;
};

/* Whether the bytes before the address can be a call instruction. */
bool calls_precede(const struct code_location *return_address);

/* Whether the call before the return address leads to the function that callee lies in. */
enum call_match calls_check(struct call_cache *calls, struct resolver *resolver,
			    const struct code_location *return_address,
			    const struct code_location *callee);
void calls_free(struct call_cache *calls);
