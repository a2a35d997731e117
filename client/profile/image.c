/* Opens each mapped ELF file once, and reads its code, call-frame information and symbols. */
#include "client/profile/image.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define N_RULES 1021
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

struct cached_rule {
	uint64_t address;
	bool exists;
	struct cfi_rule rule;
};

static bool was_deleted(const char *link)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, " (deleted)");
}

/* The process may be in a container or gone, and a new build may have taken the file's name. */
static int open_mapped_file(pid_t pid, const struct mapping *mapping)
{
	char path[PATH_MAX + 32], program[PATH_MAX] = "";

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);
	if (was_deleted(path)) {
		int fd = open(path, OPEN_FLAGS); /* which is for root only */

		snprintf(path, sizeof(path), "/proc/%d/exe", pid);
		const char *rest = readlink(path, program, sizeof(program) - 1) > 0
					   ? string_after(program, mapping->path)
					   : NULL;

		return fd < 0 && rest && (!*rest || *rest == ' ') ? open(path, OPEN_FLAGS) : fd;
	}
	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, mapping->path);
	int fd = open(path, OPEN_FLAGS);

	return fd >= 0 ? fd : open(mapping->path, OPEN_FLAGS);
}

/* A script may overwrite a program that it has just run. A SIGBUS here would end the script too. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	size_t page = (size_t)getpagesize();
	char *start = (char *)info->si_addr - (uintptr_t)info->si_addr % page;

	if (info->si_code != BUS_ADRERR ||
	    mmap(start, page, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
		 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

/* Does not keep fd. If fd is -1, it gives the vDSO, which is the same in every process. */
static Elf *open_elf(int fd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	Elf64_Ehdr *vdso = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	elf_version(EV_CURRENT);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO },
		  NULL);
	if (fd < 0)
		return vdso ? elf_memory((char *)vdso,
					 vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize)
			    : NULL;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);

	elf_cntl(elf, ELF_C_FDREAD);
	return elf;
}

static int hand_over_elf(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
			 char **path, Elf **elf)
{
	*elf = *slot;
	*slot = NULL;
	*path = *name == '/' ? xstrdup(name) : NULL; /* a debug file may lie beside it */
	return -1;
}

/* Takes over elf, and leaves image->elf NULL if the file has no 64-bit code. */
static void load(struct image *image, Elf *elf)
{
	static const Dwfl_Callbacks callbacks = { hand_over_elf, dwfl_standard_find_debuginfo };
	uint64_t low = UINT64_MAX, high = 0, bias = 0;
	size_t size = 0;
	GElf_Phdr segment;
	void **slot;

	image->bytes = (const uint8_t *)elf_rawfile(elf, &size);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		low = MIN(low, segment.p_vaddr & -segment.p_align);
		high = MAX(high, segment.p_vaddr + segment.p_memsz);
		if (segment.p_flags & PF_X && segment.p_offset <= size &&
		    segment.p_filesz <= size - segment.p_offset)
			*ARRAY_PUSH(image->code.list, image->code.n) =
				(struct address_range){ .start = segment.p_vaddr,
							.end = segment.p_vaddr + segment.p_filesz,
							.value = segment.p_offset };
	}
	/* A wait for a server would lose samples. The command's environment is not changed. */
	unsetenv("DEBUGINFOD_URLS");
	image->dwfl = dwfl_begin(&callbacks);
	if (image->code.n && gelf_getclass(elf) == ELFCLASS64)
		image->module = dwfl_report_module(image->dwfl, image->path, low, high);
	if (!image->module) {
		elf_end(elf);
		return;
	}
	dwfl_report_end(image->dwfl, NULL, NULL);
	dwfl_module_info(image->module, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
	*slot = elf;
	image->elf = dwfl_module_getelf(image->module, &bias);
}

struct image *images_get(struct images *images, pid_t pid, const struct mapping *mapping,
			 uint64_t *bias)
{
	int fd = mapping->path[0] == '/' ? open_mapped_file(pid, mapping) : -1;
	struct stat file = { 0 };

	if (mapping->path[0] == '/' && (fd < 0 || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	char *key = xasprintf("%ju %jd.%ld %s", (uintmax_t)file.st_ino, (intmax_t)file.st_mtime,
			      file.st_mtim.tv_nsec, mapping->path);
	size_t n = images->keys.n, index = strset_add(&images->keys, key);

	if (index == n) {
		struct image *fresh = xzalloc(sizeof(*fresh));

		*fresh = (struct image){ xstrdup(mapping->path), file.st_mtime };
		load(fresh, open_elf(fd));
		*ARRAY_PUSH(images->list, n) = fresh;
	}
	free(key);
	if (fd >= 0)
		close(fd);

	struct image *image = images->list[index];

	for (size_t i = 0; image->elf && i < image->code.n; i++) {
		const struct address_range *code = &image->code.list[i];

		*bias = mapping->start - mapping->offset + code->value - code->start;
		if (mapping->offset < code->value + (code->end - code->start))
			return image;
	}
	return NULL;
}

static void close_image(struct image *image)
{
	for (size_t i = 0; image->rules && i < N_RULES; i++)
		free(image->rules[i].rule.frame);
	free(image->rules);
	free(image->dynamic.slots.list);
	free(image->symbols.ranges.list);
	lines_free(image->lines);
	free(image->functions.list);
	free(image->code.list);
	dwfl_end(image->dwfl);
	free(image->path);
	free(image);
}

void images_close(struct images *images)
{
	for (size_t i = 0; i < images->keys.n; i++)
		close_image(images->list[i]);
	free(images->list);
	strset_free(&images->keys);
	*images = (struct images){ .generation = images->generation + 1 };
}

const uint8_t *image_code(const struct image *image, uint64_t address, size_t n)
{
	const struct address_range *code = ranges_find(&image->code, address);

	return code && n <= code->end - address
		       ? image->bytes + code->value + (address - code->start)
		       : NULL;
}

Elf_Scn *image_section(const struct image *image, const char *name)
{
	size_t strings = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(image->elf, &strings);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(image->elf, strings, header.sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

struct line_index *image_lines(struct image *image)
{
	if (!image->lines)
		image->lines = lines_new(image->module);
	return image->lines;
}

const struct cfi_rule *image_rule(struct image *image, uint64_t address)
{
	if (!image->rules) {
		image->rules = xcalloc(N_RULES, sizeof(*image->rules));
		image->has_debug_frame = image_section(image, ".debug_frame");
	}
	struct cached_rule *cached = &image->rules[address % N_RULES];
	Dwarf_Frame *frame = NULL;
	Dwarf_Addr bias;

	if (cached->address != address) {
		free(cached->rule.frame);
		*cached = (struct cached_rule){ address };
		if (dwarf_cfi_addrframe(dwfl_module_eh_cfi(image->module, &bias), address,
					&frame) &&
		    image->has_debug_frame)
			dwarf_cfi_addrframe(dwfl_module_dwarf_cfi(image->module, &bias), address,
					    &frame);
		cached->exists = frame && cfi_compile(frame, &cached->rule);
	}
	return cached->exists ? &cached->rule : NULL;
}

/* Of the encodings in .eh_frame, compilers use only these for a function's start and length. */
static void add_function(struct image *image, const Dwarf_FDE *fde, uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;
	size_t size = (size_t)(fde->end - fde->start);
	int32_t narrow[2];
	int64_t wide[2];

	if ((encoding & 7) == DW_EH_PE_udata4 && size >= sizeof(narrow)) {
		memcpy(narrow, fde->start, sizeof(narrow));
		wide[0] = narrow[0];
		wide[1] = narrow[1];
	} else if (size >= sizeof(wide)) {
		memcpy(wide, fde->start, sizeof(wide));
	} else {
		return;
	}
	base += (uint64_t)wide[0];
	ranges_add(&image->functions, base, base + (uint64_t)wide[1], 1);
}

static void read_functions(struct image *image)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(image->elf, NULL);
	Elf_Scn *section = image_section(image, ".eh_frame");
	Elf_Data *data = elf_rawdata(section, NULL);
	Dwarf_CFI_Entry entry, cie;
	Dwarf_Off next, unused;
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
	     at = next) {
		if (dwarf_cfi_cie_p(&entry) ||
		    dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) ||
		    !dwarf_cfi_cie_p(&cie))
			continue;
		size_t n = strchr(cie.cie.augmentation, 'R') ? cie.cie.augmentation_data_size : 0;

		/* In "zR", "zRS" and "zPLR" alike, the byte for R comes last. */
		add_function(image, &entry.fde,
			     n ? cie.cie.augmentation_data[n - 1] : DW_EH_PE_absptr,
			     header.sh_addr + (uint64_t)(entry.fde.start - (uint8_t *)data->d_buf));
	}
	ranges_sort(&image->functions);
}

struct address_range image_function(struct image *image, uint64_t address)
{
	if (!image->knows_functions)
		read_functions(image);
	image->knows_functions = true;

	const struct address_range *list = image->functions.list;
	size_t n = ranges_count_up_to(&image->functions, address);
	struct address_range gap = { .start = n ? list[n - 1].end : image->code.list->start,
				     .end = n < image->functions.n ? list[n].start : UINT64_MAX };

	return n && address < list[n - 1].end ? list[n - 1] : gap;
}

/* Of aliases, a caller has most likely written "malloc", not "__libc_malloc", and "dgemm_". */
static uint64_t rank_of(const char *name, const GElf_Sym *symbol)
{
	size_t length = MIN(strcspn(name, "@"), 255); /* without its version */
	const bool preferences[] = { symbol->st_size > 0,
				     GELF_ST_BIND(symbol->st_info) != STB_LOCAL,
				     name[0] != '_',
				     name[0] && name[1] != '_',
				     islower((unsigned char)name[0]),
				     length && name[length - 1] == '_' };
	uint64_t rank = 0;

	for (size_t i = 0; i < ARRAY_SIZE(preferences); i++)
		rank = rank << 1 | preferences[i];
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

static struct symbol_table *load_symbols(struct image *image)
{
	struct symbol_table *symbols = &image->symbols;
	GElf_Sym symbol;

	if (symbols->loaded)
		return symbols;
	symbols->loaded = true;
	for (int i = dwfl_module_getsymtab(image->module) - 1; i > 0; i--)
		if (get_symbol(image, (uint64_t)i, &symbol) &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			/* Assembly often leaves the size out. */
			ranges_add(&symbols->ranges, symbol.st_value,
				   symbol.st_size ? symbol.st_value + symbol.st_size
						  : image_function(image, symbol.st_value).end,
				   (uint64_t)i);
	ranges_sort(&symbols->ranges);
	return symbols;
}

const char *image_symbol(struct image *image, uint64_t address)
{
	const struct address_ranges *ranges = &load_symbols(image)->ranges;
	size_t n = ranges_count_up_to(ranges, address);
	const char *best = NULL;
	uint64_t best_rank = 0;
	GElf_Sym symbol;

	for (size_t i = n; i-- > 0 && ranges->list[i].start == ranges->list[n - 1].start;) {
		const char *name = get_symbol(image, ranges->list[i].value, &symbol);

		if (name && address < ranges->list[i].end && rank_of(name, &symbol) >= best_rank) {
			best = name;
			best_rank = rank_of(name, &symbol);
		}
	}
	return best;
}

uint64_t image_main(struct image *image)
{
	struct symbol_table *symbols = load_symbols(image);
	GElf_Sym symbol;

	for (size_t i = 0; i < symbols->ranges.n && !symbols->knows_main; i++) {
		const char *name = get_symbol(image, symbols->ranges.list[i].value, &symbol);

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

bool image_is_stripped(struct image *image)
{
	const char *debug_file = NULL;

	load_symbols(image);
	dwfl_module_info(image->module, NULL, NULL, NULL, NULL, NULL, NULL, &debug_file);
	return !debug_file && !image_section(image, ".symtab");
}

static bool open_linked(const struct image *image, const char *name, struct linked_section *out)
{
	Elf_Scn *section = image_section(image, name);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return false;
	Elf_Scn *symbols = elf_getscn(image->elf, header.sh_link);

	*out = (struct linked_section){ .elf = image->elf,
					.data = elf_getdata(section, NULL),
					.symbols = elf_getdata(symbols, NULL),
					.strings = gelf_getshdr(symbols, &header) ? header.sh_link
										  : 0 };
	return out->data && out->data->d_buf;
}

static const char *get_dynamic_symbol(const struct linked_section *linked, size_t index,
				      GElf_Sym *symbol)
{
	return index <= INT32_MAX && gelf_getsym(linked->symbols, (int)index, symbol)
		       ? elf_strptr(linked->elf, linked->strings, symbol->st_name)
		       : NULL;
}

static struct dynamic_symbols *load_dynamic(struct image *image)
{
	struct dynamic_symbols *dynamic = &image->dynamic;

	if (dynamic->loaded)
		return dynamic;
	dynamic->loaded = true;
	dynamic->gnu = open_linked(image, ".gnu.hash", &dynamic->hash);
	dynamic->has_hash = dynamic->gnu || open_linked(image, ".hash", &dynamic->hash);
	return dynamic;
}

/* Any other kind of slot is a variable, which the program may have changed. */
static void add_slots(struct image *image, const char *section, struct address_ranges *slots)
{
	struct linked_section linked;
	GElf_Rela entry;

	if (!open_linked(image, section, &linked))
		return;
	for (int i = 0; gelf_getrela(linked.data, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info);

		if (type == R_X86_64_IRELATIVE || type == R_X86_64_JUMP_SLOT ||
		    type == R_X86_64_GLOB_DAT)
			ranges_add(slots, entry.r_offset, entry.r_offset + 1,
				   GELF_R_SYM(entry.r_info));
	}
}

const char *image_import(struct image *image, uint64_t slot)
{
	struct dynamic_symbols *dynamic = load_dynamic(image);
	GElf_Sym symbol;

	if (!dynamic->knows_slots) {
		add_slots(image, ".rela.dyn", &dynamic->slots);
		add_slots(image, ".rela.plt", &dynamic->slots);
		ranges_sort(&dynamic->slots);
		dynamic->knows_slots = true;
	}
	const struct address_range *found = ranges_find(&dynamic->slots, slot);

	return !found	      ? NULL
	       : found->value ? get_dynamic_symbol(&dynamic->hash, found->value, &symbol)
			      : "";
}

static uint32_t word_at(const struct linked_section *table, size_t index)
{
	uint32_t word = 0;

	if (index < table->data->d_size / sizeof(word))
		memcpy(&word, (const char *)table->data->d_buf + index * sizeof(word),
		       sizeof(word));
	return word;
}

/* Looks the name up in the file's hash table, as ld.so does. */
size_t image_exports(struct image *image, const char *name, GElf_Sym *out, size_t most)
{
	struct linked_section table = load_dynamic(image)->hash;
	bool gnu = image->dynamic.gnu;
	size_t n_buckets = image->dynamic.has_hash ? word_at(&table, 0) : 0;

	if (!n_buckets)
		return 0;
	/* The GNU table has two more words of header, and a filter of 64-bit words. */
	size_t buckets = gnu ? 4 + 2 * (size_t)word_at(&table, 2) : 2;
	size_t chains = buckets + n_buckets - (gnu ? word_at(&table, 1) : 0), n = 0;
	size_t index =
		word_at(&table, buckets + (gnu ? elf_gnu_hash(name) : elf_hash(name)) % n_buckets);

	for (size_t steps = table.data->d_size; index && n < most && steps; steps--) {
		const char *found = get_dynamic_symbol(&table, index, &out[n]);
		uint32_t chain = word_at(&table, chains + index);

		n += found && strcmp(found, name) == 0 && out[n].st_shndx != SHN_UNDEF;
		index = !gnu ? chain : chain & 1 ? 0 : index + 1;
	}
	return n;
}
