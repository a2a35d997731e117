/* The bytes of /proc/PID/cmdline, which any user chooses. The line must be safe for a terminal. */
#include "base/command.h"
#include "base/text.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *whole = command_from_cmdline((const char *)data, size), *cut = command_cut(whole, 40);

	for (const char *c = cut; *c; c += string_printable_length(c))
		if (!string_printable_length(c) || c - cut >= 40)
			abort();
	free(cut);
	free(whole);
	return 0;
}
