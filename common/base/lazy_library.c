/* A shared library that is loaded at its first use. */
#include "base/lazy_library.h"

#include "base/log.h"

#include <dlfcn.h>
#include <unistd.h>

#define EXIT_NO_LIBRARY 127

int lazy_library_load(struct lazy_library *library, struct error *err)
{
	if (!library->handle)
		library->handle = dlopen(library->soname, RTLD_LAZY);
	if (!library->handle)
		return error_say(err, -ENOENT, "%s cannot be loaded: %s", library->soname,
				 dlerror());
	return 0;
}

void *lazy_library_find(struct lazy_library *library, const char *symbol)
{
	struct error err;

	if (lazy_library_load(library, &err) == 0) {
		void *address = dlsym(library->handle, symbol);

		if (address)
			return address;
		error_format(&err, NULL, 0, "%s is too old: it lacks %s", library->soname, symbol);
	}
	log_error("%s", err.text);
	_exit(EXIT_NO_LIBRARY);
}
