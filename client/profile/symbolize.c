/* Names addresses, and decides which are the user's code. */
#include "client/profile/symbolize.h"

#include "base/text.h"
#include "client/profile/demangle.h"
#include "client/profile/mpi_library.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <string.h>

#define CACHE_SIZE 16381
#define LEAST_ADVISED_SHARE 0.02

struct cached_address {
	const struct image *image;
	uint64_t address, generation;
	struct symbolized symbolized;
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

static size_t find_lines(struct image *image, uint64_t address, struct source_frame *out)
{
	return lines_find(image_lines(image), address, image_symbol(image, address), out);
}

/* Takes over the sentence, which may be NULL. Returns its index, or 0. */
static size_t add_advice(struct symbolizer *symbolizer, char *sentence)
{
	struct strset *advice = &symbolizer->advice;
	bool fits = advice->n < MOST_ADVICE || strset_has(advice, sentence);
	size_t index = sentence && fits ? strset_add(advice, sentence) : 0;

	free(sentence);
	return index;
}

/* The advice for code without a line, for free(); or NULL. */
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
	if (lines_exist(image_lines(image)))
		return xasprintf("parts of %s have no source lines%s; compile %s with -g", path,
				 own ? "" : ", and count as a library",
				 own ? "all its files" : "any that are yours");
	if (debug_file)
		return xasprintf(
			"%s has no source lines, because its debug file %s is missing or of "
			"another build; put the right one beside it",
			path, debug_file);
	if (image_is_stripped(image))
		return xasprintf("%s is stripped, so it has no source lines; %scompile it with -g, "
				 "and do not strip it",
				 path, if_yours);
	return xasprintf("%s has no source lines; %scompile it with -g, which does not slow it",
			 path, if_yours);
}

/* A function in the program is the user's if it has as much debug information as main() has. */
enum debug_level {
	HAS_CODE,
	HAS_LINE,
	HAS_SOURCE,
};

static enum debug_level required_level(struct symbolizer *symbolizer, struct image *image,
				       bool program)
{
	struct source_frame main[LINES_MOST_INLINED];

	if (!program)
		return HAS_SOURCE;
	if (!image_main(image))
		return lines_exist(image_lines(image)) ? HAS_LINE : HAS_CODE;
	size_t n = find_lines(image, image_main(image), main);
	bool source = n && main->path &&
		      source_files_exist(&symbolizer->sources, main->path, image->modified);

	source_frames_free(main, n);
	return source ? HAS_SOURCE : n ? HAS_LINE : HAS_CODE;
}

static void add_frame(struct symbolizer *symbolizer, struct symbolized *symbolized,
		      struct profile_frame frame, bool own)
{
	frame.kind = own ? FRAME_OWN : FRAME_LIBRARY;
	symbolized->frames[symbolized->n++] = profile_add_frame(symbolizer->profile, &frame);
	symbolized->own |= own;
}

static void name_by_symbol(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   bool program, struct symbolized *symbolized)
{
	const char *symbol = image_symbol(image, address), *library = basename(image->path);
	uint64_t start = image_function(image, address).start;
	GElf_Ehdr header;

	if (!symbol && in_plt(image, address)) {
		add_frame(symbolizer, symbolized,
			  (struct profile_frame){ .function = "[PLT]", .library = library }, false);
		return;
	}
	char *function =
		symbol ? demangle_symbol(symbol) : xasprintf("%s+0x%" PRIx64, library, start);
	/* The entry point is the C library's. */
	bool own = program && required_level(symbolizer, image, true) == HAS_CODE &&
		   gelf_getehdr(image->elf, &header) && header.e_entry - start > sizeof(uint32_t);

	add_frame(symbolizer, symbolized,
		  (struct profile_frame){ .function = function, .library = library }, own);
	symbolized->advice = add_advice(symbolizer, advise(image, program, own, symbol));
	free(function);
}

static void name_address(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			 bool program, struct symbolized *symbolized)
{
	struct source_frame found[LINES_MOST_INLINED];
	/* To unpack the lines of libc alone would cost more than all the sampling. */
	size_t n = program || !is_installed(image->path) ? find_lines(image, address, found) : 0;

	if (!n) {
		name_by_symbol(symbolizer, image, address, program, symbolized);
		return;
	}
	enum debug_level required = required_level(symbolizer, image, program);
	bool eligible = program || !is_third_party(image->path);

	ARRAY_FOR_EACH(at, found, n) {
		bool source = at->path &&
			      source_files_exist(&symbolizer->sources, at->path, image->modified);

		add_frame(symbolizer, symbolized,
			  (struct profile_frame){ .function = at->function,
						  .library = basename(image->path),
						  .path = at->path,
						  .line = at->line },
			  eligible && at->path && !is_system_header(at->path) &&
				  (source || required < HAS_SOURCE));
	}
	source_frames_free(found, n);
}

static void name_unreadable(struct symbolizer *symbolizer, const struct mapping *mapping,
			    struct symbolized *symbolized)
{
	add_frame(symbolizer, symbolized,
		  (struct profile_frame){ .library = mapping ? basename(mapping->path) : NULL },
		  false);
	symbolized->advice = add_advice(
		symbolizer,
		mapping ? xasprintf("%s has no names: it is unreadable or no 64-bit ELF file, "
				    "or was deleted or replaced during the run",
				    mapping->path)
			: xstrdup("some code has no name, because it was made at run time"));
}

void symbolizer_init(struct symbolizer *symbolizer, struct profile *profile,
		     const char *source_folder)
{
	*symbolizer = (struct symbolizer){ .profile = profile, .sources.folder = source_folder };
	strset_add(&symbolizer->advice, "");
}

const struct symbolized *symbolizer_get(struct symbolizer *symbolizer,
					const struct resolver *resolver,
					const struct code_location *location)
{
	uint64_t address = location->address - location->bias;

	if (!symbolizer->cache)
		symbolizer->cache = xcalloc(CACHE_SIZE, sizeof(*symbolizer->cache));

	struct cached_address *entry =
		&symbolizer->cache[(address + (uintptr_t)location->image) % CACHE_SIZE];

	if (location->image && entry->image == location->image && entry->address == address &&
	    entry->generation == resolver->images->generation)
		return &entry->symbolized;
	*entry = (struct cached_address){ .image = location->image,
					  .address = address,
					  .generation = resolver->images->generation };
	if (location->image)
		name_address(symbolizer, location->image, address,
			     resolver_in_program(resolver, location), &entry->symbolized);
	else
		name_unreadable(symbolizer, location->mapping, &entry->symbolized);
	return &entry->symbolized;
}

void symbolizer_advise(const struct symbolizer *symbolizer, struct strset *notes)
{
	for (size_t i = 1; i < symbolizer->advice.n; i++)
		if (symbolizer->advised_samples[i] >
		    LEAST_ADVISED_SHARE * symbolizer->profile->samples)
			strset_add(notes, symbolizer->advice.list[i]);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	strset_free(&symbolizer->advice);
	free(symbolizer->cache);
	source_files_free(&symbolizer->sources);
}
