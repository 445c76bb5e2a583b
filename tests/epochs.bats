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
	[ "$(epochs | grep -c "^${1%-*}-\|-${1#*-}$")" -eq 1 ]
}

# Samples as they were taken, which unlike a listing's are not rounded.
taken() {
	report --history --format=csv -n "$@" 2>/dev/null |
		awk -F, '$6 == 1 { sum += $4 } END { print sum + 0 }'
}

lacks_file() {
	! compgen -G "$1" >/dev/null
}

@test "epochs lose no sample, also with --wall, and say in which cgroup each was" {
	build_relay steady
	start_daemon --epoch=1s --keep=1h --wall
	mkdir "$CGROUP/web.service"
	CGROUP=$CGROUP/web.service watched ./steady 2200
	run -0 report -l event:WALL_TIME cgroup:web.service --format=folded
	between "$(awk '{ sum += $NF } END { print sum / 1e6 }' <<<"$output")" 2000 60000

	control --stop
	run -0 control --status
	contains "$output" $'Epoch: 1s\nKeep: 1h\nMax size: 1.0 GB'
	[ "$(taken event:TIMER,CYCLES)" -eq "$(figure "$output" "Samples stored")" ]
	has_epoch 3
	run -0 report --history --separate=cgroup
	contains "$output" "100% /${CGROUP##*/}/web.service"
}

@test "the daemon merges yesterday's minutes, and removes last week's" {
	local hour=$(($(date +%s) / 3600 * 3600)) n
	minute() {
		"$OPSCOPE_BUILD/tests/tools/mksession" "$SESSION/samples/current" "epoch=$1:60:$2:$3" \
			script=job name=work "add=$3"
	}
	minute $((hour - 8 * 86400)) 5 99
	for n in $(seq 12); do
		minute $((hour - 30 * 3600 + 60 * (n - 1))) 7 "$n"
	done
	start_daemon --epoch=60s
	control --dump
	wait_until has_merged 11-12
	[ "$(epochs | head -n 2 | xargs)" = "1-10 11-12" ]
	[ "$(taken until:1h)" -eq 78 ]
	run -0 report "since:@$((hour - 30 * 3600 + 60))" "until:@$((hour - 30 * 3600 + 120))"
	contains "$output" "(10m), because an epoch cannot be cut"
}

@test "epochs with a second hard link are told of, and still expire" {
	local now old young
	now=$(date +%s)
	"$OPSCOPE_BUILD/tests/tools/mksession" "$SESSION/samples/current" \
		"epoch=$((now - 8 * 86400)):60:5:1" script=job name=work add=1
	old=$(echo "$SESSION"/samples/current/*.odb)
	"$OPSCOPE_BUILD/tests/tools/mksession" "$SESSION/samples/current" \
		"epoch=$((now - 7200)):60:5:2" script=job name=work add=2
	young=$(echo "$SESSION"/samples/current/*-2-2.odb)
	chmod 600 "$old" "$young"
	cp -al "$SESSION/samples/current" snapshot
	start_daemon --epoch=60s
	control --dump
	wait_until lacks_file "$old"
	wait_until grep -q "may not read .*second hard link" "$SESSION/samples/oprofiled.log"
	[ "$(stat -c %U "$young")" = root ]
	[ "$(taken until:1h)" -eq 2 ]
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
	local name
	build_relay first
	build_relay second
	start_daemon --frequency=49 --epoch=1s
	mkdir "$CGROUP"/{first,second}
	cp first turn
	for _ in $(seq 20); do
		for name in first second; do
			cat "$name" >turn
			CGROUP=$CGROUP/$name watched ./turn 20
		done
	done
	CGROUP=$CGROUP/first watched ./first 300
	control --dump
	run -0 report -l cgroup:first
	contains "$output" first_hot
	lacks "$output" second_hot
	run -0 report -l cgroup:second
	lacks "$output" first_hot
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
	run -1 control --keep=3M
	contains "$output" "could be minutes or months"
	run -0 control --keep=2w
	contains "$output" "add --epoch=60s"
	control --epoch=90 --max-size=none
	run -0 control --status
	contains "$output" $'Epoch: 1m30s\nKeep: 14d\nMax size: no limit'
}

@test "a daemon without a free descriptor does not spin, and answers once it has one" {
	local pid before
	need prlimit setpriv
	start_daemon
	pid=$(daemon_pid)
	as_user_of "$pid" prlimit --pid "$pid" --nofile=3:
	background control --status >status
	before=$(awk '{ print $14 + $15 }' "/proc/$pid/stat")
	sleep 1
	as_user_of "$pid" prlimit --pid "$pid" --nofile=1024:
	between $(($(awk '{ print $14 + $15 }' "/proc/$pid/stat") - before)) 0 20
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
	[ "$(nice)" -ne 0 ] || [ "$(nice -n -10 nice)" -ne -10 ] ||
		[ "$(cut -d ' ' -f 19 "/proc/$(daemon_pid)/stat")" -eq -10 ]
}
