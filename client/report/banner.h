/* A report with its findings: a banner like IPM's for people, or JSON or CSV. */
#pragma once

#include "client/output.h"
#include "client/report/summary.h"

#define BANNER_START "##" PACKAGE_NAME " "

void banner_add(struct text *out, const struct summary *summary, enum format format);
