/* Reads a file's relocations, and looks names up in its hash table as ld.so does. */
#include "client/profile/linkage.h"

#include <string.h>

/* A section that refers to symbols, with those. */
struct linked {
	Elf *elf;
	Elf_Data *data, *symbols;
	size_t strings;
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

const char *linkage_import(const struct image *image, uint64_t slot)
{
	static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
	struct linked linked;
	GElf_Sym symbol;
	GElf_Rela entry;

	for (size_t i = 0; i < sizeof(sections) / sizeof(*sections); i++) {
		if (!open_linked(image, sections[i], &linked))
			continue;
		/* From the end, since the many relocations without a symbol come first. */
		for (int j = (int)(linked.data->d_size / sizeof(entry)) - 1;
		     j >= 0 && gelf_getrela(linked.data, j, &entry); j--) {
			if (entry.r_offset != slot)
				continue;
			if (GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
				return "";
			/* Any other kind is a variable, which the program may have changed. */
			if (GELF_R_TYPE(entry.r_info) != R_X86_64_JUMP_SLOT &&
			    GELF_R_TYPE(entry.r_info) != R_X86_64_GLOB_DAT)
				return NULL;
			return get_symbol(&linked, GELF_R_SYM(entry.r_info), &symbol);
		}
	}
	return NULL;
}

static uint32_t word_at(const struct linked *table, size_t index)
{
	uint32_t word = 0;

	if (index < table->data->d_size / sizeof(word))
		memcpy(&word, (const char *)table->data->d_buf + index * sizeof(word),
		       sizeof(word));
	return word;
}

size_t linkage_exports(const struct image *image, const char *name, GElf_Sym *out, size_t most)
{
	struct linked table;
	bool gnu = open_linked(image, ".gnu.hash", &table);

	if ((!gnu && !open_linked(image, ".hash", &table)) || !word_at(&table, 0))
		return 0;
	/* The GNU table has two more words of header, and a filter of 64-bit words. */
	size_t n_buckets = word_at(&table, 0),
	       buckets = gnu ? 4 + 2 * (size_t)word_at(&table, 2) : 2;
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
