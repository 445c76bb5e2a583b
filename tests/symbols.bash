# Builds programs with each kind of debug information, and runs debuginfod servers.
# shellcheck shell=bash

SOURCES=$WORKLOADS/symbols

# compile COMPILER OUTPUT [FLAG...]: the "inlined" workload in the compiler's language.
compile() {
	case $1 in
	rustc) rustc -O -g -o "$2" "${@:3}" "$SOURCES/inlined.rs" ;;
	*++) "$1" -O2 -g -o "$2" "${@:3}" "$SOURCES/inlined.cc" ;;
	*) "$1" -O2 -g -o "$2" "${@:3}" "$SOURCES/inlined.c" "$SOURCES/elsewhere.c" ;;
	esac
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# split_debug BINARY DEBUG-FILE: moves symbols and DWARF out, and leaves a debug link.
split_debug() {
	mkdir -p "$(dirname "$2")"
	objcopy --only-keep-debug "$1" "$2"
	objcopy --strip-all --add-gnu-debuglink="$2" "$1"
}

add_mini_debug_info() {
	objcopy --only-keep-debug "$1" mini
	objcopy --strip-debug mini
	xz --force mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$1"
}

# share_with_dwz BINARY DWZ-FILE [OPTION...]: moves to it whatever a twin has in common.
share_with_dwz() {
	cp "$1" twin
	dwz "${@:3}" -m "$2" "$1" twin
	rm twin
}

use_server() {
	export DEBUGINFOD_URLS=http://127.0.0.1:$1 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

need_debuginfod_client() {
	grep -q 'define HAVE_DEBUGINFOD' "$OPSCOPE_BUILD/config.h" || skip "built without libdebuginfod"
}

# The prefix for a command that is to reach the server.
beside_server=()

has_scanned() {
	"${beside_server[@]}" curl -sf --noproxy '*' "$DEBUGINFOD_URLS/metrics" >metrics 2>/dev/null &&
		grep -q 'thread_work_total{role="traverse"} 1' metrics &&
		grep -q 'thread_work_pending{role="scan"} 0' metrics &&
		grep -q 'thread_busy{role="scan"} 0' metrics
}

# start_debuginfod DIRECTORY. It cannot be told to listen on loopback alone, so it gets a network
# namespace that has nothing else.
start_debuginfod() {
	need_debuginfod_client
	need debuginfod curl ip nsenter
	unshare -rn true || skip "cannot make a network namespace"
	unshare -rn sh -c "ip link set lo up && touch isolated && exec debuginfod -F -d :memory: -p 8002 $1" \
		>server.log 2>&1 3>&- &
	server=$!
	wait_until test -e isolated
	beside_server=(nsenter -t "$server" -U -n --preserve-credentials)
	use_server 8002
	wait_until has_scanned
}

start_silent_server() {
	need_debuginfod_client
	python3 "$TESTS/tools/silent_server.py" >server.log 3>&- &
	server=$!
	wait_until test -s server.log
	use_server "$(head -1 server.log)"
}

teardown() {
	[ -z "${server-}" ] || { kill -9 "$server" && wait "$server"; } 2>/dev/null || true
}
