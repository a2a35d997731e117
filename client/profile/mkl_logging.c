/*
 * With the log on, each routine of MKL's interface reads the clock, does its work, reads the clock
 * again, formats its arguments and prints the record. The names are those of MKL 2025.3.
 */
#include "client/profile/mkl_logging.h"

#include "base/text.h"

static bool serves_only_the_log(const struct place *frame)
{
	static const char *const names[] = {
		"mkl_serv_print_verbose_", "mkl_serv_iface_print_verbose_", "dfti_compute_verbose",
		"mkl_dft_dfti_verbose",	   "generate_verbose_string_",	    NULL
	};

	return name_starts_with_any(frame->function, names);
}

static bool reads_clock(const struct place *frame)
{
	static const char *const names[] = { "mkl_serv_dsecnd", "mkl_serv_iface_dsecnd", NULL };

	return name_starts_with_any(frame->function, names);
}

static bool formats(const struct place *frame)
{
	return frame->function && string_after(frame->function, "mkl_serv_snprintf_s");
}

/*
 * The program may call dsecnd() itself, and PARDISO times its phases with it. Only in a program
 * with a static MKL and no source lines can the user's frames not be told from MKL's.
 */
static bool is_logged_routine(const struct place *caller, const struct place *callee)
{
	static const char *const others[] = { "mkl_pds_", "dsecnd", NULL };
	bool in_mkl = caller->library == callee->library ||
		      (caller->library && string_after(caller->library, "libmkl_"));

	return in_mkl && !caller->path && !name_starts_with_any(caller->function, others);
}

/* Such a routine only hands its work on. Its own time goes into clearing and filling the record. */
static bool is_in_body(const struct strset *routines, const struct place *const *frames, size_t n)
{
	static const char *const helpers[] = { "memset", "__memset", "[PLT]", NULL };
	const char *function =
		frames[n > 1 && name_starts_with_any(frames[0]->function, helpers)]->function;

	return function && strset_has(routines, function);
}

bool mkl_logging_is_in(struct strset *routines, const struct place *const *frames, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		const struct place *frame = frames[i];

		if (serves_only_the_log(frame))
			return true;
		if (i + 1 == n || !(reads_clock(frame) || formats(frame)) ||
		    !is_logged_routine(frames[i + 1], frame))
			continue;
		if (formats(frame) && frames[i + 1]->function)
			strset_add(routines, frames[i + 1]->function);
		return true;
	}
	return is_in_body(routines, frames, n);
}
