# The manual is installed with all that it links to, each file at its place in the source tree.
manual = $(wildcard $(addprefix $(srcdir)/,*.md docs/*.md docs/images/* examples/*.c \
	examples/cluster/* man/*.scd schema/*.ini schema/*.yaml schema/metrics/*.ini schema/shm.h \
	tests/cli/profile_two_sites.f90))
manualdir = $(docdir)
nobase_manual_DATA = $(manual)
nobase_manual_SCRIPTS = $(wildcard $(addprefix $(srcdir)/examples/,*.py *.sh))

EXTRA_DIST += CONTRIBUTING.md NEWS.md README.md docs

# NAME:PAGE, for what shares a man page.
man_links = hwtally-report.1:hwtally-run.1 hwtally-jobs.1:hwtally-run.1 \
	hwtally-selftest.1:hwtally-doctor.1 hwtally-events.1:hwtally-doctor.1 \
	hwtally-encode.1:hwtally-doctor.1 \
	$(patsubst %,hwtally_%.3:libhwtally.3,open close find unit read wait status_text reason_name)

if HAVE_SCDOC
install-data-hook:
	for link in $(man_links); do \
		ln -sf "$${link#*:}" "$(DESTDIR)$(mandir)/man$${link##*.}/$${link%:*}" || exit; done

uninstall-hook:
	for link in $(man_links); do rm -f "$(DESTDIR)$(mandir)/man$${link##*.}/$${link%:*}"; done
endif
