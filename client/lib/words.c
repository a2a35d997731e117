/* libhwtally's statuses and reasons in words. */
#include "client/lib/hwtally.h"

#include <stddef.h>

const char *hwtally_status_text(enum hwtally_status status)
{
	static const char *const texts[] = {
		[HWTALLY_OK] = "success",
		[HWTALLY_MISSING] = "the value was not measured",
		[HWTALLY_TIMEOUT] = "no newer sample came before the timeout",
		[HWTALLY_INTERRUPTED] = "a signal interrupted the wait",
		[HWTALLY_STALE] = "hwtallyd is running, but its next sample is overdue",
		[HWTALLY_STOPPED] = "hwtallyd has stopped",
		[HWTALLY_DEAD] = "hwtallyd has died",
		[HWTALLY_NO_DAEMON] = "no hwtallyd publishes values in the run folder",
		[HWTALLY_DENIED] = "only root, hwtallyd's user and its group may read its values",
		[HWTALLY_BAD_FILE] = "values.shm in the run folder is damaged, or not hwtallyd's",
		[HWTALLY_BAD_VERSION] = "this libhwtally cannot read that version of hwtallyd",
		[HWTALLY_UNKNOWN_METRIC] = "there is no such metric; 'hwtally metrics' lists them",
		[HWTALLY_UNKNOWN_SCOPE] = "the metric is not measured at that scope",
		[HWTALLY_INVALID] = "an argument is NULL or negative",
		[HWTALLY_SYSTEM] = "the system refused memory, a descriptor or a call",
	};

	return (size_t)status < sizeof(texts) / sizeof(*texts) ? texts[status] : "unknown status";
}

const char *hwtally_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		"",	"unsupported",	 "denied",  "busy", "waiting",	  "paused",
		"idle", "not_scheduled", "offline", "lost", "warming_up", "undefined",
	};

	return reason < sizeof(names) / sizeof(*names) ? names[reason] : "unknown";
}
