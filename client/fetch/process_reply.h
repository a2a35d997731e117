/* Reads the reply of /v1/processes, which is not trusted. */
#pragma once

#include "client/fetch/reply.h"
#include "job/process_report.h"

/* Adds its processes to a report, and widens the report's period. host may be NULL. */
MUST_CHECK int process_reply_add(struct process_report *report, json_t *json, const char *host,
				 struct error *err);
