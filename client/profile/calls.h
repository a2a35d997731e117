/* Tells from the machine code whether a word on a stack can be the return address of a function. */
#pragma once

#include "client/profile/resolver.h"

#if defined(__x86_64__)
#define CALLS_ARE_DECODED true
#else
#define CALLS_ARE_DECODED false
#endif

enum link {
	LINK_WRONG,
	LINK_POSSIBLE, /* through a pointer */
	LINK_PROVEN,
};

/* Start from { scene }. */
struct calls {
	struct resolver *scene;
	struct reach *cache;
};

bool calls_precede(const struct location *return_address);

/* Whether the call before the return address leads to the function that callee lies in. */
enum link calls_check(struct calls *calls, const struct location *return_address,
		      const struct location *callee);
void calls_free(struct calls *calls);
