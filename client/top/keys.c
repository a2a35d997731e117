/* The keys' meanings. terminal.c says which key is which. */
#include "client/top/keys.h"

#include <sys/param.h>

const char keys_help[] =
	"m M       next and previous metric\n"
	"l L       coarser and finer level of the map: cpu, core, numa, socket\n"
	"s S  r    sort by the next or previous column; reverse the order\n"
	"Tab       go to the next pane\n"
	"↑ ↓       move in the pane; also j k PgUp PgDn Home End\n"
	"← →       the level, or in a table the column to sort by\n"
	"1 to 7    one pane alone: metrics, map, sockets, GPUs, jobs, devices, processes\n"
	"Enter     this pane alone; with --hosts, look at the node\n"
	"Esc       go back\n"
	"u         what is missing, why, and what to do about it\n"
	"?         this page\n"
	"q         quit\n"
	"\n"
	"~         was counted for only part of the time or of the CPUs\n"
	"!         is shared with other jobs, estimated, partial or implausible\n"
	"- ×       is missing; in a plot, that is a blank\n"
	"…         was cut to fit\n"
	"›         has more columns, which sorting brings in\n";

int keys_move(enum action action, int index, int n, int page)
{
	index += (action == ACTION_DOWN) - (action == ACTION_UP);
	index += ((action == ACTION_PAGE_DOWN) - (action == ACTION_PAGE_UP)) * MAX(page, 1);
	if (action == ACTION_FIRST || action == ACTION_LAST)
		index = action == ACTION_FIRST ? 0 : n;
	return MAX(MIN(index, n - 1), 0);
}
