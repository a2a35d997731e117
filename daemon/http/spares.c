/* The reserve of descriptors. */
#include "daemon/http/spares.h"

#include <fcntl.h>
#include <unistd.h>

bool spares_refill(struct spares *spares, int any_fd)
{
	while (spares->n < N_SPARES) {
		int fd = fcntl(any_fd, F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return false;
		spares->fds[spares->n++] = fd;
	}
	return true;
}

bool spares_release(struct spares *spares)
{
	if (!spares->n)
		return false;
	close(spares->fds[--spares->n]);
	return true;
}
