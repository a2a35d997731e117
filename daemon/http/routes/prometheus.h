/* The daemon's own series, which /metrics and /v1/totals both have. */
#pragma once

#include "daemon/state.h"
#include "format/prometheus.h"

void expose_daemon(const struct prom_sink *sink, struct daemon_state *daemon);
