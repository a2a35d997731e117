/* Parses the URL of a daemon, or lists the default endpoints. */
#include "client/fetch/endpoint.h"

#include "base/parse.h"
#include "base/paths.h"
#include "client/fetch/url.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#define SYSTEM_SOCKET PATHS_SYSTEM_RUN_DIR "/" PATHS_SOCKET_NAME
#define LONGEST_SOCKET_PATH (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)

static int not_a_url(const char *url, struct error *err)
{
	/* What stands before an @ may be a password. */
	const char *at = strrchr(url, '@');

	return error_mistake(err, "bad_url",
			     "'%.200s' is not a URL such as unix:%s or http://HOST:" PATHS_TCP_PORT,
			     at ? at : url, *url == '/' ? url : SYSTEM_SOCKET);
}

static int add_socket(struct endpoints *endpoints, const char *path, struct error *err)
{
	if (!*path)
		return not_a_url("unix:", err);
	if (strlen(path) > LONGEST_SOCKET_PATH)
		return error_mistake(
			err, "bad_url",
			"the socket path %.200s is longer than Linux's limit of %zu bytes", path,
			LONGEST_SOCKET_PATH);

	struct endpoint *endpoint = &endpoints->list[endpoints->n++];
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	*endpoint = (struct endpoint){ .name = xasprintf("unix:%s", path),
				       .base = xstrdup("http://localhost"),
				       .socket = xstrdup(path),
				       .local = true,
				       .address_size = sizeof(address) };
	memcpy(address.sun_path, path, strlen(path) + 1);
	memcpy(&endpoint->address, &address, sizeof(address));
	return 0;
}

static void add_default_port(struct endpoints *endpoints)
{
	struct endpoint *endpoint = &endpoints->list[endpoints->n++];
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)strtol(PATHS_TCP_PORT, NULL, 10)),
		.sin_addr = { htonl(INADDR_LOOPBACK) },
	};

	*endpoint = (struct endpoint){ .name = xstrdup("http://" PATHS_TCP_ADDRESS),
				       .base = xstrdup("http://" PATHS_TCP_ADDRESS),
				       .local = true,
				       .address_size = sizeof(address) };
	memcpy(&endpoint->address, &address, sizeof(address));
}

static char *url_without_slash(CURLU *url)
{
	char *text = url_part(url, CURLUPART_URL);

	for (size_t n = text ? strlen(text) : 0; n && text[n - 1] == '/'; n--)
		text[n - 1] = '\0';
	return text;
}

static int add_tcp(struct endpoints *endpoints, const char *text, struct error *err)
{
	bool bare = !strstr(text, "://");
	bool tls = strncasecmp(text, "https://", 8) == 0;
	char *whole = xasprintf("%s%s", bare ? "http://" : "", text);
	CURLU *url = curl_url();
	int status = 0;

	if ((!tls && strncasecmp(whole, "http://", 7) != 0) || *text == '/' ||
	    strpbrk(text, "?#") || curl_url_set(url, CURLUPART_URL, whole, 0) != CURLUE_OK ||
	    (bare && !url_has(url, CURLUPART_PORT, NULL))) {
		status = not_a_url(text, err);
	} else {
		struct endpoint *endpoint = &endpoints->list[endpoints->n++];

		*endpoint = (struct endpoint){ .base = url_without_slash(url),
					       .local = url_is_loopback(url),
					       .tls = tls };
		curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
		endpoint->name = url_without_slash(url);
	}
	curl_url_cleanup(url);
	free(whole);
	return status;
}

int endpoints_init(struct endpoints *endpoints, const char *url, struct error *err)
{
	*endpoints = (struct endpoints){ 0 };
	if (url) {
		const char *path = string_after(url, "unix:");

		return path ? add_socket(endpoints, path, err) : add_tcp(endpoints, url, err);
	}
	char *folder = paths_run_dir();
	char *own = xasprintf("%s/" PATHS_SOCKET_NAME, folder);
	int status = 0;

	/* No daemon can listen at a path that is too long. */
	if (strcmp(own, SYSTEM_SOCKET) != 0 && strlen(own) <= LONGEST_SOCKET_PATH)
		status = add_socket(endpoints, own, err);
	free(own);
	free(folder);
	if (status == 0)
		status = add_socket(endpoints, SYSTEM_SOCKET, err);
	if (status == 0)
		add_default_port(endpoints);
	return status;
}

void endpoints_free(struct endpoints *endpoints)
{
	for (size_t i = 0; i < endpoints->n; i++) {
		free(endpoints->list[i].name);
		free(endpoints->list[i].base);
		free(endpoints->list[i].socket);
	}
	endpoints->n = 0;
}
