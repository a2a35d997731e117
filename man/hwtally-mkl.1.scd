hwtally-mkl(1)

# NAME

hwtally-mkl - summarise MKL_VERBOSE logs

# SYNOPSIS

*hwtally mkl* [*-n* _N_] [*--format* table|json|csv] [_FILE_]...

*hwtally run --mkl* [_OPTION_]... [*--*] _CMD_ [_ARG_]...

# DESCRIPTION

With *MKL_VERBOSE=1* in its environment, Intel's Math Kernel Library prints a record for each call.
*hwtally mkl* adds these up. It needs neither a daemon nor MKL. It reads standard input if there is
no _FILE_, or for *-*, and knows gzip, bzip2, xz and zstd by their first bytes. If standard error is
a terminal, it shows its progress there.

The tables are a summary; BLAS and LAPACK by routine, by shape, and their slowest calls; FFTs by
shape, and their slowest calls; and, where the log has them, unresolved shapes, ranks and GPUs. A
_shape_ is a routine with those of its arguments that are no addresses. A _share_ is of the time of
all resolved calls, in which threads that call MKL at once each count. A last row, *other*, makes up
the total.

Each logged time includes an overhead of the log, which is microseconds in a virtual machine. Where
the log or a measurement shows how large it is, it is taken off. A shape whose calls are too short
to tell from it is _unresolved_: it has only an upper bound for its time, and no share or rate.

Ranks come from the prefixes of *mpirun --tag-output*, *mpiexec -prepend-rank* and *srun --label*.
With several files, calls without a prefix go by their file.

# OPTIONS

*-n*, *--rows* _N_
	The rows in each table, up to 10000. The default is 10, but JSON and CSV then list 1000
	routines, shapes and ranks.

*--format* table|json|csv
	See *MACHINE FORMATS*.

# ARGUMENTS AND OPERATION COUNTS

The argument names of the BLAS and of common LAPACK and ScaLAPACK routines are built in. Others come
from the headers under *MKLROOT*, if that is set, and are otherwise *arg1*, *arg2* and so on. MKL
logs CBLAS and LAPACKE calls as Fortran ones: a row-major GEMM has m and n, and its transposes,
swapped.

GFLOP/s is the standard operation count over MKL's own time, not a reading of the hardware. BLAS
and LAPACK counts follow LAPACK Working Note 41, in which a complex multiplication is 6 operations
and an addition 2. An FFT of N points is 5 N log2 N, or half that if it is real. A process's first
call includes MKL's start, which takes milliseconds.

These have no count: eigenvalue, SVD and least-squares drivers; band routines; copies; ScaLAPACK;
batches of several groups; and factorisations that end with info > 0. The mark *~* says that a rate
leaves such calls out. Workspace queries and rejected calls count as calls, but are in no rate.

Calls on a GPU are rows of their own. MKL times them only with *MKL_VERBOSE=2*; otherwise their time
is missing.

# DAMAGED LOGS

Prefixes, decimal commas, CRLF and the program's own text before a record change no total. Records
that Open MPI has cut with its tags are joined again. A record that other output has torn apart is
left out, and counted.

An archive that is cut off or damaged gives the summary of what could be unpacked, and fails. For
xz, zstd and bzip2, that ends up to a block before the cut: 64 KB, 128 KB and 900 KB. Of these, only
xz's can be had, with *xz -dc* _FILE_ *| hwtally mkl*. Input that joins logs with different
compression, or with and without, fails likewise.

# LIMITS

Past 100000 shapes, 100000 ranks or 4000 routines, or 8 MB of names for one of these, new ones go to
*other*, with a note. Calls and times stay exact, and so do FLOPs but for the routines past the
limit. A record may have 2048 bytes, and the first 64 GPUs get a row. Memory does not depend on the
log's length, but *xz -9* and *zstd --long* need their own 64 MB or more to unpack.

# MACHINE FORMATS

JSON is one object. It and each row of its lists *kinds*, *routines*, *shapes*, *slowest*, *ranks*,
*gpus* and *unresolved* have:

*calls*, *seconds*
	All calls, and the time of the resolved ones; and in a row, *share*, from 0 to 1. A figure
	that is not known is null.

*unresolved_calls*, *unresolved_seconds*
	The calls that are too short for the log, and an upper bound for their time.

*overhead_seconds*
	What was taken off. With *seconds* and *unresolved_seconds* it makes up the logged time.

*flops*, *counted_calls*
	The operations, and the number of calls that have a count.

*flop_rate*, *rated_seconds*
	FLOP/s of the calls with both a count and a resolved time, and that time.

*no_work_calls*, *untimed_calls*
	Queries and rejected calls; calls without a time.

Routines have *name*, *kind* (*blas_lapack* or *fft*) and *device* (*cpu* or *gpu*). Shapes, also
the unresolved ones, add *call* and *arguments*, and the slowest calls *threads*, *rank*, *line* and, with several files,
*file*. The row for the rest has *"other": true*. The object also has *skipped_lines*, the number of
torn records; *processes*, the number of MKL's banners; *versions*; *notes*; and *incomplete*, after
a read error.

CSV has the same rows under one header. The column *table* is the name of the list, or *total*.
Notes go to standard error.

# RUN --MKL

*hwtally run --mkl* sends the log of the command, with its threads, children and local MPI ranks, to
a file in *TMPDIR* or */tmp*. It reads the file as it grows, frees the space that it has read, and
removes the file at the end. If that disk is seen to be full, a note says that calls may be missing.
The command's output stays as it was. *MKL_VERBOSE=2* is kept. If
*MKL_VERBOSE_OUTPUT_FILE* is set, a copy of the log is appended there, or by one of several ranks to
_NAME_._RANK_._EXT_. That must not be an input of the command, a saved report or another output.

The report gets the row *time.mkl* for the resolved calls, whose coverage is their least share of the
time in MKL, and *time.mkl_unresolved_max* for the upper bound on the rest. It also gets a summary,
which in JSON is the object above under *mkl*, with 200 shapes and up to 200 unresolved ones more.
*hwtally report* merges these. A report in CSV has only the rows. The times in a report that was saved
without *overhead_seconds* include the overhead, and a note says so.

MKL's records name no process. For a view by rank, and for ranks on other hosts, put
*hwtally run --mkl --output-dir* inside the launcher. A process on another host that inherits the
variables, or one that outlives the command, leaves a file hwtally-mkl.XXXXXX that is not counted.

# EXIT STATUS

0, even with torn records; 2 for wrong usage; or 1 if there are no MKL_VERBOSE lines or a file
cannot be read to its end.

# SEE ALSO

*hwtally*(1), *hwtally-run*(1)
