/* Reads a file's relocations, and looks names up in its hash table as ld.so does. */
#include "client/profile/dynsym.h"

#include "base/alloc.h"

#include <string.h>

/* A section that refers to symbols, with those. */
struct linked {
	Elf *elf;
	Elf_Data *data, *symbols;
	size_t strings;
};

struct linkage {
	struct linked hash; /* its symbols are those of the relocations too */
	bool has_hash, gnu;
	struct spans slots; /* each value is a symbol's index, or 0 for a function of the file's
			       choice */
	bool knows_slots;
};

static bool open_linked(const struct image *image, const char *name, struct linked *out)
{
	Elf_Scn *section = image_section(image, name);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return false;
	Elf_Scn *symbols = elf_getscn(image->elf, header.sh_link);

	*out = (struct linked){ image->elf, elf_getdata(section, NULL), elf_getdata(symbols, NULL),
				gelf_getshdr(symbols, &header) ? header.sh_link : 0 };
	return out->data && out->data->d_buf;
}

static const char *get_symbol(const struct linked *linked, size_t index, GElf_Sym *symbol)
{
	return index <= INT32_MAX && gelf_getsym(linked->symbols, (int)index, symbol)
		       ? elf_strptr(linked->elf, linked->strings, symbol->st_name)
		       : NULL;
}

static struct linkage *load(struct image *image)
{
	if (image->linkage)
		return image->linkage;
	struct linkage *linkage = image->linkage = xzalloc(sizeof(*linkage));

	linkage->gnu = open_linked(image, ".gnu.hash", &linkage->hash);
	linkage->has_hash = linkage->gnu || open_linked(image, ".hash", &linkage->hash);
	return linkage;
}

/* Any other kind of slot is a variable, which the program may have changed. */
static void add_slots(struct image *image, const char *section, struct spans *slots)
{
	struct linked linked;
	GElf_Rela entry;

	if (!open_linked(image, section, &linked))
		return;
	for (int i = 0; gelf_getrela(linked.data, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info);

		if (type == R_X86_64_IRELATIVE || type == R_X86_64_JUMP_SLOT ||
		    type == R_X86_64_GLOB_DAT)
			spans_add(slots, entry.r_offset, entry.r_offset + 1,
				  GELF_R_SYM(entry.r_info));
	}
}

const char *dynsym_import(struct image *image, uint64_t slot)
{
	struct linkage *linkage = load(image);
	GElf_Sym symbol;

	if (!linkage->knows_slots) {
		add_slots(image, ".rela.dyn", &linkage->slots);
		add_slots(image, ".rela.plt", &linkage->slots);
		spans_sort(&linkage->slots);
		linkage->knows_slots = true;
	}
	const struct span *found = spans_find(&linkage->slots, slot);

	return !found	      ? NULL
	       : found->value ? get_symbol(&linkage->hash, found->value, &symbol)
			      : "";
}

static uint32_t word_at(const struct linked *table, size_t index)
{
	uint32_t word = 0;

	if (index < table->data->d_size / sizeof(word))
		memcpy(&word, (const char *)table->data->d_buf + index * sizeof(word),
		       sizeof(word));
	return word;
}

size_t dynsym_exports(struct image *image, const char *name, GElf_Sym *out, size_t most)
{
	struct linked table = load(image)->hash;
	bool gnu = image->linkage->gnu;
	size_t n_buckets = image->linkage->has_hash ? word_at(&table, 0) : 0;

	if (!n_buckets)
		return 0;
	/* The GNU table has two more words of header, and a filter of 64-bit words. */
	size_t buckets = gnu ? 4 + 2 * (size_t)word_at(&table, 2) : 2;
	size_t chains = buckets + n_buckets - (gnu ? word_at(&table, 1) : 0), n = 0;
	size_t index =
		word_at(&table, buckets + (gnu ? elf_gnu_hash(name) : elf_hash(name)) % n_buckets);

	for (size_t steps = table.data->d_size; index && n < most && steps; steps--) {
		const char *found = get_symbol(&table, index, &out[n]);
		uint32_t chain = word_at(&table, chains + index);

		n += found && strcmp(found, name) == 0 && out[n].st_shndx != SHN_UNDEF;
		index = !gnu ? chain : chain & 1 ? 0 : index + 1;
	}
	return n;
}

void dynsym_free(struct linkage *linkage)
{
	if (linkage)
		free(linkage->slots.list);
	free(linkage);
}
