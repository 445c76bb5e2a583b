#!/usr/bin/env bats
# From the daemon that is always on to a fleet.
# shellcheck disable=SC2154

load helpers
load daemon
load fleet

setup_file() {
	start_shards
}

teardown_file() {
	stop_shards
}

has_started_pushing() {
	opreport --fleet="$FLEET" -l 2>/dev/null | grep -q steady_hot
}

is_complete() {
	diff -u <(report --format=folded) <(opreport --fleet="$FLEET" --format=folded) >&2
}

@test "a member of the group ships every sample of a daemon, named" {
	make_fleet
	build_relay steady
	become_reachable steady
	SESSION=$OUTSIDE/session
	start_daemon --epoch=1s --group=4242
	background setpriv --reuid=65534 --regid=65534 --groups=4242 env -u XDG_CACHE_HOME \
		HOME="$OUTSIDE" bin/opfleet push "$FLEET" --follow --interval=50ms --session-dir="$SESSION"
	watched ./steady 700
	wait_until has_started_pushing
	watched ./steady 500
	rm steady
	control --shutdown
	wait_until is_complete 2>/dev/null || is_complete
	run -1 as_nobody opfleet push "$FLEET" --session-dir="$SESSION"
	contains "$output" "permission denied"
}

@test "a pusher that may read any file names private programs too" {
	make_fleet
	build_relay steady
	become_reachable steady
	chmod 700 steady
	SESSION=$OUTSIDE/session
	start_daemon --epoch=1s --group=4242
	watched ./steady 200
	rm steady
	control --shutdown
	setpriv --reuid=65534 --regid=65534 --groups=4242 --{inh,ambient}-caps=+dac_read_search \
		env -u XDG_CACHE_HOME HOME="$OUTSIDE" bin/opfleet push "$FLEET" --session-dir="$SESSION"
	has_started_pushing
}
