# The installed unit, as an admin would use it. Each check leaves the service running.
# shellcheck shell=bash
# shellcheck disable=SC2016 # jq's variables
# shellcheck source=tests/rig/guest/gpu-lib.sh
source "$HWTALLY_SRC/tests/rig/guest/gpu-lib.sh"

export RIG_PATIENCE=120
unit=hwtallyd.service
token=0123456789abcdef0123456789
credential=$(systemctl cat $unit | /rig/bin/sed -n 's/^LoadCredential=token://p')
etc=${credential%/token}

api() { curl -sf --unix-socket /run/hwtally/api.sock "${@:2}" "http://localhost$1"; }
anonymous() { curl -s "${@:2}" "http://127.0.0.1:7460$1"; }
property() { systemctl show -P "$1" $unit; }
field() { /rig/bin/awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status"; }
opener_of() { /rig/bin/awk '{ print $1 }' "/proc/$1/task/$1/children"; }
logged() { [[ $(journalctl -q -o cat -p "$1" -t hwtallyd -t systemd) == *"$2"* ]]; }
is_running_again() { [[ $(api /v1/status) == *'"pid":'* && ! -e /proc/$1 ]]; }

override() {
	/rig/bin/mkdir -p /etc/systemd/system/$unit.d
	printf '%s\n' '[Service]' "$@" >/etc/systemd/system/$unit.d/test.conf
	systemctl daemon-reload
}

# has_values QUERY: whether none is missing in the last two seconds. Leaves the answer in $snapshot.
has_values() { snapshot=$(api "/v1/snapshot?window=2s&$1") && [[ $snapshot != *null* ]]; }

# values QUERY: lines of "METRIC SCOPE VALUE", over two seconds that began after all had a value.
values() {
	wait_until has_values "$1"
	[[ $snapshot =~ \"seq\":([0-9]+) ]]
	wait_until has_values "$1&after=$((BASH_REMATCH[1] + 7))"
	jq -r '.values[] | "\(.metric) \(.scope) \(.value)"' <<<"$snapshot"
}

starts() {
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	gpu_set_up skl
	systemd-sysusers hwtally.conf
	(umask 077 && echo $token >"$etc/token")
	printf '%s\n' '[sample]' 'interval = 250ms' 'run_on = 0' '[gpu]' 'oa = always' '[http]' \
		"token_file = /run/credentials/$unit/token" '[store]' 'flush = 1s' '[events]' \
		'joules = power/energy-pkg/' 'raw = power/event=0x02/' '[metrics]' \
		'twice = 2 * power.package' >"$etc/conf.d/site.conf"
	systemctl start $unit
	api /v1/status >/dev/null # at once, since it has said that it is ready
}

counts() {
	values metrics=cpu.ipc,memory.read,power.package,gpu.eu_active,gpu.busy >readings
	assert_expected 'cpu.ipc|memory.read|power.package' node 5 <readings
	assert_between "$(/rig/bin/sed -n 's/^gpu.busy node //p' readings)" 0.76 0.84 gpu.busy
	assert_between "$(/rig/bin/sed -n 's/^gpu.eu_active node //p' readings)" 0.52 0.58 gpu.eu_active
}

confined() {
	local pid opener set
	pid=$(property MainPID)
	opener=$(opener_of "$pid")
	for set in CapInh CapPrm CapEff CapAmb; do
		assert_equal "$(field "$pid" $set)" 0000000000000000 $set
	done
	assert_equal "$(field "$opener" CapEff)" 0000004000200000
	for pid in "$pid" "$opener"; do
		assert_equal "$(field "$pid" Uid)" "$(/rig/bin/id -u hwtally)"
		assert_equal "$(field "$pid" NoNewPrivs)" 1
		assert_equal "$(field "$pid" Cpus_allowed_list)" 0
	done
	setpriv --reuid rig --regid hwtally --clear-groups cat /var/lib/hwtally/hwtally.db >/dev/null
	assert_fails setpriv --reuid rig --regid rig --clear-groups cat /var/lib/hwtally/hwtally.db
}

is_named() { [[ $(api /v1/processes?limit=500) == *"\"pid\":$1,"* ]]; }

names_processes() {
	local hog
	setpriv --reuid rig --regid rig --clear-groups bash -c 'while :; do :; done' &
	hog=$!
	wait_until is_named $hog
	kill $hog
	assert_equal "$(api '/v1/processes?from=-1h&limit=500' | jq -r --argjson pid $hog \
		'.processes[] | select(.pid == $pid) | "\(.user) \(.rows[0].total > 0) \(.rows[3].reason)"')" \
		'rig true denied'
}

token() {
	local fine=(/v1/snapshot?window=10ms -o /dev/null -w '%{http_code}')
	assert_equal "$(anonymous "${fine[@]}")" 403
	assert_equal "$(anonymous "${fine[@]}" -H "Authorization: Bearer $token")" 200
}

# The shortest time that a value covers, and the number of values, in a series of snapshots.
spans() { jq -rs '[.[] | .seconds as $all | .values[] | .seconds // $all] | "\(min) \(length)"'; }

energy() {
	local metrics=power.package,event.joules,event.raw,twice least n name
	wait_until has_values metrics=$metrics
	read -r least n < <(api "/v1/snapshot?metrics=$metrics" | spans)
	assert_between "$least" 0.01 0.75 "the operator's window"
	read -r least n < <({
		anonymous "/v1/snapshot?metrics=$metrics"
		anonymous "/v1/snapshot?metrics=$metrics&window=250ms"
		anonymous "/v1/stream?metrics=$metrics" -N | /rig/bin/sed -n 's/^data: //p;12q'
	} | spans)
	assert_between "$least" 0.75 60 "the shortest window"
	assert_between "$n" 12 40 "the number of values"
	assert_between "$(anonymous /v1/value/power.package -o /dev/null -w '%header{hwtally-seconds}')" 0.75 60
	for name in ${metrics//,/ }; do
		assert_contains "$(anonymous "/v1/history?metrics=$name&from=-1m&step=250ms")" forbidden
	done
	assert_contains "$(anonymous '/v1/history?metrics=cpu.ipc&from=-1m&step=250ms')" '"series"'

	# The counter moves in steps of a second's 65 J or more, however often it is read.
	anonymous '/metrics?metrics=power.package#[1-30]' --rate 10/s |
		/rig/bin/awk '/^hwtally_energy/ { if (last && $2 != last) { n++; bad += $2 - last < 48 }
			last = $2 } END { exit bad || !n }'
}

cpu1_is_offline() { [[ $(api '/v1/snapshot?metrics=cpu.ipc&by=cpu') == *'"offline"'* ]]; }

hotplug() {
	local pid
	pid=$(property MainPID)
	cpu_offline 1
	wait_until cpu1_is_offline
	cpu_online 1
	values 'metrics=cpu.instructions&by=cpu' >readings
	assert_expected cpu.instructions 'cpu.' 5 <readings
	assert_equal "$(property MainPID)" "$pid"
}

reloads() {
	local pid
	pid=$(property MainPID)
	printf '[sample]\nintervall = 1s\n' >"$etc/conf.d/more.conf"
	assert_fails systemctl reload $unit
	wait_until logged err "more.conf:2: unknown key 'intervall'"
	assert_contains "$(api /v1/status)" '"interval":0.25'

	printf '[events]\nminor = minor-faults\n' >"$etc/conf.d/more.conf"
	systemctl reload $unit
	wait_until has_values metrics=event.minor
	wait_until logged info 'reloaded the configuration'
	assert_fails logged warning 'reloaded the configuration'
	assert_equal "$(property MainPID) $(property ActiveState)" "$pid active"
}

opener_dies() {
	local pid pause
	pid=$(property MainPID)
	pause=$(api /v1/pauses -X POST | jq -r .id)
	kill -KILL "$(opener_of "$pid")"
	wait_until is_running_again "$pid"
	wait_until logged err 'hwtally-opener has ended (Killed)'
	api "/v1/pauses/$pause" -X DELETE
}

hang() {
	local pid
	override WatchdogSec=4
	systemctl restart $unit
	pid=$(property MainPID)
	kill -STOP "$pid"
	override # on a busy host, the next daemon needs the shipped patience
	wait_until is_running_again "$pid"
	wait_until logged info "Failed with result 'watchdog'"
	wait_until has_values metrics=cpu.ipc
}

names_the_level() { [[ $(api '/v1/snapshot?metrics=cpu.ipc') == *denied*'paranoid is 3'* ]]; }

perfmon() {
	override AmbientCapabilities= AmbientCapabilities=CAP_PERFMON \
		CapabilityBoundingSet= CapabilityBoundingSet=CAP_PERFMON
	systemctl restart $unit
	wait_until names_the_level
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	systemctl restart $unit
	assert_equal "$(field "$(opener_of "$(property MainPID)")" CapEff)" 0000004000000000
	counts
}

# The engine here takes every request, and notes that it came.
pushes() {
	local push=hwtally-push.service
	printf '%s\n' '[Socket]' ListenStream=127.0.0.1:8428 Accept=yes >/etc/systemd/system/engine.socket
	printf '%s\n' '[Service]' StandardInput=socket 'ExecStart=/bin/bash /tmp/engine' \
		>/etc/systemd/system/engine@.service
	printf '%s\n' 'while read -r line && ((${#line} > 1)); do echo "$line" >>/tmp/pushed; done' \
		"printf 'HTTP/1.1 204 No Content\\r\\nConnection: close\\r\\n\\r\\n'" \
		'/rig/bin/cat >/dev/null' >/tmp/engine
	(umask 077 && echo $token >"$etc/push-token")
	printf '%s\n' WRITE_URL=http://127.0.0.1:8428/api/v1/write \
		"OPTIONS=--interval 5s --write-token-file /run/credentials/$push/token" >"$etc/push.conf"
	systemctl daemon-reload
	systemctl start engine.socket $push
	wait_until /rig/bin/grep -q hwtally_cpu_cycles_total /var/lib/hwtally-push/state.json
	/rig/bin/grep -q "Bearer $token" /tmp/pushed
	/rig/bin/grep -w "^Groups:.*$(/rig/bin/id -g hwtally)" \
		"/proc/$(systemctl show -P MainPID $push)/status"
	systemctl stop $push engine.socket
	assert_equal "$(systemctl show -P Result $push)" success
}

stops() {
	systemctl stop $unit
	assert_equal "$(property Result) $(property ExecMainStatus)" 'success 0'
	assert_equal "$(</sys/module/simpmu/refcnt)" 0 'the number of open events'
	gpu_stream_is skl closed
}

for name in starts counts confined names_processes pushes token energy hotplug reloads opener_dies \
	hang perfmon stops; do
	check $name
	read -r now _ </proc/uptime && echo "at $now s"
	[ -e /out/checks/$name.passed ] || journalctl -q -n 30 -u $unit >>/out/checks/$name.log
done
