libclient_a_SOURCES += \
	client/top/border.c client/top/border.h \
	client/top/canvas.c client/top/canvas.h \
	client/top/heat_map.c client/top/heat_map.h \
	client/top/hosts_screen.c client/top/hosts_screen.h \
	client/top/keys.c client/top/keys.h \
	client/top/latest_snapshot.c client/top/latest_snapshot.h \
	client/top/listing.c client/top/listing.h \
	client/top/metric_pane.c client/top/metric_pane.h \
	client/top/node_screen.c client/top/node_screen.h \
	client/top/node_state.c client/top/node_state.h \
	client/top/paint.c client/top/paint.h \
	client/top/poller.c client/top/poller.h \
	client/top/process_pane.c client/top/process_pane.h \
	client/top/terminal.c client/top/terminal.h \
	client/top/top.c \
	client/top/trend.c client/top/trend.h \
	client/top/worker.c client/top/worker.h
AM_CPPFLAGS += $(NCURSES_CFLAGS)
CLIENT_LIBS += $(NCURSES_LIBS)
man_pages += man/hwtally-top.1

unit_tests += tests/unit/top_test
tests_unit_top_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/top_fuzz
tests_fuzz_top_fuzz_LDADD = $(CLIENT_LIBS)
