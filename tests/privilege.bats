#!/usr/bin/env bats
# Which rights each of root's collectors keeps, and who can read what it writes.
# shellcheck disable=SC2030,SC2031
load helpers
load daemon

children_of() {
	cat /proc/"$1"/task/*/children | xargs
}

# broker_of PID: its child that keeps root's rights.
broker_of() {
	local child
	for child in $(children_of "$1"); do
		[ "$(cat "/proc/$child/comm")" != opscope-broker ] || echo "$child"
	done
}

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

has_no_rights() {
	local thread id key
	for thread in /proc/"$1"/task/*; do
		thread=${thread#/proc/}
		for id in $(status_of "$thread" Uid) $(status_of "$thread" Gid); do
			[[ $id != 0 && $id != 65534 ]] || fail "$thread has the ID $id"
		done
		for key in CapInh CapPrm CapEff CapAmb; do
			[ "$(status_of "$thread" "$key")" = 0000000000000000 ]
		done
		[ -z "$(status_of "$thread" Groups)" ]
		[ "$(status_of "$thread" NoNewPrivs)" = 1 ]
	done
	# That is how /proc shows a process that may not be traced.
	[ "$(stat -c %u "/proc/$1/environ")" = 0 ]
}

all_is_roots() {
	[ -z "$(find "$1" ! -uid 0 -o ! -gid 0)" ]
}

@test "the daemon samples without rights, and those that keep some hold no binary" {
	local broker pid
	build_relay first
	need_cgroup
	setpriv --groups=4242 opcontrol --session-dir="$SESSION" --start --cgroup="$CGROUP"
	watched ./first
	control --dump
	ran_for "$(report -l)" first_hot 200
	has_no_rights "$(daemon_pid)"
	contains "$(grep "Max file size" "/proc/$(daemon_pid)/limits")" " $((2 << 30)) "
	broker=$(broker_of "$(daemon_pid)")
	for pid in $broker $(children_of "$broker"); do
		[ "$(status_of "$pid" NoNewPrivs)" = 1 ]
		# CAP_SETGID, CAP_SETUID, CAP_NET_ADMIN, CAP_SYS_MODULE and CAP_SYS_RAWIO.
		[ $((0x$(status_of "$pid" CapPrm) & 0x310c0)) -eq 0 ]
		lacks "$(ls -l "/proc/$pid/fd" "/proc/$pid/map_files")" "$PWD/first"
	done
	control --shutdown
	has_ended "$broker"
	all_is_roots "$SESSION"
	[ -z "$(find "$SESSION" -mindepth 1 -perm /077)" ]
}

@test "killing the collector or the broker ends the other, and a clerk is replaced" {
	local pid broker clerk
	build_relay first
	build_relay second
	start_daemon
	pid=$(daemon_pid) broker=$(broker_of "$(daemon_pid)")
	for clerk in $(children_of "$broker"); do
		kill -9 "$clerk"
	done
	watched ./first
	control --dump
	kill -9 "$pid"
	wait_until has_ended "$broker"
	all_is_roots "$SESSION"

	wait_until control --start
	pid=$(daemon_pid) broker=$(broker_of "$(daemon_pid)")
	clerk=$(children_of "$broker")
	watched ./second
	control --dump
	kill -9 "$broker"
	wait_until has_ended "$pid"
	wait_until has_ended "${clerk%% *}"
	contains "$(cat "$SESSION/samples/oprofiled.log")" "the broker has died"
	ran_for "$(report -l)" first_hot 200
	ran_for "$(report -l)" second_hot 200

	control --start
	control --shutdown
	all_is_roots "$SESSION"
}

@test "settings, aliases and sessions work where only root can reach them" {
	build_relay first
	need_cgroup
	mkdir -p "$HOME/.oprofile/events"
	cp -r "$OPSCOPE_PREFIX"/{bin,share} "$HOME"
	chmod 700 "$HOME"
	cd "$HOME"
	touch elsewhere
	ln -s "$PWD/elsewhere" .oprofile/events/linked.events
	SESSION=relative/session PATH=$HOME/bin:$PATH
	start_daemon
	echo "MY_FAULTS = page-faults : Faults" >.oprofile/events/my.events
	echo "CHOSEN_EVENTS_0=MY_FAULTS:1" >.oprofile/daemonrc
	echo "GROUP=4242" >>"$SESSION/daemonrc"
	kill -HUP "$(daemon_pid)"
	wait_until grep -q "settings read again" "$SESSION/samples/oprofiled.log"
	watched ../first 1
	control --save=kept
	contains "$(report session:kept)" MY_FAULTS
	[ "$(stat -c %g:%a "$SESSION/opd_socket" "$SESSION/samples/kept" | xargs)" = "4242:660 4242:2750" ]
}

@test "operf gives up root too, but its command and its files do not" {
	need_root
	build_relay first
	background operf sh -c 'grep -E "^(Uid|Cap|NoNew)" /proc/self/status >rights; ./first; touch ran; exec sleep 60'
	wait_until test -e ran
	has_no_rights "$PID"
	kill -TERM "$PID"
	wait "$PID" || [ $? -eq 143 ]
	[ "$(cat rights)" = "$(grep -E "^(Uid|Cap|NoNew)" /proc/self/status)" ]
	all_is_roots oprofile_data
	ran_for "$(opreport -l)" first_hot 200
}

@test "without its broker, operf keeps its samples, fails, and leaves the command running" {
	local status=0
	need_root
	build_relay first
	# shellcheck disable=SC2016
	background operf sh -c './first; echo $$ >pid; touch ran; exec sleep 60' 2>said
	wait_until test -e ran
	BACKGROUND+=("$(cat pid)")
	kill -9 "$(broker_of "$PID")"
	wait "$PID" || status=$?
	[ "$status" -eq 2 ]
	contains "$(cat said)" "the command runs on, as pid $(cat pid)"
	run ! has_ended "$(cat pid)"
	ran_for "$(opreport -l)" first_hot 200
}

@test "a system-wide run closes the log and the session that an earlier run left open" {
	need_cgroup
	umask 022
	operf true
	operf --system-wide --cgroup="$CGROUP" --append true
	[ "$(stat -c %a oprofile_data/samples/{operf.log,current} | xargs)" = "600 700" ]
}

@test "operf works for the root of a user namespace that has no other user" {
	unshare -r true || skip "cannot make a user namespace"
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "users may not profile here"
	build_relay first
	unshare -r operf ./first
	ran_for "$(opreport -l)" first_hot 200
}

@test "each tool tells others who may read the daemon's session, during the run and after it" {
	local command
	build_relay first
	become_reachable first
	SESSION=$OUTSIDE/session
	start_daemon
	watched ./first 20
	for action in --dump --shutdown; do
		control "$action"
		for command in opreport "opannotate --source" "opgprof ./first" "oparchive -o copy"; do
			# shellcheck disable=SC2086
			run -1 as_nobody $command --session-dir="$SESSION"
			contains "$output" "only root may read it"
		done
	done
}

@test "a kept file is open to all only if its original is, with every directory above it" {
	local name
	need readelf
	become_reachable "$WORKLOADS/spin.h"
	umask 022
	mkdir -m 700 closed
	for name in public own_mode hidden listed; do
		build_relay "$name"
	done
	chmod 750 own_mode
	mv hidden closed
	# Owner, the user 4242 with no rights, group, mask and others.
	python3 -c 'import os, struct
os.setxattr("listed", "system.posix_acl_access", struct.pack("<I" + "HHi" * 5, 2,
	1, 7, -1, 2, 0, 4242, 4, 5, -1, 16, 5, -1, 32, 5, -1))' || skip "no access lists here"
	operf sh -c './public 50; ./own_mode 50; closed/hidden 50; ./listed 50'
	mode_of() {
		stat -c %a "oprofile_data/images/$(readelf -n "$1" | sed -n 's/.*Build ID: //p')"
	}
	[ "$(mode_of public) $(mode_of own_mode) $(mode_of closed/hidden) $(mode_of listed)" = "644 600 600 600" ]
}

@test "no file holds what was on a stack, or an address in the kernel" {
	need_root
	grep -q '^f.* _stext$' /proc/kallsyms || skip "the kernel hides its addresses"
	build greedy
	export XDG_CACHE_HOME=$PWD/cache
	start_daemon --wall --separate=all --verbose
	watched ./greedy secret 100
	watched dd if=/dev/urandom of=/dev/null bs=1M count=20
	control --stop
	contains "$(report --format=folded)" "_[k]"
	# Sealed files are compressed, so search one that is being written.
	control --reset
	control --start
	watched ./greedy secret 100
	watched dd if=/dev/urandom of=/dev/null bs=1M count=20
	control --dump
	contains "$(report --format=folded)" "greedy_hot"
	mkdir planted
	grep ' _stext$' /proc/kallsyms >planted/address
	echo OPSCOPE-secret-0 >planted/text
	run -0 python3 "$TESTS/tools/find_leaks.py" OPSCOPE-secret-0 "$SESSION" cache planted
	[ "$output" = $'planted/address\nplanted/text' ]
}
