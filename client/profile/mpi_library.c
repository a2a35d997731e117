/* The file names of MPI libraries. */
#include "client/profile/mpi_library.h"

#include "base/text.h"

#include <string.h>

/* How each name starts. A bare "libmpi" would take in libmpir, which is for arithmetic. */
static const struct {
	const char *start;
	enum mpi_library kind;
} names[] = {
	{ "libmpi.so", MPI_LIBRARY_INTERFACE },
	{ "libmpi_", MPI_LIBRARY_INTERFACE }, /* Open MPI's bindings, and vendors' builds */
	{ "libmpich", MPI_LIBRARY_INTERFACE },
	{ "libmpicxx.so", MPI_LIBRARY_INTERFACE },
	{ "libmpifort", MPI_LIBRARY_INTERFACE },
	{ "libopen-pal.so", MPI_LIBRARY_SUPPORT },
	{ "libopen-rte.so", MPI_LIBRARY_SUPPORT },
};

enum mpi_library mpi_library_of(const char *path)
{
	const char *name = basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (string_after(name, names[i].start))
			return names[i].kind;
	return MPI_LIBRARY_NONE;
}
