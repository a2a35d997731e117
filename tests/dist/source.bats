#!/usr/bin/env bats
# The source as users get it. These builds are not optimised, to save time.
# shellcheck disable=SC2154
load ../cli/helpers

# Builds $dir/source, installs it under $dir/prefix, deletes the source, and takes a snapshot.
install_and_snapshot() {
	(cd "$dir/source" && ./configure -q --prefix="$dir/prefix" CFLAGS=-O0 &&
		nice make -s -j"$(nproc)" install) >"$dir/build.log" 2>&1 ||
		{ tail -n 30 "$dir/build.log" && return 1; }
	rm -rf "$dir/source"
	PATH=$dir/prefix/sbin:$dir/prefix/bin:$PATH
	[[ $(command -v hwtallyd) == "$dir/prefix/sbin/hwtallyd" ]]
	start_daemon
	hwtally snapshot --format json | holds '.values[] | select(.metric == "memory.used") | .value > 0'
	run ! grep -rlF "$root" "$dir/prefix"
	[[ -s $dir/prefix/share/man/man8/hwtallyd.8 && -s $dir/prefix/etc/hwtally/hwtally.conf ]]
}

@test "make distcheck passes, and its tarball builds, installs and runs" {
	nice make -s -C "$build" -j"$(nproc)" distcheck DISTCHECK_CONFIGURE_FLAGS='-q CFLAGS=-O0' \
		>"$dir/distcheck.log" 2>&1 3>&- || { tail -n 60 "$dir/distcheck.log" && false; }
	mkdir "$dir/source"
	tar -xf "$build"/hwtally-*.tar.gz -C "$dir/source" --strip-components=1
	if git -C "$root" rev-parse 2>/dev/null; then
		left_out=$(git -C "$root" ls-files | grep -vE '^\.(ci/|gitignore)' |
			while read -r file; do [[ -e $dir/source/$file ]] || echo "$file"; done)
		[[ -z $left_out ]] || { echo "not in the tarball: $left_out" && false; }
	fi
	install_and_snapshot
}

@test "a git clone builds, installs and runs" {
	git clone -q "$root" "$dir/source" || missing 'this is not a git checkout'
	autoreconf --install "$dir/source" &>/dev/null
	install_and_snapshot
}

@test "the RPM spec parses, and the packages have the version that configure.ac has" {
	need rpmspec
	version=$(hwtallyd --version | cut -d' ' -f2)
	rpmspec -q --qf '%{name} %{version}\n' "$root/hwtally.spec" | grep -x "hwtallyd $version"
	grep -q "^hwtally ($version)" <(head -n 1 "$root/debian/changelog")
}
