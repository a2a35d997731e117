# bash completion for hwtally and hwtallyd. Verbs, options and choices are read from --help.

# _hwtally_offer PREFIX: offers the lines of stdin that continue the current word, each after PREFIX.
_hwtally_offer() {
	local line
	while IFS= read -r line; do
		[[ $1$line == "$current"* ]] && COMPREPLY+=("$1$line")
	done
}

_hwtally_verbs() {
	sed -n '/^Verbs:/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\)\(  .*\)\?$/\1/p'
}

_hwtally_options() {
	sed -n 's/^ \{1,7\}\(-[[:alpha:]], \)\?\(--[a-z][a-z-]*\).*/\2/p'
}

# _hwtally_argument OPTION: what --help, on stdin, calls the option's value; nothing for a switch.
_hwtally_argument() {
	[[ $1 =~ ^--?[[:alpha:]][a-z-]*$ ]] || return 0
	sed -n "s/^ \{1,7\}\($1, --[a-z-]*\|\(-[[:alpha:]], \)\?$1\)[ =]\([^ ]\+\).*/\3/p" | head -n 1
}

# _hwtally_value KIND: completes a value of the kind that --help names.
_hwtally_value() {
	local before=
	case $1 in
	*'|'*) _hwtally_offer '' < <(tr '|' '\n' <<<"$1") ;;
	METRIC | METRICS)
		[[ $current == *,* ]] && before=${current%,*},
		_hwtally_offer "$before" < <("$program" "${connection[@]}" metrics --format csv \
			2>/dev/null | sed -n '1!s/,.*//p')
		;;
	*FILE* | *DIR* | *PATH* | *CMD*) compopt -o default 2>/dev/null ;;
	esac
}

_hwtally() {
	local program=${1/#\~/$HOME} current previous help verbs verb='' word kind i
	local -a words connection=()
	COMPREPLY=()

	# COMP_WORDS is also split at = and :, which would take URLs apart.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} == [[:space:]] ]] && words+=('')
	current=${words[-1]} previous=${words[-2]}
	[[ $current == --*=* ]] && previous=${current%%=*} current=${current#*=}

	help=$("$program" --help 2>/dev/null)
	verbs=$(_hwtally_verbs <<<"$help")
	for ((i = 1; i < ${#words[@]} - 1; i++)); do
		word=${words[i]}
		case $word in
		--) compopt -o default 2>/dev/null; return 0 ;;
		--url) connection=(--url "${words[i + 1]}") ;;
		--url=*) connection=("$word") ;;
		*) grep -qE "^${verb:+$verb }${word//[^a-z]/_}( |\$)" <<<"$verbs" && verb+=${verb:+ }$word ;;
		esac
	done
	if [[ $verb ]] && grep -qxF "$verb" <<<"$verbs"; then
		# shellcheck disable=SC2086 # a verb may be two words
		help=$("$program" $verb --help 2>/dev/null)
		verbs=
	elif [[ $verbs ]]; then
		# These are not every verb's, but are often put first.
		help+=$'\n'$("$program" snapshot --help 2>/dev/null | grep -E '^ +--(hosts|cluster) ')
	fi

	kind=$(_hwtally_argument "$previous" <<<"$help")
	if [[ $kind ]]; then
		_hwtally_value "$kind"
	elif [[ $current != -* && $verbs ]]; then
		_hwtally_offer '' < <(sed -n "s/^${verb:+$verb }\([a-z]*\).*/\1/p" <<<"$verbs")
	elif [[ $current != -* && $verb && ${help%%$'\n'*} == *'... '* ]]; then
		kind=${help%%$'\n'*}
		_hwtally_value "${kind#*... }"
	else
		_hwtally_offer '' < <(_hwtally_options <<<"$help")
	fi
	return 0
}

complete -F _hwtally hwtally hwtallyd
