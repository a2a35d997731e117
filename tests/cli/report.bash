# What the tests of run and report share, beyond helpers.bash.

# row METRIC: that row of the report on stdin.
row() { jq -c --arg metric "$1" '.rows[] | select(.metric == $metric)'; }

# as_rank NUMBER SIZE COMMAND...
as_rank() { PMI_RANK=$1 PMI_SIZE=$2 "${@:3}"; }
