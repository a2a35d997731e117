/* A node's sockets, GPUs and jobs as listings. Each lasts until the portrait changes. */
#pragma once

#include "client/top/listing.h"
#include "client/top/portrait.h"

struct listing node_tables_parts(const struct portrait *portrait, enum level level);
struct listing node_tables_jobs(const struct portrait *portrait);
