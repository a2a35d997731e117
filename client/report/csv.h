/* A report as CSV: a record for each row, hot spot and note, with the job's own fields in each. */
#pragma once

#include "client/report/summary.h"

#define REPORT_CSV_START "job,user,command,hosts,"

void report_csv_add(struct text *out, const struct summary *summary);
