#!/usr/bin/env bats
# The README's scripts, on a machine that gains packages between them.
# shellcheck disable=SC2016,SC2154
load ../cli/helpers

setup() { common_setup; }

@test "a folder that the demo has configured finds cmocka once it is installed" {
	tar -C "$root" --exclude ./build --exclude ./.git -c . | tar -C "$dir" -x
	cd "$dir"
	printf '#!/bin/sh\ncase "$*" in *cmocka*) [ -e "$0.installed" ] || exit 1 ;; esac\nexec pkg-config "$@"\n' |
		install /dev/stdin finder
	PKG_CONFIG=$dir/finder scripts/build main Makefile
	run -1 grep '^CMOCKA_LIBS = .*-lcmocka' build/main/Makefile
	touch finder.installed
	scripts/build main Makefile
	grep '^CMOCKA_LIBS = .*-lcmocka' build/main/Makefile
}
