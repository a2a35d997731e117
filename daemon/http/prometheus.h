/* The daemon's own series, which /metrics and /v1/totals both have. */
#pragma once

#include "daemon/hub.h"
#include "model/exposition.h"

void expose_daemon(const struct sink *sink, struct hub *hub);
