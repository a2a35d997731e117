#!/usr/bin/env bats
# What keeps the programs' start short and small: libraries on demand, and HTTP without libcurl.
# bats file_tags=asan
# shellcheck disable=SC2016,SC2154

load helpers
load client

setup() {
	common_setup
	cd "$dir" || return
}

# lazy_loads COMMAND...: prints the libraries on demand that it has loaded.
lazy_loads() {
	rm -f loads.*
	LD_DEBUG=files LD_DEBUG_OUTPUT=$dir/loads "$@" >&2 || true
	cat loads.* | sed -n 's/.*file=lib\(archive\|curl\|snappy\)[.-].*/\1/p' | sort -u | xargs
}

@test "only the verbs that need libcurl or libarchive load them" {
	[[ $(lazy_loads hwtally run -- true) == '' ]]
	start_daemon
	[[ $(lazy_loads hwtally run --timeline t.csv -- true) == '' ]]
	[[ $(lazy_loads hwtally snapshot) == '' ]]
	[[ $(lazy_loads hwtally watch --count 1) == '' ]]
	[[ $(lazy_loads hwtally snapshot --url "127.0.0.1:$port") == curl ]]
	[[ $(lazy_loads hwtally mkl /dev/null) == archive ]]
}

@test "the default port is asked without libcurl" {
	unshare -rmn true || missing 'it needs user namespaces'
	need ip
	touch hwtally.conf
	[[ $(lazy_loads env -u HWTALLY_URL unshare -rmn sh -c '
		mount -t tmpfs none /run && ip link set lo up || exit
		hwtallyd -c hwtally.conf --run-dir run --set store.path=none --listen 127.0.0.1:7460 &
		for _ in $(seq 600); do hwtally status --format json >status.json && break; sleep 0.05; done
		kill $!' 3>&-) == '' ]]
	holds .host <status.json
}

@test "a library that cannot be loaded is named, and stops only the verbs that need it" {
	local soname
	soname=$(sed -n 's/^#define CURL_SONAME "\(.*\)"/\1/p' "$build/config.h")
	echo 'no library' >"$soname"
	export LD_LIBRARY_PATH=$dir
	hwtally run -- true
	run -127 hwtally run --url 127.0.0.1:1 -- touch ran
	contains "$output" "$soname cannot be loaded"
	[[ ! -e ran ]]
}

@test "a reply on a Unix socket is taken or refused as libcurl does over TCP" {
	background python3 -IS "$BATS_TEST_DIRNAME/client_stub.py" . 2>log
	wait_until test -s port
	echo s3cr3t >token
	local head='HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\n'
	for url in unix:stub.sock "127.0.0.1:$(<port)"; do
		local ask=(hwtally history --url "$url" --token-file token --long -m 'a b&c')
		for body in '\r\na,b\n' 'Content-Length: 4\r\n\r\na,b\n' \
			'Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n3\r\n,b\n\r\n0\r\n\r\n'; do
			printf %b "$head$body" >reply
			[[ $("${ask[@]}") == a,b ]]
		done
		for body in 'Content-Length: 5\r\n\r\na,b\n' 'Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n'; do
			printf %b "$head$body" >reply
			fails_with 1 'failed: ' "${ask[@]}"
		done
		echo 'SSH-2.0-OpenSSH_9.2' >reply
		fails_with 1 'does not seem to be hwtallyd' "${ask[@]}"
	done
	[[ $(grep -c '^GET /v1/history?metrics=a%20b%26c&.* HTTP/1.1' requests) == 12 ]]
	[[ $(grep -cx $'Authorization: Bearer s3cr3t\r' requests) == 12 ]]
}

@test "the daemon does not keep the code with which GnuTLS has set itself up" {
	need_root
	start_daemon
	# The code's mapping, or no line if libmicrohttpd has been built without TLS.
	awk '/^[0-9a-f]+-/ { code = $2 == "r-xp" && /libgnutls/ }
		code && $1 == "Rss:" { print; exit $2 > 128 }' "/proc/$daemon/smaps"
}
