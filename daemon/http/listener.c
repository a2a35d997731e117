/* The sockets that the daemon listens on. */
#include "daemon/http/listener.h"

#include "base/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static void remove_if_stale(const struct address *address)
{
	int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
	struct stat file;

	if (probe < 0)
		return;
	if (lstat(address->local.sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
	    connect(probe, &address->any, address->size) < 0 && errno == ECONNREFUSED)
		unlink(address->local.sun_path);
	close(probe);
}

static int bind_to(int fd, struct address *address)
{
	const int on = 1;

	if (address->any.sa_family == AF_UNIX) {
		/* Anyone may connect, and is then known by their credentials. */
		mode_t mask = umask(0111);
		int result = bind(fd, &address->any, address->size);

		umask(mask);
		return result;
	}
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (address->any.sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
	if (bind(fd, &address->any, address->size) < 0)
		return -1;
	return getsockname(fd, &address->any, &address->size);
}

int listeners_add(struct listeners *listeners, const char *text, struct error *err)
{
	struct address address;
	int status = address_parse(text, &address, err);

	if (status == 0 && address.any.sa_family == AF_UNIX) {
		status = paths_make_parent(address.local.sun_path, 0755, err);
		remove_if_stale(&address);
	}
	if (status < 0)
		return status;

	int fd = socket(address.any.sa_family, SOCKET_FLAGS, 0);

	if (fd >= 0 && bind_to(fd, &address) == 0 && listen(fd, SOMAXCONN) == 0) {
		*ARRAY_PUSH(listeners->items, listeners->n) =
			(struct listener){ .fd = fd, .address = address };
		return 0;
	}
	if (errno == EADDRINUSE)
		status = error_say(err, -EADDRINUSE,
				   "%s is in use, perhaps by another hwtallyd; --listen gives this "
				   "one another address",
				   text);
	else
		status = error_set(err, -errno, "cannot listen on %s", text);
	if (fd >= 0)
		close(fd);
	return status;
}

void listeners_close(struct listeners *listeners)
{
	for (size_t i = 0; i < listeners->n; i++) {
		if (listeners->items[i].address.any.sa_family == AF_UNIX)
			unlink(listeners->items[i].address.local.sun_path);
		close(listeners->items[i].fd);
	}
	free(listeners->items);
	*listeners = (struct listeners){ 0 };
}
