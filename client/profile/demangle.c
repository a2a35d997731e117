/* Demangles C++ through libstdc++, and Fortran by the schemes of three compilers. */
#include "client/profile/demangle.h"

#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

/* Loaded only now, so that no other command pays for it. */
static char *demangle_cxx(const char *name)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE);
	char *(*demangle)(const char *, char *, size_t *, int *) =
		library ? dlsym(library, "__cxa_demangle") : NULL;
	char *plain = demangle ? demangle(name, NULL, NULL, NULL) : NULL;

	if (library)
		dlclose(library);
	return plain;
}

/* gfortran has __MODULE_MOD_NAME, Intel's compilers MODULE_mp_NAME_, and flang _QMMODULEPNAME. */
static char *demangle_fortran(const char *name)
{
	static const struct {
		const char *start, *middle, *end;
	} schemes[] = { { "__", "_MOD_", "" }, { "", "_mp_", "_" }, { "_QM", "P", "" } };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		const char *module = string_after(name, schemes[i].start);
		const char *middle = module ? strstr(module, schemes[i].middle) : NULL;
		const char *procedure = middle ? middle + strlen(schemes[i].middle) : "";
		int length = (int)strlen(procedure) - (int)strlen(schemes[i].end);

		if (length > 0 && middle > module &&
		    strcmp(procedure + length, schemes[i].end) == 0)
			return xasprintf("%.*s::%.*s", (int)(middle - module), module, length,
					 procedure);
	}
	return NULL;
}

char *demangle_symbol(const char *name)
{
	/* Without a version, or the suffix of a copy or part that the optimiser made. */
	char *bare = xstrndup(name, strcspn(name, "@"));
	static const char *const suffixes[] = { ".cold",      ".constprop.", ".isra.",
						".lto_priv.", ".llvm.",	     ".part." };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(bare, suffixes[i]);

		if (suffix && suffix > bare)
			*suffix = '\0';
	}
	char *plain = string_after(bare, "_Z") ? demangle_cxx(bare) : demangle_fortran(bare);

	if (plain)
		string_replace(&bare, plain);
	return bare;
}
