# What the client's tests share, beyond helpers.bash.
# shellcheck disable=SC2154 # bats sets status, output and stderr

# Reads CSV, fails unless it has one header and equal field counts, and prints a JSON array.
csv_to_json() { python3 -IS "$BATS_TEST_DIRNAME/client_csv.py"; }

# fails_with STATUS WORDS COMMAND...: one line on stderr that holds the words, and no output.
fails_with() {
	run --separate-stderr "${@:3}"
	[[ $status == "$1" && $stderr == *"$2"* && $stderr != *$'\n'* && -z $output ]] && return
	echo "${*:3} gave status $status, output '$output' and error '$stderr'" >&2
	return 1
}

has_lines() { (($(wc -l <"$2") >= $1)); }

# What bash would offer at the end of a line.
# shellcheck disable=SC2016
complete_line() {
	COMP_LINE=$1 COMP_POINT=${#1} bash -c \
		'source "$1" && _hwtally "${COMP_LINE%% *}" && echo "${COMPREPLY[*]}"' \
		bash "$BATS_TEST_DIRNAME/../../completion/hwtally.bash"
}
