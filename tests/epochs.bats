#!/usr/bin/env bats
# The daemon that is always on.
# shellcheck disable=SC2154,SC2016

load helpers
load daemon

epochs() {
	find "$SESSION/samples/current" -name '[0-9]*.odb' -printf '%f\n' | sort |
		sed -E 's/^[0-9]+-[0-9a-f]+-|\.odb$//g'
}

has_epoch() {
	epochs | awk -F- -v n="$1" '$1 <= n && n <= $2 { found = 1 } END { exit !found }'
}

has_merged() {
	epochs | awk -F- '$1 != $2 { found = 1 } END { exit !found }'
}

# Samples as they were taken, which unlike a listing's are not rounded.
taken() {
	report --history --format=csv -n "$@" 2>/dev/null |
		awk -F, '$6 == 1 { sum += $4 } END { print sum + 0 }'
}

lacks_file() {
	! compgen -G "$1" >/dev/null
}

@test "epochs lose no sample, say where each ran, and merge beside reports" {
	local last=0 now
	build_relay steady
	start_daemon --epoch=1s --keep=1h --wall
	mkdir "$CGROUP/web.service"
	CGROUP=$CGROUP/web.service watched ./steady 2200
	run -0 report -l event:WALL_TIME cgroup:web.service --format=folded
	between "$(awk '{ sum += $NF } END { print sum / 1e6 }' <<<"$output")" 2000 60000

	control --stop
	run -0 control --status
	contains "$output" $'Epoch: 1s\nKeep: 1h\nMax size: 1.0 GB'
	last=$(taken event:TIMER,CYCLES,CPU_CYCLES)
	[ "$last" -eq "$(figure "$output" "Samples stored")" ]
	has_epoch 3
	run -0 report --history --separate=cgroup
	contains "$output" "100% /${CGROUP##*/}/web.service"

	control --start --keep=20s --no-wall
	merged_with_every_sample() {
		now=$(taken event:TIMER,CYCLES,CPU_CYCLES)
		[ "$now" -eq "$last" ] || has_merged || fail "$now samples, and not $last"
		has_merged
	}
	control --keep=28s
	wait_until merged_with_every_sample
	[ "$(taken event:TIMER,CYCLES,CPU_CYCLES)" -eq "$last" ]
}

@test "an epoch expires, and then the binary that only it needed" {
	local id
	build_relay brief -Wl,--build-id
	id=$(readelf -n brief | awk '/Build ID/ { print $3 }')
	start_daemon --epoch=1s --keep=1h
	watched ./brief 100
	control --dump
	[ -f "$SESSION/images/$id" ]
	control --keep=1s
	wait_until lacks_file "$SESSION/images/$id"
	run -1 report brief
}

@test "what was dumped outlives kill -9, and the next daemon takes up the history" {
	local dumped round
	build_relay steady
	for round in 1 2 3; do
		start_daemon --epoch=1s
		watched ./steady 150
		control --dump
		dumped=$(taken)
		watched ./steady "${round}00"
		kill -9 "$(daemon_pid)"
		wait_until flock -n "$SESSION/lock" true
		[ "$(taken)" -ge "$dumped" ]
	done
	dumped=$(taken)
	control --start-daemon
	control --shutdown
	[ "$(taken)" -eq "$dumped" ]
	lacks_file "$SESSION/samples/current/.draft-*"
}

@test "at a low rate, programs that take turns under one path never get each other's names" {
	build_relay first
	build_relay second
	start_daemon --frequency=49 --epoch=1s --separate=library,thread
	watched sh -c 'for i in $(seq 25); do
		cat first >turn && chmod +x turn && ./turn 25 && cat second >turn && ./turn 25 &
		echo $! >>spawners; wait; done; ./first 300'
	control --dump
	run -0 --separate-stderr report --format=csv -l --merge=all
	contains "$output" first_hot
	# Each build of "turn" is an image of its own, and has only its own function.
	run -0 --separate-stderr report -l --merge=all --format=folded comm:turn
	awk -F';' '/_hot/ { n[$1] = n[$1] " " $NF } END { for (i in n) if (n[i] ~ /first/ && n[i] ~ /second/) exit 1 }' <<<"$output"
}

@test "the group may read, dump and see the status, and no more" {
	build_relay steady
	become_reachable steady
	SESSION=$OUTSIDE/session
	member() {
		setpriv --reuid=65534 --regid=65534 --groups=4242 "$OUTSIDE/bin/$1" --session-dir="$SESSION" "${@:2}"
	}
	start_daemon --epoch=1s --group=4242
	watched ./steady 100
	rm steady
	member opcontrol --dump
	run -0 member opcontrol --status
	contains "$output" "Group: 4242"
	wait_until has_epoch 2
	run -0 member opreport -l
	contains "$output" steady_hot
	run -1 member opcontrol --stop
	contains "$output" "only root"
	run -1 as_nobody opreport --session-dir="$SESSION"
	contains "$output" "permission denied"
	run -1 as_nobody opcontrol --session-dir="$SESSION" --dump

	control --group=none
	run -1 member opreport
	run -1 member opcontrol --dump
	control --group=4242
	run -0 member opreport
}

@test "settings for epochs are checked and remembered" {
	need_root
	run -1 control --epoch=soon
	contains "$output" "--epoch must be a duration such as 60s"
	run -1 control --epoch=10ms
	contains "$output" "must be from 1s to 1d, or none"
	run -1 control --group=no-such-group
	contains "$output" 'there is no group "no-such-group"'
	run -0 control --keep=2w
	contains "$output" "add --epoch=60s"
	control --epoch=90 --max-size=none
	run -0 control --status
	contains "$output" $'Epoch: 1m30s\nKeep: 14d\nMax size: no limit'
}

@test "a daemon without a free descriptor does not spin, and answers once it has one" {
	local pid before
	need prlimit
	start_daemon
	pid=$(daemon_pid)
	prlimit --pid "$pid" --nofile=3:
	background control --status >status
	before=$(awk '{ print $14 + $15 }' "/proc/$pid/stat")
	sleep 1
	between $(($(awk '{ print $14 + $15 }' "/proc/$pid/stat") - before)) 0 10
	prlimit --pid "$pid" --nofile=1024:
	wait "$PID"
	contains "$(<status)" "Daemon running"
}

@test "the systemd unit is valid, and its capabilities are enough" {
	local unit=$OPSCOPE_PREFIX/lib/systemd/system/opscope.service caps
	need systemd-analyze setpriv
	sed -E "s|^(Exec[A-Za-z]+=).*/bin/|\1$OPSCOPE_PREFIX/bin/|" "$unit" >opscope.service
	run -0 systemd-analyze verify --man=no ./opscope.service
	lacks "$output" opscope.service

	build_relay steady
	become_reachable steady
	need_cgroup
	SESSION=$BATS_TEST_TMPDIR/session
	caps=$(sed -n 's/^CapabilityBoundingSet=//p' "$unit" | tr '\nA-Z' ' a-z' | sed 's/cap_/,+/g; s/ //g')
	# shellcheck disable=SC2046
	setpriv --no-new-privs --bounding-set="-all$caps" opcontrol --session-dir="$SESSION" --start \
		$(sed -n 's/^Environment="OPSCOPE_OPTIONS=\(.*\)"/\1/p' "$unit") --cgroup="$CGROUP" --group=4242
	watched setpriv --reuid=65534 --regid=65534 --clear-groups ./steady 500
	control --dump
	run -0 report --format=folded
	contains "$output" "main;steady_hot"
}
