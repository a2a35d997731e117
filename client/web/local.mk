# The dashboard is built into the daemon as it is, so the two always match. The folder is a
# prerequisite so that a new file is noticed.
web_files = $(wildcard $(addprefix $(srcdir)/client/web/*.,css html js svg))
nodist_libdaemon_a_SOURCES = embedded_web.c
CLEANFILES += embedded_web.c
EXTRA_DIST += $(web_files) client/web/types.d.ts tests/web

embedded_web.c: $(web_files) $(srcdir)/client/web $(srcdir)/scripts/embed
	$(AM_V_GEN)$(srcdir)/scripts/embed embedded_web $(sort $(web_files)) >$@.tmp && mv $@.tmp $@
