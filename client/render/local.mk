libclient_a_SOURCES += \
	client/render/footnotes.c client/render/footnotes.h \
	client/render/grid.c client/render/grid.h \
	client/render/history.c client/render/history.h \
	client/render/snapshot_csv.c client/render/snapshot_csv.h \
	client/render/snapshot_table.c client/render/snapshot_table.h \
	client/render/table.c client/render/table.h \
	client/render/units.c client/render/units.h \
	client/render/watch_table.c client/render/watch_table.h
