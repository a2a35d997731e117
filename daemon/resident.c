/* Keeps the daemon's resident set to what it goes on using. */
#include "daemon/resident.h"

#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static bool has_text_relocations(const struct dl_phdr_info *object)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
			continue;
		// NOLINTNEXTLINE(performance-no-int-to-ptr): ELF has addresses as numbers
		const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);

		for (; entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == DT_TEXTREL ||
			    (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
				return true;
	}
	return false;
}

/* Without text relocations, all that the dynamic linker has changed lies in writable segments. */
static int release(struct dl_phdr_info *object, size_t size, void *context)
{
	size_t page = (size_t)getpagesize();

	/* The program itself has no path here, nor has the vDSO. */
	if (*object->dlpi_name != '/' || has_text_relocations(object))
		return 0;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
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
