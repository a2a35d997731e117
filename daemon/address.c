/* An address to listen on. */
#include "daemon/address.h"

#include "base/parse.h"

#include <arpa/inet.h>
#include <string.h>

static int parse_unix(const char *path, struct address *address, struct error *err)
{
	size_t length = strlen(path);

	if (!length || length >= sizeof(address->local.sun_path))
		return error_mistake(err, "bad_value",
				     "a socket's path has 1 to %zu bytes, not %zu",
				     sizeof(address->local.sun_path) - 1, length);
	address->local.sun_family = AF_UNIX;
	memcpy(address->local.sun_path, path, length + 1);
	address->size = sizeof(address->local);
	return 0;
}

static bool parse_host(char *host, uint16_t port, struct address *address)
{
	size_t length = strlen(host);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		address->size = sizeof(address->v6);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	address->size = sizeof(address->v4);
	return inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
			 &address->v4.sin_addr) == 1;
}

int address_parse(const char *text, struct address *address, struct error *err)
{
	const char *path = string_after(text, "unix:");
	const char *colon = strrchr(text, ':');
	uint64_t port;

	memset(address, 0, sizeof(*address));
	if (path)
		return parse_unix(path, address, err);

	char *host = xstrndup(text, colon ? (size_t)(colon - text) : 0);
	bool valid = colon && parse_u64(colon + 1, &port, err) == 0 && port <= UINT16_MAX &&
		     parse_host(host, (uint16_t)port, address);

	free(host);
	if (!valid)
		return error_mistake(
			err, "bad_value",
			"'%.120s' is not an address such as 127.0.0.1:7460, [::1]:7460 "
			"or unix:/run/hwtally/api.sock",
			text);
	return 0;
}

bool address_is_local(const struct address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
	return address->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

char *address_format(const struct address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_UNIX)
		return xasprintf("unix:%s", address->local.sun_path);
	if (address->any.sa_family == AF_INET)
		return xasprintf("%s:%d",
				 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
				 ntohs(address->v4.sin_port));
	return xasprintf("[%s]:%d", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
}
