#!/usr/bin/env bats
# What administrators do to the daemon's session directory: move, link, snapshot and restore it.
# shellcheck disable=SC2154,SC2030,SC2031

load helpers
load daemon

@test "a moved session refuses new settings, and keeps those in force" {
	build_relay steady
	start_daemon
	mv "$SESSION" moved
	SESSION=$PWD/moved
	run -1 control --frequency=500
	contains "$output" "has been moved"
	run -0 control --status
	lacks "$output" "Frequency: 500"
	lacks "$output" warning
	watched ./steady 100
	control --dump
	contains "$(report -l)" steady_hot
}

@test "--group is granted and revoked through links to samples and images" {
	build_relay steady
	mkdir "$SESSION" big kept
	ln -s ../big "$SESSION/samples"
	ln -s ../kept "$SESSION/images"
	start_daemon --group=4242
	watched ./steady 100
	control --save=earlier
	[ "$(stat -c %g:%a big kept big/earlier | sort -u)" = 4242:2750 ]
	run -0 control --status
	lacks "$output" " 0 bytes"
	control --group=none
	[ "$(stat -c %a big kept big/earlier | sort -u)" = 700 ]
}

@test "after a snapshot with hard links, each lock is named and the log begins anew" {
	start_daemon
	control --shutdown
	cp -al "$SESSION" snapshot
	cp snapshot/samples/oprofiled.log before
	for lock in opcontrol.lock lock; do
		run -1 control --start
		contains "$output" "$SESSION/$lock is a link or a special file; remove it"
		rm "$SESSION/$lock"
	done
	control --start
	grep -q "sampling started" "$SESSION/samples/oprofiled.log"
	cmp before snapshot/samples/oprofiled.log
}

@test "a part that root takes back is told of, and a restart mends it" {
	build_relay steady
	start_daemon
	chown root "$SESSION/images"
	run control --dump
	contains "$output" "$SESSION/images has changed its owner or mode"
	control --shutdown
	control --start
	watched ./steady 100
	rm steady
	run -0 control --dump
	lacks "$output" warning
	contains "$(report -l)" steady_hot
}

@test "a reset that leaves root's files behind succeeds, and says so" {
	start_daemon
	mkdir "$SESSION/samples/current/restored"
	touch "$SESSION/samples/current/restored/file"
	run -0 control --reset
	contains "$output" "warning: cannot remove"
	control --save=next
	[ -d "$SESSION/samples/next" ]
}

@test "--status warns while daemonrc is not what is in force" {
	start_daemon --frequency=99 --epoch=10s --image=/bin/sh --separate=thread
	run -0 control --status
	lacks "$output" warning
	sed -i 's/=99$/=49/' "$SESSION/daemonrc"
	run -0 control --status
	contains "$output" "not all are in force"
	kill -HUP "$(daemon_pid)"
	wait_until grep -q "settings read again" "$SESSION/samples/oprofiled.log"
	run -0 control --status
	lacks "$output" warning
}
