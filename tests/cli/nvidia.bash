# A node with NVIDIA GPUs, whose NVML is that of tests/support/fake_nvml.c.
# shellcheck disable=SC2016,SC2034,SC2154 # jq's variables, and those of the tests and helpers

first=0000:01:00.0
second=0000:c1:00.0

# use_library FOLDER: what $launcher starts sees that NVML, and only the GPUs that plug has added.
use_library() {
	unshare -rm mount -t tmpfs none /sys/bus/pci/drivers || missing 'it needs namespaces and PCI'
	mkdir -p "$dir/drivers/nvidia" "$dir/nvml"
	launcher=(unshare -m sh -c 'mount --bind "$0" /sys/bus/pci/drivers && exec "$@"' "$dir/drivers"
		env "LD_LIBRARY_PATH=$1" "FAKE_NVML=$dir/nvml")
	((EUID == 0)) || launcher[1]=-rm
}

tell() { echo "$2" >"$dir/nvml/draft" && mv "$dir/nvml/draft" "$dir/nvml/$1"; }
plug() { tell "$@" && mkdir "$dir/drivers/nvidia/$1"; }

# has PATH 'JQ CONDITION': leaves the daemon's answer in $answer.
has() { answer=$(api "$1" -f) && holds "$2" <<<"$answer"; }

# is METRIC SCOPE VALUE: about the first value that covers all of the scope.
is() {
	wait_until has "/v1/snapshot?metrics=$1&scope=$2" '.values[0] | .value and (.coverage // 1) > 0.99'
	holds --argjson want "$3" '.values[0].value / $want - 1 | fabs < 0.001' <<<"$answer"
}
says() { api "/v1/snapshot?metrics=$1&scope=$2" | grep "$3"; }
