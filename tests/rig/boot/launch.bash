# The part of running a guest that both architectures share: stage, boot, report.
# shellcheck shell=bash disable=SC2034,SC2154

kernel_parameters='quiet panic=-1 oops=panic mitigations=off cryptomgr.notests nosoftlockup'
out='' limit=300 variables=()

launch_option() {
	case $1 in
	--env) variables+=("$2") ;;
	--out) out=$(realpath -m "$2") ;;
	--limit) limit=$2 ;;
	*) die "unknown option $1; see the top of $0" ;;
	esac
}

launch_export() {
	local variable
	for variable; do
		echo "export ${variable@Q}"
	done >>"$stage/rig/environment"
}

# launch_stage SCRIPT [ARGUMENT]...: start the initramfs in $stage, and the results in $out.
launch_stage() {
	local script=${1:-}
	[[ -f $script ]] || script=$rig/guest/$script
	[[ -f $script ]] || die "there is no script '${1:-}'; see the top of $0"
	scratch=$(mktemp -d -t hwtally-rig.XXXXXX)
	trap 'rm -rf "$scratch"' EXIT
	stage=$scratch/stage out=${out:-$scratch/out}
	[[ ! -e $out/console ]] || die "$out holds the results of another boot"
	mkdir -p "$stage/rig" "$out/checks"
	cp "$script" "$stage/rig/script"
	cp "$rig/boot/main" "$rig/guest/lib.sh" "$stage/rig"
	shift
	echo "set -- ${*@Q}" >"$stage/rig/environment"
	launch_export "${variables[@]}"
}

# launch QEMU [ARGUMENT]...: boot, print what happened, and exit with the verdict.
launch() {
	local file status=0
	chmod -R a+rX "$stage"
	(cd "$stage" && find . | cpio -o -H newc -R 0:0 --quiet) >"$scratch/initrd"
	timeout --foreground -k 5 "$limit" "$@" -accel tcg -nodefaults -nic none -display none \
		-no-reboot -serial "file:$out/console" -initrd "$scratch/initrd" \
		-virtfs "local,path=${out//,/,,},mount_tag=out,security_model=none" \
		</dev/null 2>"$out/qemu.log" || status=$?

	[[ ! -e $out/log ]] || cat "$out/log"
	for file in "$out"/checks/*.log; do
		[[ ! -e ${file%.log}.passed ]] || continue
		echo "--- check $(basename "$file" .log) did not pass:"
		cat "$file"
	done
	if [[ ! -s $out/status ]]; then
		((status != 124)) || echo "rig: the guest ran into its limit of $limit s"
		echo "rig: the guest gave no result; QEMU's and its last words:"
		grep -v "TCG doesn't support" "$out/qemu.log" || true
		tail -n 60 "$out/console"
		exit 125
	fi
	exit "$(<"$out/status")"
}
