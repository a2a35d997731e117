/* What to count. */
#include "source/settings.h"

void definitions_free(struct definitions *list)
{
	for (size_t i = 0; i < list->n; i++) {
		free(list->items[i].name);
		free(list->items[i].text);
		free(list->items[i].origin);
	}
	free(list->items);
}
