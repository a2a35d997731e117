#!/usr/bin/env bats
# How a user's command and other text are shown.
# shellcheck disable=SC2016,SC2154
load helpers
load client
load report

# What a terminal gets, without the CR that its driver adds.
on_terminal() { python3 -IS -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null | sed 's/\r*$//'; }

@test "a shell reads the shown command as the words that were run" {
	local words=(true '' 'a b' "it's" "it's \$x!" '*' '~' '#' '{a,b}' 'a\b' $'\e[2J1\n\t\\\'' $'\xff1' $'\xc2\x9b' é)
	local again
	hwtally run -o r.json "${words[@]}"
	eval "again=($(hwtally report r.json | sed -n 's/^# command   : //p'))"
	[[ ${again[*]@Q} == "${words[*]@Q}" ]]
}

@test "a long command is cut between characters, with a mark" {
	for start in '' x; do
		hwtally run -o r.json true "$start$(printf 'é%.0s' {1..3000})"
		holds '.command | endswith("é...")' <r.json
	done
}

@test "a terminal gets no control character from CSV or JSON, and a pipe gets them all" {
	local text=$'a\e[2J\r\nforged\n\xc2\x9b\x7f\a'
	hwtally run -o run.json true
	jq --arg text "$text" '.command = $text' run.json >r.json
	for format in table json csv; do
		on_terminal hwtally report r.json --format $format >shown.$format
		grep -q forged shown.$format
		run -1 env LC_ALL=C grep -aP '^forged|[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' shown.$format
	done
	holds --arg text "$text" '.command == $text' <shown.json
	hwtally report r.json --format csv | csv_to_json | holds --arg text "$text" 'all(.command == $text)'
}
