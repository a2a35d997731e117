/* Keeps the daemon's resident set to what it goes on using. */
#include "daemon/resident.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* What the dynamic linker has relocated lies in a writable segment, even once it is protected. */
static int release(struct dl_phdr_info *object, size_t size, void *context)
{
	size_t page = (size_t)getpagesize();

	/* The program itself has no path here, nor has the vDSO. */
	for (size_t i = 0; *object->dlpi_name == '/' && i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t end = (start + segment->p_filesz) / page * page;

		start = roundup(start, page);
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			// NOLINTNEXTLINE(performance-no-int-to-ptr): ELF has addresses as numbers
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void resident_release_library_pages(void)
{
	dl_iterate_phdr(release, NULL);
}
