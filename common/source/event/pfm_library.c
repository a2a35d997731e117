/* Loads libpfm4. */
#include "source/event/pfm_library.h"

#include <dlfcn.h>
#include <stdbool.h>

#define FIND(handle, name) ((library.name = dlsym(handle, "pfm_" #name)) != NULL)

/* One for the process, like the library's own state. */
static struct pfm_library library;
static bool loaded;

static bool load(void)
{
	void *handle = dlopen("libpfm.so.4", RTLD_NOW);

	return handle && FIND(handle, get_event_attr_info) && FIND(handle, get_event_info) &&
	       FIND(handle, get_event_next) && FIND(handle, get_os_event_encoding) &&
	       FIND(handle, get_pmu_info) && FIND(handle, initialize) && FIND(handle, strerror);
}

int pfm_library_start(struct error *err)
{
	loaded = loaded || load();
	if (!loaded)
		return error_say(err, -ENOENT, "libpfm4 cannot be loaded: %s", dlerror());

	int result = library.initialize();

	if (result != PFM_SUCCESS)
		return error_say(err, -ENOENT, "libpfm4 cannot start: %s",
				 library.strerror(result));
	return 0;
}

const struct pfm_library *pfm_library(void)
{
	return &library;
}
