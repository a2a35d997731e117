/* The node's CPUs, as sysfs describes them. */
#pragma once

#include "base/host.h"
#include "model/topology.h"

bool cpu_topology_online(struct host *host, struct idset *online);

/*
 * Replaces online, and adds the CPUs that topology lacks. Those that have gone offline stay in it,
 * so that their series show a gap. A failure changes neither.
 */
MUST_CHECK int cpu_topology_refresh(struct host *host, struct topology *topology,
				    struct idset *online, struct error *err);
