/* Names addresses, and decides which are the user's code. */
#include "client/profile/symbolize.h"

#include "base/text.h"
#include "client/profile/mpi_library.h"
#include "client/profile/symbols.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <string.h>

#define CACHE_SIZE 16381
#define MOST_LACKS 1000
#define LEAST_ADVISED_SHARE 0.02

struct naming_entry {
	const struct image *image;
	uint64_t address, generation;
	struct named named;
};

struct lack {
	double samples;
};

static bool is_installed(const char *path)
{
	static const char *const folders[] = { "/usr/lib/", "/usr/lib64/", "/usr/libexec/",
					       "/usr/bin/", "/usr/sbin/",  "/lib/",
					       "/lib64/",   "/bin/",	   "/sbin/",
					       "[",	    NULL };

	return name_starts_with_any(path, folders);
}

/* Wherever such a library lies, and however it was built, its time belongs to its caller. */
static bool is_third_party(const char *path)
{
	static const char *const names[] = { "libmkl_",	   "libopenblas", "libblis", "libiomp",
					     "libgomp.",   "libomp.",	  "libtbb",  "libgfortran.",
					     "libstdc++.", "libifcore",	  "libimf.", "libsvml.",
					     NULL };

	return mpi_library_of(path) || name_starts_with_any(basename(path), names);
}

static bool is_system_header(const char *path)
{
	static const char *const folders[] = { "/usr/include/", "/usr/lib/", NULL };

	return name_starts_with_any(path, folders) || strstr(path, "/include/c++/");
}

static bool in_plt(const struct image *image, uint64_t address)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (gelf_getshdr(image_section(image, sections[i]), &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

/* Takes over the sentence, which may be NULL. */
static struct lack *get_lack(struct symbolizer *naming, char *advice)
{
	size_t n = naming->advice.n, place = SIZE_MAX;

	if (advice && (n < MOST_LACKS || strset_has(&naming->advice, advice)))
		place = strset_add(&naming->advice, advice);
	if (place == n)
		*ARRAY_PUSH(naming->lacks, n) = xzalloc(sizeof(struct lack));
	free(advice);
	return place == SIZE_MAX ? NULL : naming->lacks[place];
}

/* For code without a line. */
static char *advise(struct image *image, bool program, bool own, bool has_name)
{
	const char *path = image->path, *if_yours = program ? "" : "if it is yours, ";
	GElf_Word checksum;
	const char *debug_file = dwelf_elf_gnu_debuglink(image->elf, &checksum);

	if (is_installed(path) && !program && (has_name || *path == '['))
		return NULL;
	if (is_installed(path))
		return xasprintf("%s is stripped, so it has no %s; install the package with its "
				 "debug symbols",
				 path, program ? "source lines" : "names for some functions");
	if (!program && is_third_party(path))
		return NULL;
	if (lines_exist(image))
		return xasprintf("parts of %s have no source lines%s; compile %s with -g", path,
				 own ? "" : ", and count as a library",
				 own ? "all its files" : "any that are yours");
	if (debug_file)
		return xasprintf(
			"%s has no source lines, because its debug file %s is missing or of "
			"another build; put the right one beside it",
			path, debug_file);
	if (symbols_are_stripped(image))
		return xasprintf("%s is stripped, so it has no source lines; %scompile it with -g, "
				 "and do not strip it",
				 path, if_yours);
	return xasprintf("%s has no source lines; %scompile it with -g, which does not slow it",
			 path, if_yours);
}

/* How much there is of the main program sets the bar for what else in that file is the user's. */
enum evidence {
	HAS_CODE,
	HAS_LINE,
	HAS_SOURCE,
};

static enum evidence bar_of(struct symbolizer *naming, struct image *image, bool program)
{
	struct activation main[LINES_MOST_INLINED];

	if (!program)
		return HAS_SOURCE;
	if (!symbols_main(image))
		return lines_exist(image) ? HAS_LINE : HAS_CODE;
	size_t n = lines_find(image, symbols_main(image), main);
	bool source =
		n && main->path && sources_exist(&naming->sources, main->path, image->modified);

	activations_free(main, n);
	return source ? HAS_SOURCE : n ? HAS_LINE : HAS_CODE;
}

static void add_frame(struct symbolizer *naming, struct named *named, struct place place, bool own)
{
	place.kind = own ? FRAME_OWN : FRAME_LIBRARY;
	named->frames[named->n++] = profile_add_frame(naming->profile, &place);
	named->own |= own;
}

static void name_by_symbol(struct symbolizer *naming, struct image *image, uint64_t address,
			   bool program, struct named *named)
{
	const char *symbol = symbols_name(image, address), *library = basename(image->path);
	uint64_t start = image_function(image, address).start;
	GElf_Ehdr header;

	if (!symbol && in_plt(image, address)) {
		add_frame(naming, named, (struct place){ "[PLT]", library }, false);
		return;
	}
	char *function =
		symbol ? symbols_demangle(symbol) : xasprintf("%s+0x%" PRIx64, library, start);
	/* The entry point is the C library's. */
	bool own = program && bar_of(naming, image, true) == HAS_CODE &&
		   gelf_getehdr(image->elf, &header) && header.e_entry - start > sizeof(uint32_t);

	add_frame(naming, named, (struct place){ function, library }, own);
	named->lack = get_lack(naming, advise(image, program, own, symbol));
	free(function);
}

static void name_address(struct symbolizer *naming, struct image *image, uint64_t address,
			 bool program, struct named *named)
{
	struct activation found[LINES_MOST_INLINED];
	/* To unpack the lines of libc alone would cost more than all the sampling. */
	size_t n = program || !is_installed(image->path) ? lines_find(image, address, found) : 0;

	if (!n) {
		name_by_symbol(naming, image, address, program, named);
		return;
	}
	enum evidence bar = bar_of(naming, image, program);
	bool eligible = program || !is_third_party(image->path);

	for (const struct activation *at = found; at < found + n; at++) {
		bool source =
			at->path && sources_exist(&naming->sources, at->path, image->modified);

		add_frame(naming, named,
			  (struct place){ at->function, basename(image->path), at->path, at->line },
			  eligible && at->path && !is_system_header(at->path) &&
				  (source || bar < HAS_SOURCE));
	}
	activations_free(found, n);
}

static void name_unreadable(struct symbolizer *naming, const struct mapping *mapping,
			    struct named *named)
{
	add_frame(naming, named, (struct place){ NULL, mapping ? basename(mapping->path) : NULL },
		  false);
	named->lack = get_lack(
		naming,
		mapping ? xasprintf("%s has no names: it is unreadable or no 64-bit ELF file, "
				    "or was deleted or replaced during the run",
				    mapping->path)
			: xstrdup("some code has no name, because it was made at run time"));
}

const struct named *symbolizer_get(struct symbolizer *naming, const struct resolver *scene,
				   const struct location *location)
{
	uint64_t address = location->address - location->bias;

	if (!naming->cache)
		naming->cache = xcalloc(CACHE_SIZE, sizeof(*naming->cache));

	struct naming_entry *entry =
		&naming->cache[(address + (uintptr_t)location->image) % CACHE_SIZE];

	if (location->image && entry->image == location->image && entry->address == address &&
	    entry->generation == scene->images->generation)
		return &entry->named;
	*entry = (struct naming_entry){ location->image, address, scene->images->generation };
	if (location->image)
		name_address(naming, location->image, address, resolver_in_program(scene, location),
			     &entry->named);
	else
		name_unreadable(naming, location->mapping, &entry->named);
	return &entry->named;
}

void lack_count(struct lack *lack)
{
	if (lack)
		lack->samples++;
}

void symbolizer_advise(const struct symbolizer *naming, struct strset *notes)
{
	for (size_t i = 0; i < naming->advice.n; i++)
		if (naming->lacks[i]->samples > LEAST_ADVISED_SHARE * naming->profile->samples)
			strset_add(notes, naming->advice.list[i]);
}

void symbolizer_free(struct symbolizer *naming)
{
	for (size_t i = 0; i < naming->advice.n; i++)
		free(naming->lacks[i]);
	free(naming->lacks);
	strset_free(&naming->advice);
	free(naming->cache);
	sources_free(&naming->sources);
}
