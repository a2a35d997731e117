/* Sorts a file's symbols by address, and turns them back into names of the source. */
#include "client/profile/symbols.h"

#include "base/text.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>

struct symbols {
	struct spans spans; /* each value is a symbol's index */
	uint64_t main;
	bool knows_main;
};

/* Of aliases, a caller has most likely written "malloc", not "__libc_malloc", and "dgemm_". */
static uint64_t rank_of(const char *name, const GElf_Sym *symbol)
{
	size_t length = MIN(strcspn(name, "@"), 255); /* without its version */
	const bool virtues[] = { symbol->st_size > 0,
				 GELF_ST_BIND(symbol->st_info) != STB_LOCAL,
				 name[0] != '_',
				 name[0] && name[1] != '_',
				 islower((unsigned char)name[0]),
				 length && name[length - 1] == '_' };
	uint64_t rank = 0;

	for (size_t i = 0; i < ARRAY_SIZE(virtues); i++)
		rank = rank << 1 | virtues[i];
	return rank << 8 | (255 - length);
}

static const char *get_symbol(struct image *image, uint64_t index, GElf_Sym *symbol)
{
	GElf_Addr start = 0;
	const char *name = dwfl_module_getsym_info(image->module, (int)index, symbol, &start, NULL,
						   NULL, NULL);

	symbol->st_value = start;
	return name;
}

static struct symbols *load(struct image *image)
{
	if (image->symbols)
		return image->symbols;
	struct symbols *symbols = image->symbols = xzalloc(sizeof(*symbols));
	GElf_Sym symbol;

	for (int i = dwfl_module_getsymtab(image->module) - 1; i > 0; i--)
		if (get_symbol(image, (uint64_t)i, &symbol) &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			/* Assembly often leaves the size out. */
			spans_add(&symbols->spans, symbol.st_value,
				  symbol.st_size ? symbol.st_value + symbol.st_size
						 : image_function(image, symbol.st_value).end,
				  (uint64_t)i);
	spans_sort(&symbols->spans);
	return symbols;
}

const char *symbols_name(struct image *image, uint64_t address)
{
	const struct spans *spans = &load(image)->spans;
	size_t n = spans_count_up_to(spans, address);
	const char *best = NULL;
	uint64_t best_rank = 0;
	GElf_Sym symbol;

	for (size_t i = n; i-- > 0 && spans->list[i].start == spans->list[n - 1].start;) {
		const char *name = get_symbol(image, spans->list[i].value, &symbol);

		if (name && address < spans->list[i].end && rank_of(name, &symbol) >= best_rank) {
			best = name;
			best_rank = rank_of(name, &symbol);
		}
	}
	return best;
}

uint64_t symbols_main(struct image *image)
{
	struct symbols *symbols = load(image);
	GElf_Sym symbol;

	for (size_t i = 0; i < symbols->spans.n && !symbols->knows_main; i++) {
		const char *name = get_symbol(image, symbols->spans.list[i].value, &symbol);

		if (!name)
			continue;
		/* In Fortran, main may be the run-time library's. */
		symbols->knows_main = strcmp(name, "MAIN__") == 0;
		if (symbols->knows_main || strcmp(name, "main") == 0)
			symbols->main = symbol.st_value;
	}
	symbols->knows_main = true;
	return symbols->main;
}

bool symbols_are_stripped(struct image *image)
{
	const char *debug_file = NULL;

	load(image);
	dwfl_module_info(image->module, NULL, NULL, NULL, NULL, NULL, NULL, &debug_file);
	return !debug_file && !image_section(image, ".symtab");
}

void symbols_free(struct symbols *symbols)
{
	if (symbols)
		free(symbols->spans.list);
	free(symbols);
}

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

char *symbols_demangle(const char *name)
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
