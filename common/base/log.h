/* One line on stderr per message, with control characters made visible. Any thread may log. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <syslog.h>

/* Drops messages above max_priority. With journal, lines start with systemd's "<N>" prefix. */
void log_configure(int max_priority, bool journal);

PRINTF_LIKE(2, 3) void log_message(int priority, const char *format, ...);

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
