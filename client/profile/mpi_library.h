/* Knows the shared libraries of Open MPI, MPICH, Intel MPI and their relatives by name. */
#pragma once

enum mpi_library {
	MPI_LIBRARY_NONE,
	MPI_LIBRARY_SUPPORT,   /* part of an MPI, but its launcher maps it too */
	MPI_LIBRARY_INTERFACE, /* has the MPI calls, for any language */
};

enum mpi_library mpi_library_of(const char *path);
