/* Times, durations, sizes, addresses and lists, and the escapes for any text. */
#include "base/idset.h"
#include "base/timestamp.h"
#include "daemon/address.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct idset ids = { 0 };
	struct text out = { 0 };
	struct address address;
	struct error err;
	uint64_t bytes;
	int64_t ns;

	if (timestamp_parse(text, 50 * YEAR_NS, TIMESTAMP_ZONE_LOCAL, &ns, &err) == 0)
		text_add(&out, timestamp_format(ns).text);
	if (timestamp_parse_end("11:30", text, 50 * YEAR_NS, TIMESTAMP_ZONE_LOCAL, &ns, &err) == 0)
		text_add(&out, timestamp_format(ns).text);
	if (parse_long_duration(text, &ns, &err) == 0)
		text_add(&out, duration_format(ns).text);
	if (parse_duration(text, &ns, &err) == 0)
		text_add(&out, duration_format(ns).text);
	if (parse_size(text, &bytes, &err) == 0)
		text_add_number(&out, (double)bytes);
	if (address_parse(text, &address, &err) == 0)
		free(address_format(&address));
	if (idset_parse(&ids, text, &err) == 0)
		idset_format(&ids, "cpu", &out);
	text_add_json(&out, text);
	text_add_csv(&out, text);
	text_add_printable(&out, text);
	text_free(&out);
	idset_free(&ids);
	free(text);
	return 0;
}
