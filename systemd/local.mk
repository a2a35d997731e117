systemdunit_DATA = systemd/hwtallyd.service systemd/hwtally-push.service
dist_pkglibexec_SCRIPTS = systemd/slurm-prolog systemd/slurm-epilog
optindir = $(pkgdatadir)/opt-in
dist_optin_DATA = systemd/opt-in/lustre.conf systemd/opt-in/powercap.conf
CLEANFILES += $(systemdunit_DATA)
EXTRA_DIST += systemd/hwtallyd.service.in systemd/hwtally.sysusers systemd/hwtally.conf \
	systemd/hwtally-push.service.in

$(systemdunit_DATA): %: %.in Makefile
	$(SUBSTITUTE)

sysusers_folder = $(DESTDIR)$(prefix)/lib/sysusers.d
config_folder = $(DESTDIR)$(sysconfdir)/hwtally
config_file = $(config_folder)/hwtally.conf

# A configuration that is there already is neither replaced nor, once edited, removed.
install-data-local:
	$(MKDIR_P) '$(sysusers_folder)' '$(config_folder)/conf.d'
	$(INSTALL_DATA) $(srcdir)/systemd/hwtally.sysusers '$(sysusers_folder)/hwtally.conf'
	test -e '$(config_file)' || $(INSTALL_DATA) $(srcdir)/systemd/hwtally.conf '$(config_file)'

uninstall-local:
	rm -f '$(sysusers_folder)/hwtally.conf'
	! cmp -s $(srcdir)/systemd/hwtally.conf '$(config_file)' || rm -f '$(config_file)'
