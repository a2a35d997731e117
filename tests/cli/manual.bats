#!/usr/bin/env bats
# The README, docs/, the man pages and --help against the programs: their commands and their links.
# shellcheck disable=SC2016,SC2154
load helpers
load client_fleet

commands() { "$BATS_TEST_DIRNAME/manual_commands.py" "$@"; }
links() { "$BATS_TEST_DIRNAME/manual_links.py" "$@"; }

# What the manual's reader is taken to have. The commands find no program but those in $dir/bin.
furnish() {
	local tool
	mkdir "$dir/bin"
	for tool in hwtally hwtallyd awk bash cat curl env grep jq perf sqlite3; do
		need "$tool"
		ln -s "$(command -v "$tool")" "$dir/bin"
	done
	install /dev/stdin solver <<-END
		#!/bin/sh
		[ -z "\$MKL_VERBOSE" ] ||
			cat "$root/tests/fixtures/mkl-verbose.log" >>"\${MKL_VERBOSE_OUTPUT_FILE:-/dev/stdout}"
		exec awk 'BEGIN { for (i = 0; i < 1000000; i++) s += sin(i) }'
	END
	install /dev/stdin bin/mpirun <<-'END'
		#!/bin/sh
		[ "$1" != -n ] || shift 2
		exec env OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 "$@"
	END
	ln -s mpirun bin/srun
	ln -s env bin/sudo
	echo secret >read-token
	"$root/tests/tools/oa_record.py" make skl load.record
	cp load.record i915_perf.record
}

@test "the commands that the manual shows work, or at least name what exists" {
	need_perf
	cd "$dir"
	furnish
	mkdir -p n1/cgroup
	start_daemon --set "jobs.cgroup_root=$dir/n1/cgroup" --set "http.read_token_file=$dir/read-token" \
		--event minor=minor-faults --set 'metrics.major_share=minor / cpu.page_faults'
	batch_job 1 4711 3
	wait_until api /v1/jobs/4711 -f
	next_interval
	commands "$port" "$dir/state/history.db"
}

@test "a command that fails, and a verb, option or metric that does not exist, are noticed" {
	cd "$dir"
	furnish
	start_daemon
	cat >page.md <<-'END'
		Try `hwtally snapshots`, `hwtallyd --fast` or `hwtally top -m cpu.nonsense`.

		    hwtally --cluster http://metrics:9090 history --last 1h

		    curl localhost:7460/v1/snapshot?by=rack
	END
	run -1 commands "$port" none page.md
	for part in "no verb 'snapshots'" 'no option --fast' 'no metric cpu.nonsense' 'no option --last' \
		'page.md:5: this failed'; do
		contains "$output" "$part"
	done
}

@test "each link leads somewhere, in the source and as installed, and each path named exists" {
	links --paths "$root"
	make -s -C "$build" DESTDIR="$dir" docdir=/manual install-nobase_manualDATA \
		install-nobase_manualSCRIPTS >/dev/null
	links "$dir/manual"
}

@test "a dead link, a dead anchor, a wrong path and a page that the README lacks are noticed" {
	mkdir "$dir/docs"
	echo '[a](gone.md) [b](#gone) [c](#the-title) `scripts/gone`' >"$dir/README.md"
	echo '# The `title`' >>"$dir/README.md"
	touch "$dir/docs/lost.md"
	run -1 links --paths "$dir"
	[[ ${#lines[@]} == 4 && $output == *gone.md*'#gone'*scripts/gone*docs/lost.md* ]]
}
