# UNBUILT: this file parses, but has not been built on an RPM distribution.
# Build it from the tarball of "make dist": rpmbuild -tb hwtally-VERSION.tar.gz
Name:           hwtally
Version:        0.1.0
Release:        1%{?dist}
Summary:        Always-on performance counters (client)
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make scdoc systemd-rpm-macros libpfm-devel
BuildRequires:  pkgconfig(inih) pkgconfig(jansson) pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdw) pkgconfig(libelf) pkgconfig(libmicrohttpd) pkgconfig(sqlite3)
BuildRequires:  pkgconfig(libarchive) pkgconfig(zlib) pkgconfig(ncursesw) pkgconfig(snappy)
# These are loaded on demand, so rpmbuild does not see them.
Requires:       libarchive libcurl libpfm snappy

%description
hwtally counts what a node's CPUs, memory controllers and GPUs do, keeps
the history in SQLite, and serves it over HTTP and to Prometheus. This package
has the client, which is all that a login node needs.

%package -n hwtallyd
Summary:        Always-on performance counters (daemon)
Requires:       %{name} = %{version}-%{release}
Suggests:       curl
Requires(post): systemd

%description -n hwtallyd
The daemon and its systemd unit, for each node that is to be monitored.
Its dashboard draws plots if /usr/share/javascript/dygraphs/dygraph.min.js
exists, and shows tables otherwise.

%package libs
Summary:        Always-on performance counters (library)

%description libs
libhwtally reads the values of a local hwtallyd from shared memory.

%package devel
Summary:        Always-on performance counters (development files)
Requires:       %{name}-libs = %{version}-%{release}

%description devel
The header, pkg-config file and manual page of libhwtally.

%prep
%autosetup

%build
%configure --docdir=%{_docdir}/%{name} --with-systemd-dir=%{_unitdir}
%make_build

%install
%make_install
rm -f %{buildroot}%{_libdir}/libhwtally.la

%post -n hwtallyd
systemd-sysusers hwtally.conf
%systemd_post hwtallyd.service hwtally-push.service

%preun -n hwtallyd
%systemd_preun hwtallyd.service hwtally-push.service

%postun -n hwtallyd
%systemd_postun_with_restart hwtallyd.service hwtally-push.service

%files
%license LICENSE
%doc %{_docdir}/%{name}
%{_bindir}/hwtally
%dir %{_libexecdir}/hwtally
%{_libexecdir}/hwtally/hwtally-starter
%{_datadir}/bash-completion/completions/hwtally
%{_mandir}/man1/*

# systemd creates /var/lib/hwtally, so no package owns or removes the database.
%files -n hwtallyd
%dir %{_sysconfdir}/hwtally
%dir %{_sysconfdir}/hwtally/conf.d
%config(noreplace) %{_sysconfdir}/hwtally/hwtally.conf
%{_sbindir}/hwtallyd
%dir %{_libexecdir}/hwtally
%{_libexecdir}/hwtally/hwtally-opener
%{_libexecdir}/hwtally/slurm-*
%{_unitdir}/hwtallyd.service
%{_unitdir}/hwtally-push.service
%{_sysusersdir}/hwtally.conf
%{_datadir}/bash-completion/completions/hwtallyd
%{_datadir}/hwtally
%{_mandir}/man5/*
%{_mandir}/man8/*

%files libs
%license LICENSE
%{_libdir}/libhwtally.so.*

%files devel
%{_includedir}/hwtally.h
%{_libdir}/libhwtally.so
%{_libdir}/pkgconfig/hwtally.pc
%{_mandir}/man3/*
