/* Whole files and single values, read through any host. */
#include "base/host.h"

#include "base/parse.h"

#include <fcntl.h>
#include <string.h>

static _Thread_local struct error transient_error;

void host_clear_transient_error(void)
{
	transient_error.text[0] = '\0';
}

int host_transient_error(struct error *err)
{
	if (*transient_error.text && err)
		*err = transient_error;
	return *transient_error.text ? -EAGAIN : 0;
}

int host_note_failure(int result, const char *verb, const char *object)
{
	if (!*transient_error.text && (result == -EMFILE || result == -ENFILE ||
				       result == -ENOMEM || result == -EAGAIN || result == -EIO))
		error_format(&transient_error, NULL, -result, "cannot %s %s", verb, object);
	return result;
}

int host_open(struct host *host, const char *path, int flags)
{
	return host_note_failure(host->ops->open(host, path, flags), "open", path);
}

int host_list(struct host *host, const char *path, char ***names)
{
	return host_note_failure(host->ops->list(host, path, names), "list", path);
}

void host_list_free(char **names, int n)
{
	strings_free(names, n > 0 ? (size_t)n : 0);
}

int host_readlink(struct host *host, const char *path, char **target)
{
	return host_note_failure(host->ops->readlink(host, path, target), "follow", path);
}

int host_stat(struct host *host, const char *path, struct stat *info)
{
	return host_note_failure(host->ops->stat(host, path, info), "look up", path);
}

int host_read_start(struct host *host, const char *path, void *buffer, size_t size)
{
	int fd = host_open(host, path, O_RDONLY);

	if (fd < 0)
		return fd;
	int n = (int)host_read(host, fd, buffer, size);

	host_close(host, fd);
	return host_note_failure(n, "read", path);
}

int host_read_file(struct host *host, const char *path, struct text *out, struct error *err)
{
	int fd = host_open(host, path, O_RDONLY);
	char buffer[4096];
	ssize_t n = 0;

	if (fd < 0)
		return error_set(err, fd, "cannot open %s", path);
	text_clear(out);
	while (out->length <= HOST_MAX_FILE_SIZE &&
	       (n = host_read(host, fd, buffer, sizeof(buffer))) > 0)
		text_add_bytes(out, buffer, (size_t)n);
	host_close(host, fd);
	if (n < 0)
		return error_set(err, host_note_failure((int)n, "read", path), "cannot read %s",
				 path);
	if (memchr(out->data, '\0', out->length))
		return error_mistake(err, "bad_file", "%s holds NUL bytes; save it as UTF-8 text",
				     path);
	if (n > 0)
		return error_mistake(err, "bad_file", "%s is larger than %d MiB", path,
				     HOST_MAX_FILE_SIZE >> 20);
	return 0;
}

PRINTF_LIKE(2, 0) static char *read_string(struct host *host, const char *format, va_list args)
{
	char *path = xvasprintf(format, args);
	struct text text = { 0 };
	struct error err;
	char *value = NULL;

	if (host_read_file(host, path, &text, &err) == 0)
		value = xstrdup(string_trim(text.data));
	text_free(&text);
	free(path);
	return value;
}

char *host_read_string(struct host *host, const char *path, ...)
{
	va_list args;

	va_start(args, path);
	char *value = read_string(host, path, args);
	va_end(args);
	return value;
}

int64_t host_read_int(struct host *host, int64_t fallback, const char *path, ...)
{
	va_list args;
	char *end;

	va_start(args, path);
	char *text = read_string(host, path, args);
	va_end(args);
	if (!text)
		return fallback;
	int64_t value = strtoll(text, &end, string_after(text, "0x") ? 16 : 10);

	if (end == text || *end)
		value = fallback;
	free(text);
	return value;
}

bool host_read_idset(struct host *host, struct idset *set, const char *path, ...)
{
	struct error err;
	va_list args;

	va_start(args, path);
	char *text = read_string(host, path, args);
	va_end(args);
	bool found = text && idset_parse(set, text, &err) == 0;

	free(text);
	return found;
}

char *host_boot_id(struct host *host)
{
	for (int attempt = 1;; attempt++) {
		host_clear_transient_error();
		char *id = host_read_string(host, "/proc/sys/kernel/random/boot_id");

		if (id || !host_transient_error(NULL) || attempt == 10)
			return id ? id : xstrdup("");
		host_sleep(host, 100 * MS_NS);
	}
}
