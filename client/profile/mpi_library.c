/* The file names of MPI libraries. */
#include "client/profile/mpi_library.h"

#include "base/strset.h"

#include <string.h>

enum mpi_library mpi_library_of(const char *path)
{
	/*
	 * How each name starts. A bare "libmpi" would take in libmpir, which is for arithmetic.
	 * "libmpi_" is for Open MPI's bindings, and vendors' builds.
	 */
	static const char *const interfaces[] = { "libmpi.so",	  "libmpi_",	"libmpich",
						  "libmpicxx.so", "libmpifort", NULL };
	static const char *const support[] = { "libopen-pal.so", "libopen-rte.so", NULL };
	const char *name = basename(path);

	if (name_starts_with_any(name, interfaces))
		return MPI_LIBRARY_INTERFACE;
	return name_starts_with_any(name, support) ? MPI_LIBRARY_SUPPORT : MPI_LIBRARY_NONE;
}
