# Lines of "METRIC SCOPE VALUE-OR-REASON" from a list of snapshots or histories, for guest/expected.awk.

# Of a stored series, over the time in which it was measured.
def mean:
	. as $s | [range(.values | length) | select($s.values[.])] | select(length > 0) |
	(map($s.values[.] * $s.seconds[.]) | add) / (map($s.seconds[.]) | add);

[.[] | (.values // .series)[] | { metric, scope, value: (.value // mean // .reason) }] |
[.[] | select(.metric == "cpu.ipc") | .scope] as $scopes |
($scopes | map(select(startswith("core")))) as $cores |
.[] |

# What a node lacks altogether, it lacks in every scope.
if .scope == "node" and .value == "unsupported" then .scope = $scopes[] else . end |

# We name a core after its first CPU, and the tables number them in order.
.scope as $scope | ($cores | index([$scope])) as $core |
"\(.metric) \(if $core then "core\($core)" else $scope end) \(.value)"
