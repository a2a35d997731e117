/* Gives libdw a sample's registers and stack, and each file when a frame first lies in it. */
#include "client/profile/unwind.h"

#include "base/alloc.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#define MOST_FRAMES 256

struct unwinder {
	pid_t pid;
	const struct space *space;
	Dwfl *dwfl;
	uint64_t version; /* of the space, when dwfl was begun */
	bool attached;

	/* The walk in progress. */
	const struct sample *sample;
	unwinder_frame_fn *visit;
	void *context;
	size_t depth;
	bool satisfied, broken;
};

/* The process may be in a container, or gone by now. */
static int open_mapped_file(pid_t pid, const char *path)
{
	char *inside = xasprintf("/proc/%d/root%s", pid, path);
	int fd = open(inside, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	free(inside);
	return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Holds no descriptor, since each rank has its own copy of each library. */
static Elf *open_elf(pid_t pid, const struct mapping *mapping)
{
	if (mapping->path[0] != '/') {
		/* Every process has the same vDSO. NOLINTNEXTLINE(performance-no-int-to-ptr) */
		Elf64_Ehdr *vdso = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

		return vdso ? elf_memory((char *)vdso,
					 vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize)
			    : NULL;
	}
	int fd = open_mapped_file(pid, mapping->path);

	if (fd < 0)
		return NULL;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	elf_cntl(elf, ELF_C_FDREAD);
	close(fd);
	return elf;
}

/* Where the whole file lies, given where a part of its code does. */
static bool find_extent(Elf *elf, const struct mapping *mapping, uint64_t *start, uint64_t *end)
{
	uint64_t low = UINT64_MAX, high = 0, bias = 0;
	bool found = false;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		low = MIN(low, segment.p_vaddr & -segment.p_align);
		high = MAX(high, segment.p_vaddr + segment.p_memsz);
		if (!found && segment.p_flags & PF_X &&
		    mapping->offset < segment.p_offset + segment.p_filesz) {
			bias = mapping->start - mapping->offset + segment.p_offset -
			       segment.p_vaddr;
			found = true;
		}
	}
	*start = low + bias;
	*end = high + bias;
	return found;
}

static bool load_module(struct unwinder *unwinder, const struct mapping *mapping, uint64_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);
	uint64_t start = 0, end = 0;
	void **slot;

	/* For an address between two modules, libdw may give the lower one. */
	if (module)
		dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
	if (address >= start && address < end)
		return true;

	Elf *elf = open_elf(unwinder->pid, mapping);

	module = NULL;
	if (elf && find_extent(elf, mapping, &start, &end) && address >= start && address < end) {
		dwfl_report_begin_add(unwinder->dwfl);
		module = dwfl_report_module(unwinder->dwfl, mapping->path, start, end);
		dwfl_report_end(unwinder->dwfl, NULL, NULL);
	}
	if (module) {
		dwfl_module_info(module, &slot, NULL, NULL, NULL, NULL, NULL, NULL);
		*slot = elf;
		dwfl_module_getelf(module, &start); /* calls hand_over_elf() */
		elf = *slot;
		*slot = NULL;
	}
	elf_end(elf);
	return module != NULL;
}

static int hand_over_elf(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
			 char **path, Elf **elf)
{
	*elf = *slot;
	*slot = NULL;
	return -1;
}

/* libdw's own search may ask a debuginfod server, and unwinding needs no debug files. */
static int no_debug_file(Dwfl_Module *module, void **slot, const char *name, Dwarf_Addr base,
			 const char *path, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

static pid_t next_thread(Dwfl *dwfl, void *unwinder, void **thread)
{
	if (*thread)
		return 0;
	*thread = unwinder;
	return dwfl_pid(dwfl);
}

static bool read_stack(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct unwinder *unwinder = context;
	const struct sample *sample = unwinder->sample;
	uint64_t offset = address - sample->sp;

	/* In an epilogue, the tables still name the slots of registers that have been popped. */
	if (address < sample->sp)
		return false;
	if (offset > sample->stack_size || sample->stack_size - offset < sizeof(*word)) {
		unwinder->broken = true; /* libdw would take that for the start of the thread */
		return false;
	}
	memcpy(word, sample->stack + offset, sizeof(*word));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct sample *sample = ((struct unwinder *)context)->sample;

	dwfl_thread_state_register_pc(thread, sample->pc);
	return dwfl_thread_state_registers(thread, 0, (unsigned)sample->n_registers,
					   sample->registers);
}

static bool enter_frame(struct unwinder *unwinder, uint64_t address)
{
	const struct mapping *mapping = space_find(unwinder->space, address);

	unwinder->satisfied = !unwinder->visit(unwinder->context, address, mapping);
	return !unwinder->satisfied && mapping && unwinder->dwfl &&
	       load_module(unwinder, mapping, address);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr pc;

	if (unwinder->depth++ == 0) /* entered before the walk */
		return DWARF_CB_OK;
	if (unwinder->depth > MOST_FRAMES || !dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	return enter_frame(unwinder, pc - 1) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

struct unwinder *unwinder_new(pid_t pid, const struct space *space)
{
	struct unwinder *unwinder = xzalloc(sizeof(*unwinder));

	unwinder->pid = pid;
	unwinder->space = space;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		dwfl_end(unwinder->dwfl);
	free(unwinder);
}

bool unwinder_walk(struct unwinder *unwinder, const struct sample *sample, unwinder_frame_fn *visit,
		   void *context)
{
	static const Dwfl_Callbacks files = { hand_over_elf, no_debug_file };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_stack,
						       .set_initial_registers = set_registers };

	if (!unwinder->dwfl || unwinder->version != unwinder->space->version) {
		dwfl_end(unwinder->dwfl);
		unwinder->dwfl = dwfl_begin(&files);
		unwinder->version = unwinder->space->version;
		unwinder->attached = false;
	}
	unwinder->sample = sample;
	unwinder->visit = visit;
	unwinder->context = context;
	unwinder->depth = 0;
	unwinder->broken = false;
	if (!enter_frame(unwinder, sample->pc) || !sample->n_registers)
		return unwinder->satisfied;
	/* This needs a module, to learn the architecture from. */
	if (!unwinder->attached)
		unwinder->attached =
			dwfl_attach_state(unwinder->dwfl, NULL, unwinder->pid, &threads, unwinder);

	int status = dwfl_getthread_frames(unwinder->dwfl, unwinder->pid, take_frame, unwinder);

	return unwinder->satisfied || (status == 0 && !unwinder->broken);
}
