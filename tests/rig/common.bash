# What the rig's host scripts share: folders, locks and the "no rig here" exit.
# shellcheck shell=bash disable=SC2034

rig=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=${rig%/tests/rig}
work=$checkout/build/rig # what is built from this checkout
cache=$(realpath -m "${HWTALLY_RIG_CACHE:-$work}") # what is downloaded
series=${HWTALLY_RIG_KERNEL:-} # of the x86-64 kernel, such as 6.12; empty for the host's default
arm64=$cache/arm64-$(sha256sum <"$rig/arm64/packages" | cut -c1-8)
arm64_build=$work/aarch64
apt_options=()

# The name of that kernel's folder, in the cache and for the modules that are built for it.
amd64() { echo "amd64${series:+-$series}"; }

die() {
	echo "rig: $*" >&2
	exit 2
}

# This host cannot run the rig. 77 is Automake's status for a skipped test.
unavailable() {
	echo "rig unavailable: $*" >&2
	exit 77
}

need_tools() {
	local tool
	for tool; do
		command -v "$tool" >/dev/null ||
			unavailable "$tool is not installed (see tests/rig/packages)"
	done
}

need_debian() {
	grep -qsx ID=debian /etc/os-release || unavailable "it needs Debian's kernel packages"
	[[ $HOSTTYPE == x86_64 ]] || unavailable "it needs an x86-64 host"
}

# once FOLDER COMMAND...: unless FOLDER exists, let COMMAND fill an empty working directory, and
# rename that to FOLDER. Others wait meanwhile, and never see a half-filled folder.
once() (
	local folder=$1
	[[ ! -d $folder ]] || exit 0
	mkdir -p "${folder%/*}"
	exec 9>"$folder.lock"
	flock 9
	[[ ! -d $folder ]] || exit 0
	rm -rf "$folder.part"
	mkdir "$folder.part"
	cd "$folder.part" || exit
	"${@:2}"
	mv "$folder.part" "$folder"
)

# unpack FOLDER PACKAGE...: download the packages, and unpack them without installing.
unpack() {
	local deb output
	output=$(apt-get "${apt_options[@]}" -qq download "${@:2}" 2>&1) || unavailable "cannot download ${*:2}: $output"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" "$1"
		rm "$deb"
	done
}

# dependency PACKAGE PATTERN: the packages that PACKAGE depends on and that match PATTERN.
dependency() {
	apt-cache "${apt_options[@]}" depends "$1" 2>/dev/null | sed -n 's/^ *Depends: //p' | grep -E "$2" ||
		unavailable "apt does not know $1 (run apt-get update)"
}
