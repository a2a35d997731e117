/* What the daemon tells systemd, as in sd_notify(3). Without systemd, these do nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it before starting a thread. Where stderr is the journal, log lines get their priority. */
void notify_choose_log_format(void);

/* state is such as "READY=1". A status, for "systemctl status", may be NULL. */
void notify_send(const char *state, const char *status);

struct watchdog {
	int64_t period_ns; /* 0 without one */
	int64_t due_ns;
};

struct watchdog notify_find_watchdog(void);

/* Feeds it if that is due and the daemon is healthy. Returns when to call again. */
int64_t notify_feed_watchdog(struct watchdog *watchdog, bool healthy);
