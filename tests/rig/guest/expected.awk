# Compares readings (second file) with a machine's expected.tsv (first); see assert_expected.
NR == 1 { split($0, header); next }
NR == FNR {
	for (i = 2; i <= NF; i++)
		if ($1 ~ metrics && header[i] ~ scopes && $i != "-")
			wanted[$1 " " header[i]] = $i
	next
}
($1 " " $2) in wanted {
	key = $1 " " $2
	seen[key] = 1
	if (wanted[key] == "unsupported")
		right = $3 == "unsupported"
	else
		right = $3 ~ /^[0-9]/ && $3 >= wanted[key] * (1 - percent / 100) &&
			$3 <= wanted[key] * (1 + percent / 100)
	if (!right)
		complain(key " is " $3 ", not " wanted[key] " within " percent " %")
}
END {
	for (key in wanted) {
		cells++
		if (!(key in seen))
			complain(key " is missing")
	}
	if (!cells)
		complain("the patterns select nothing")
	exit wrong
}
function complain(text) {
	print text
	wrong = 1
}
