#!/usr/bin/env bats
# The Debian packages: built once, checked by lintian, and used in a clean root.
# shellcheck disable=SC2154
load ../cli/helpers

debs=$BATS_FILE_TMPDIR/debs
system=$BATS_FILE_TMPDIR/root

build_packages() {
	need dh
	git -C "$root" rev-parse 2>/dev/null || missing 'this is not a git checkout'
	[[ ! -e $debs/built ]] || return 0
	mkdir -p "$debs/source"
	# Only what a clone has.
	(cd "$root" && git ls-files -z --cached --others --exclude-standard | tar --null -T - -c) | tar -C "$debs/source" -x
	(cd "$debs/source" && DEB_BUILD_OPTIONS="nocheck noopt noautodbgsym parallel=$(nproc)" \
		nice dpkg-buildpackage -b -us -uc -Zgzip -z1) >"$debs/log" 2>&1 3>&- ||
		{ tail -n 40 "$debs/log" && return 1; }
	touch "$debs/built"
}

# inside COMMAND: runs it in the clean root, with mounts that vanish with it.
inside() {
	# shellcheck disable=SC2016
	unshare -m sh -ec 'mount --bind "$0" "$0"; mount -t proc proc "$0/proc"
		mount --rbind /sys "$0/sys"; mount --rbind /dev "$0/dev"
		exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive \
			chroot "$0" sh -ec "$1"' "$system" "$1" 3>&-
}

make_clean_root() {
	local suite mirror
	suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $suite" | head -n 1)
	nice debootstrap --variant=minbase "$suite" "$system" ${mirror:+"$mirror"} >"$debs/bootstrap" 2>&1 ||
		{ tail "$debs/bootstrap" && return 1; }
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$system/usr/sbin/policy-rc.d"
	echo force-unsafe-io >"$system/etc/dpkg/dpkg.cfg.d/quick"
	cp "$debs"/*.deb "$system/tmp"
}

@test "the packages pass lintian without errors" {
	need lintian
	build_packages
	nice lintian --allow-root --fail-on error "$debs"/*.deb
}

@test "no packaged file names the folder that it was built in" {
	build_packages
	for deb in "$debs"/*.deb; do dpkg-deb -x "$deb" "$dir/all"; done
	run ! grep -rlF "$debs" "$dir/all"
}

@test "each link in the packaged manual leads to a file" {
	build_packages
	dpkg-deb -x "$debs"/hwtally_*.deb "$dir/client"
	cd "$dir/client/usr/share/doc/hwtally/docs"
	grep -ohP '\]\(\K\.\./[^)#]+' ./*.md | sort -u | xargs ls >/dev/null
}

@test "they install and run in a clean root, and an upgrade or a removal keeps the database" {
	need_root
	need debootstrap
	build_packages
	make_clean_root
	install='apt-get -qq --no-install-recommends install'

	inside "$install /tmp/hwtally_*.deb >/dev/null && hwtally --version && ! command -v hwtallyd"
	# Nothing but debian/control brings in the libraries that are loaded on demand.
	for soname in libpfm.so.4 $(sed -n 's/^#define .*_SONAME "\(.*\)"/\1/p' "$build/config.h"); do
		inside "ldconfig -p | grep -F $soname"
	done
	inside "$install systemd-standalone-sysusers /tmp/hwtallyd_*.deb /tmp/libhwtally*.deb >/dev/null"
	inside 'id hwtally && test -L /etc/systemd/system/multi-user.target.wants/hwtallyd.service'

	# There is no systemd to start it here; the rig runs the unit.
	# shellcheck disable=SC2016
	inside 'hwtallyd --user hwtally --listen unix:/run/hwtally/api.sock --interval 100ms >&2 &
		until hwtally --url unix:/run/hwtally/api.sock get cpu.migrations >&2; do
			kill -0 $!
			sleep 0.1
		done
		kill $! && wait $!'

	stored='hwtally history --db /var/lib/hwtally/hwtally.db -m memory.used --total --format json'
	inside "dpkg -i /tmp/hwtallyd_*.deb >&2 && $stored" | holds '.series[0].values[0] > 0'
	inside "dpkg --purge hwtallyd >&2 && $stored" | holds '.series[0].values[0] > 0'
}
