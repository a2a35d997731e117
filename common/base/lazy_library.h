/* A shared library that is loaded at its first use, so that only its users pay for the loading. */
#pragma once

#include "base/error.h"

struct lazy_library {
	const char *soname;
	void *_Atomic handle; /* NULL until it is loaded; it is never unloaded */
};

/* For a caller that can do without the library. Fails with -ENOENT. Any thread may call it. */
MUST_CHECK int lazy_library_load(struct lazy_library *library, struct error *err);

/*
 * Loads the library if need be. If the library or the symbol is missing, the installation is
 * broken: the process ends with a message and status 127, as the dynamic linker would end it.
 */
NEVER_NULL void *lazy_library_find(struct lazy_library *library, const char *symbol);

/*
 * The function, with the type that the library's header declares. After that header,
 * "#define f LAZY_FUNCTION(library, f)" lets callers write f(...) as usual.
 */
#define LAZY_FUNCTION(library, name) ((__typeof__(name) *)lazy_library_find(&(library), #name))
