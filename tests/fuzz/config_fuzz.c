/* The configuration file. */
#include "daemon/config.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	struct config config;
	struct error err;

	config_init(&config);
	if (ini_text_parse("fuzz.conf", text, config_set, &config, &err) < 0 && !err.code)
		abort();
	config_free(&config);
	free(text);
	return 0;
}
