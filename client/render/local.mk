libclient_a_SOURCES += \
	client/render/footnotes.c client/render/footnotes.h \
	client/render/cells.c client/render/cells.h \
	client/render/group_list.c client/render/group_list.h \
	client/render/print.c client/render/print.h \
	client/render/snapshot_table.c client/render/snapshot_table.h \
	client/render/table.c client/render/table.h \
	client/render/units.c client/render/units.h \
	client/render/watch_table.c client/render/watch_table.h
