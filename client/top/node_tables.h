/* A node's sockets, GPUs and jobs as listings. Each lasts until the scene changes. */
#pragma once

#include "client/top/listing.h"
#include "client/top/scene.h"

struct listing node_tables_parts(const struct scene *scene, enum level level);
struct listing node_tables_jobs(const struct scene *scene);
