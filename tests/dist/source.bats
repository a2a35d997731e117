#!/usr/bin/env bats
# The source as users get it. These builds are not optimised, to save time.
# shellcheck disable=SC2154
load ../cli/helpers

# The other unit tests have run already, and every file of theirs is in the tarball.
@test "make distcheck passes: the tarball builds, installs under another prefix and takes a snapshot" {
	nice make -s -C "$build" -j"$(nproc)" distcheck DISTCHECK_CONFIGURE_FLAGS='-q CFLAGS=-O0' \
		{check_PROGRAMS,TESTS}=tests/unit/base_test >"$dir/log" 2>&1 3>&- ||
		{ tail -n 60 "$dir/log" && false; }
	grep -q '^memory.used ' "$dir/log"
	git -C "$root" rev-parse 2>/dev/null || return 0
	left_out=$(git -C "$root" ls-files | grep -vE '^\.(ci/|gitignore)' |
		grep -vxFf <(tar -tf "$build"/hwtally-*.tar.gz | cut -d/ -f2-) || true)
	[[ -z $left_out ]] || { echo "not in the tarball: $left_out" && false; }
}

@test "make install gives the manual and a configuration" {
	make -s -C "$build" install DESTDIR="$dir/root" >/dev/null
	[[ -s $dir/root/usr/local/share/man/man8/hwtallyd.8 && -s $dir/root/usr/local/etc/hwtally/hwtally.conf ]]
}

@test "the RPM spec parses, and the packages have the version that configure.ac has" {
	need rpmspec
	version=$(hwtallyd --version | cut -d' ' -f2)
	rpmspec -q --qf '%{name} %{version}\n' "$root/hwtally.spec" | grep -x "hwtallyd $version"
	grep -q "^hwtally ($version)" <(head -n 1 "$root/debian/changelog")
}
