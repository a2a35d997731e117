/* A node's sockets, GPUs and jobs as listings. Each lasts until the node_state changes. */
#pragma once

#include "client/top/listing.h"
#include "client/top/node_state.h"

struct listing node_tables_parts(const struct node_state *node_state, enum level level);
struct listing node_tables_jobs(const struct node_state *node_state);
