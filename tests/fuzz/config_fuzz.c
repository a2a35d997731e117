/* The small files of the daemon: any bytes as its configuration, a token and its saved pauses. */
#include "base/token.h"
#include "daemon/config.h"
#include "daemon/sampling/pauses.h"
#include "tests/support/fake_host.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_configuration(const char *text)
{
	struct config config;
	struct error err;

	config_init(&config);
	if (ini_text_parse("fuzz.conf", text, config_set, &config, &err) < 0 && !err.code)
		abort();
	config_free(&config);
}

static void read_token(const char *path)
{
	char *token = NULL;
	struct error err;

	/* It goes into a header. */
	if (token_read(path, &token, &err) == 0)
		assert(*token && !strpbrk(token, " \r\n"));
	free(token);
}

static void read_pauses(const char *path)
{
	struct fake_host *fake = fake_host_new();
	struct pause *list;

	fake_host_set(fake, "boot", "/proc/sys/kernel/random/boot_id");
	struct pauses *pauses = pauses_open(&fake->host, path);
	size_t n = pauses_list(pauses, &list);

	assert(n <= PAUSES_MAX);
	free(list);
	pauses_free(pauses);
	fake_host_free(fake);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("fuzz", 0);
	char *text = fuzz_string(data, size), *path = xasprintf("/proc/self/fd/%d", fd);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	read_configuration(text);
	read_token(path);
	if (*text == '{')
		read_pauses(path);
	close(fd);
	free(path);
	free(text);
	return 0;
}
