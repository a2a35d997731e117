#!/usr/bin/env bats
# Each check of scripts/lint-structure finds its fault in a small tree of sources.

# add FILE LINE
add() { mkdir -p "${1%/*}" && echo "$2" >>"$1"; }

finds() {
	run "$BATS_TEST_DIRNAME/../../scripts/lint-structure" .
	[ "$status" = 1 ]
	[ "$output" = "$1" ]
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	add common/base/text.h 'struct text {'
	add common/model/plan.h '#include "base/text.h"'
	add common/model/fold.h '#include "model/plan.h"'
	add common/model/fold.c '#include "model/fold.h"'
	add daemon/state.h 'struct text;'
}

@test "a sound tree passes in silence" {
	run "$BATS_TEST_DIRNAME/../../scripts/lint-structure" .
	[ "$status" = 0 ]
	[ -z "$output" ]
}

@test "two modules that include each other are a cycle" {
	add common/model/plan.c '#include "model/fold.h"'
	finds 'a cycle of includes: common/model/fold -> common/model/plan -> common/model/fold'
}

@test "an include of a higher layer is refused" {
	add common/model/fold.c '#include "daemon/state.h"'
	finds 'common/model/fold.c: common/model may not include daemon/state.h'
}

@test "a type's name may be used once" {
	add daemon/main.c 'enum text {'
	finds 'the type text is defined in common/base/text.h and daemon/main.c'
}

@test "a missing header is named" {
	add daemon/main.c '#include "gone/away.h"'
	finds 'daemon/main.c: there is no header gone/away.h'
}

@test "a folder outside the layers is named" {
	add common/new/thing.c '#include "base/text.h"'
	finds 'common/new/thing is in no layer; add its folder to LAYERS in scripts/lint-structure'
}
