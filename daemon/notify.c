/* What the daemon tells systemd. libsystemd would add a megabyte for this one datagram. */
#include "daemon/notify.h"

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "daemon/thread.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define FEEDS_PER_TIMEOUT 3

/* The variable is inherited, also by a daemon whose stderr goes elsewhere. */
void notify_choose_log_format(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat stream;

	if (!journal || fstat(STDERR_FILENO, &stream) < 0)
		return;

	char *own = xasprintf("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);

	log_configure(LOG_INFO, strcmp(journal, own) == 0);
	free(own);
}

static int send_datagram(const char *path, const struct text *message)
{
	struct sockaddr_un address = { AF_UNIX };
	size_t length = strlen(path);

	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, length + 1);
	if (*path == '@')
		address.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);

	if (fd < 0)
		return -errno;
	int status = sendto(fd, message->data, message->length, MSG_NOSIGNAL,
			    (struct sockaddr *)&address, size) < 0
			     ? -errno
			     : 0;

	close(fd);
	return status;
}

void notify_send(const char *state, const char *status)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct text message = { 0 };

	if (!path || !*path)
		return;
	text_add(&message, state);
	if (status) {
		text_add(&message, "\nSTATUS=");
		text_add_printable(&message, status);
	}

	int result = send_datagram(path, &message);

	if (result < 0)
		log_warning("cannot send %s to %s: %s", state, path, strerror(-result));
	text_free(&message);
}

static uint64_t number_in(const char *variable, uint64_t fallback)
{
	const char *text = getenv(variable);
	struct error err;
	uint64_t number;

	return text && parse_u64(text, &number, &err) == 0 ? number : fallback;
}

struct watchdog notify_find_watchdog(void)
{
	uint64_t timeout_us = number_in("WATCHDOG_USEC", 0), pid = (uint64_t)getpid();

	if (timeout_us > DURATION_MAX_NS / US_NS || number_in("WATCHDOG_PID", pid) != pid)
		return (struct watchdog){ 0 };
	return (struct watchdog){ .period_ns = (int64_t)timeout_us * US_NS / FEEDS_PER_TIMEOUT };
}

int64_t notify_feed_watchdog(struct watchdog *watchdog, bool healthy)
{
	if (!watchdog->period_ns)
		return INT64_MAX;
	if (thread_now() >= watchdog->due_ns) {
		if (healthy)
			notify_send("WATCHDOG=1", NULL);
		watchdog->due_ns = thread_now() + watchdog->period_ns;
	}
	return watchdog->due_ns;
}
