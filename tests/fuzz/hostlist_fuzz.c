/* Lists of hosts, expanded and folded again. Nothing here connects. */
#include "client/fetch/hosts/hostlist.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct text folded = { 0 };
	struct hostlist list;
	struct strset names = { 0 };
	struct error err;

	if (hostlist_parse(&list, text, &err) == 0)
		hostlist_fold(&list.names, &folded);
	if (list.names.n > HOSTLIST_MAX)
		abort();
	if (hostlist_expand(&names, text, &err) == 0)
		hostlist_fold(&names, &folded);
	strset_free(&names);
	hostlist_free(&list);
	text_free(&folded);
	free(text);
	return 0;
}
