#!/usr/bin/env bats
# The daemon, through opcontrol.
# Each test sets SESSION for itself.
# shellcheck disable=SC2030,SC2031

load helpers
load daemon

is_gone() {
	[ ! -e "/proc/$1/exe" ]
}

@test "opcontrol: start, dump, report and shut down give a 60/30/10 split within 2 points" {
	need_cgroup
	build split
	run -0 --separate-stderr control --start --cgroup="$CGROUP"
	[[ ${lines[0]} == "Using default event: "* ]]
	[ "${lines[*]:1}" = "Daemon started. Profiler running." ]
	watched ./split 3000
	run -0 control --dump
	is_split "$(report -l -i sixty,thirty,ten)"
	local pid figures
	pid=$(daemon_pid) figures=$(control --status)
	balances "$figures" "$(report -l)"
	run -0 control --shutdown
	[ "${lines[*]}" = "Stopping profiling. Killing daemon." ]
	is_gone "$pid"
	balances "$figures" "$(report -l)"
	contains "$(cat "$SESSION/samples/oprofiled.log")" "Samples stored: "
}

@test "opcontrol: a daemon that is started with closed standard streams still hears signals" {
	need_root
	oprofiled --session-dir="$SESSION" <&- >&- 2>&-
	local pid
	pid=$(daemon_pid)
	kill -TERM "$pid"
	wait_until is_gone "$pid"
}

@test "opcontrol: every CPU is sampled" {
	need taskset
	build split
	start_daemon --separate=cpu
	local cpus cpu
	cpus=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:8])')
	for cpu in $cpus; do
		watched taskset -c "$cpu" ./split 300
	done
	control --dump
	for cpu in $cpus; do
		ran_for "$(report -l "cpu:$cpu")" sixty 180
	done
}

@test "opcontrol: --start-daemon and --stop do not sample, and a later --start adds on" {
	need_cgroup
	build_relay first
	build_relay second
	control --start-daemon --cgroup="$CGROUP"
	contains "$(control --status)" "Daemon paused: pid $(daemon_pid)"
	watched ./second
	for _ in 1 2; do
		[ "$(control -s)" = "Profiler running." ]
		[ "$(control --start)" = "Profiler running." ]
		watched ./first
		[ "$(control -t)" = "Stopping profiling." ]
		watched ./second
	done
	control --dump
	run -0 report -l
	ran_for "$output" first_hot 400
	lacks "$output" second_hot
}

@test "opcontrol: --save and --reset go on sampling into a fresh session" {
	build_relay first
	build_relay second
	build_relay third
	start_daemon
	watched ./first
	[ "$(control --save='my run')" = "Signalling daemon... done" ]
	watched ./second
	run -1 control --save='my run'
	contains "$output" "already exists"
	run -1 control --save=a/b
	ran_for "$(control --dump && report -l)" second_hot 200
	[ "$(control --reset)" = "Signalling daemon... done" ]
	watched ./third
	rm first third
	control --dump
	run -0 report -l
	ran_for "$output" third_hot 200
	lacks "$output" second_hot
	balances "$(control --status)" "$output"
	ran_for "$(report -l 'session:my run')" first_hot 200
	run -1 grep -l second_hot "$SESSION"/images/*
}

@test "opcontrol: without a daemon, each action has its classic exit status" {
	need_root
	local action
	for action in --stop --shutdown -h --deinit --reset --save=x --init --status --help -v; do
		run -0 control "$action"
	done
	run -1 control --dump
	contains "$output" "opcontrol --start"
	[ ! -e "$SESSION" ]
	run -0 --separate-stderr opcontrol
	# shellcheck disable=SC2154
	contains "$stderr" "Examples:"
	[ "$(opcontrol --list-events)" = "$(ophelp)" ]
	build_relay first
	operf -d "$SESSION" ./first
	control --save=kept
	operf -d "$SESSION" ./first
	control --reset
	run -1 report -l
	ran_for "$(report -l session:kept)" first_hot 200
}

@test "opcontrol: settings are remembered for each session directory, over the user's defaults" {
	need_root
	mkdir ~/.oprofile
	printf 'CALLGRAPH=7\r\nSEPARATE_CPU=1\r\nSESSION_DIR=%s\r\n' "$PWD/usual" >~/.oprofile/daemonrc
	touch 'a, b' vmlinux
	control --setup -e TIMER:2000000 --event=page-faults:1 -p thread -i 'a\, b' --vmlinux vmlinux
	run -0 control --buffer-size=0x100 --cpu-buffer-size 9 --kernel-range=1,2 --xen=x
	contains "$output" "--buffer-size has no effect"
	run -0 control --status
	[ "$(head -n 10 <<<"$output")" = "Daemon not running
Session-dir: $SESSION
Event 0: TIMER:2000000
Event 1: page-faults:1
Separate options: thread
vmlinux file: $PWD/vmlinux
Image filter: $PWD/a\\, b
Call-graph depth: 7
Buffer size: 256
CPU buffer size: 9" ]
	control -e default --image=all --no-vmlinux --no-callgraph
	run -0 control --status
	contains "$output" $'Event 0: default\nSeparate options: thread\nvmlinux file: none\nImage filter: none'
	contains "$output" "Call-graph depth: 0"
	run -0 opcontrol --status
	contains "$output" "Session-dir: $PWD/usual"$'\nSeparate options: library kernel cpu\n'
}

@test "opcontrol: a changed setting, or SIGHUP, takes effect in the running daemon" {
	build_relay first
	build_relay second
	build_relay third
	start_daemon
	local pid
	pid=$(daemon_pid)
	watched ./first
	# With small copies, the ring outlasts any stall of a busy machine.
	control --frequency=4000 --stack-size=1K
	watched ./second
	echo "IMAGE_FILTER=$PWD/first" >>"$SESSION/daemonrc"
	kill -HUP "$pid"
	reloads() { [ "$(grep -c 'settings read again' "$SESSION/samples/oprofiled.log")" -eq "$1" ]; }
	wait_until reloads 2
	watched ./third
	run -0 control --status
	contains "$output" "Daemon running: pid $pid"
	[ "$(figure "$output" filtered)" -gt 480 ]
	between "$(figure "$output" "Samples stored")" 600 2000
	run -0 report -l
	lacks "$output" third_hot
	# Both ran equally long, at different rates.
	between "$(share_of "$output" first_hot)" 35 65
}

@test "opcontrol: settings that cannot work are refused, forgotten, and stop nothing" {
	build_relay first
	need_root
	run -1 control --start --cgroup=/no/such/group
	contains "$output" "cannot open the cgroup /no/such/group"
	contains "$(control --status)" "Daemon not running"
	start_daemon
	local before words
	before=$(cat "$SESSION/daemonrc")
	for words in --event=cylces --cgroup=/no/such/group --separate=x --callgraph=-1 \
		'--start --stop' --setup=1 stray --verbose=everything; do
		# shellcheck disable=SC2086
		run -1 control $words
		[ -n "$output" ]
		[ "$(cat "$SESSION/daemonrc")" = "$before" ]
	done
	echo "CALLGRAPH=deep" >>"$SESSION/daemonrc"
	kill -HUP "$(daemon_pid)"
	wait_until grep -q 'daemonrc:.*CALLGRAPH must be a whole number' "$SESSION/samples/oprofiled.log"
	watched ./first
	run -0 control --shutdown
	contains "$output" "CALLGRAPH must be a whole number"
	ran_for "$(report -l)" first_hot 200
}

@test "opcontrol: each separation files libraries and the kernel as OProfile does" {
	build processes
	build_relay first.so -shared -fPIC
	local mode expected
	while read -r mode expected; do
		start_daemon --separate="$mode"
		control --reset
		watched ./processes plugins ./first.so first_hot
		watched dd if=/dev/urandom of=/dev/null bs=1M count=20 status=none
		control --dump
		[ "$(report --merge=tgid,cpu | awk '/^ +[0-9]/ && $NF ~ /^(first.so|vmlinux)$/ && $2 > 5 { print $NF }' |
			sort | xargs)" = "$expected" ]
	done <<-EOF
		none first.so vmlinux
		lib vmlinux
		kernel
		all
	EOF
}

@test "opcontrol: --image keeps a program with its libraries, or a library alone" {
	build processes
	build_relay first.so -shared -fPIC
	build_relay second
	local image
	for image in ./processes first.so; do
		start_daemon --image="$image"
		control --reset
		watched ./processes plugins ./first.so first_hot
		watched ./second
		control --dump
		run -0 report -l
		ran_for "$output" first_hot 200
		lacks "$output" second_hot
		balances "$(control --status)" "$output"
	done
}

@test "opcontrol: --cgroup follows a cgroup that is removed and made again" {
	build_relay first
	start_daemon
	remove_cgroup
	mkdir "$CGROUP"
	wait_until grep -q "made anew" "$SESSION/samples/oprofiled.log"
	control --dump
	watched ./first
	control --dump
	ran_for "$(report -l)" first_hot 200
}

@test "opcontrol: what a dump acknowledged survives kill -9, and the stale lock clears itself" {
	build_relay first
	start_daemon
	watched ./first
	control --dump
	local pid
	pid=$(daemon_pid)
	kill -9 "$pid"
	wait_until is_gone "$pid"
	contains "$(control --status)" "Daemon not running"
	ran_for "$(report -l)" first_hot 200
	wait_until flock -n "$SESSION/lock" true
	control --start
	watched ./first
	control --dump
	ran_for "$(report -l)" first_hot 400
}

@test "opcontrol: many at once start one daemon, which shares its directory with no operf" {
	need_cgroup
	local pids=() number
	for number in 1 2 3 4 5 6; do
		control --start --cgroup="$CGROUP" >"out$number" 2>&1 3>&- &
		pids+=($!)
	done
	for number in "${pids[@]}"; do
		wait "$number"
	done
	[ "$(cat out? | grep -c 'Daemon started')" -eq 1 ]
	run -1 operf -d "$SESSION" true
	contains "$output" "in use by the profiler with pid $(daemon_pid)"
	run -1 oprofiled --session-dir="$SESSION"
}

@test "opcontrol: silent and flooding clients do not stall sampling" {
	build split
	start_daemon --no-callgraph --ring-size=32K
	cd "$SESSION"
	background python3 "$WORKLOADS/rude_client.py" opd_socket
	wait_until test -e ready
	watched ../split 2000
	touch enough
	wait "$PID"
	run -0 control --status
	[ "$(figure "$output" "Samples dropped")" -eq 0 ]
	ran_for "$(report -l)" sixty 1200
}

@test "opcontrol: an ordinary user can neither control the daemon nor read its samples" {
	become_reachable "$WORKLOADS/rude_client.py"
	SESSION=$OUTSIDE/session
	start_daemon
	run -1 as_nobody opcontrol --session-dir="$SESSION" --dump
	contains "$output" "only root"
	run -1 as_nobody opreport --session-dir="$SESSION"
	contains "$output" "root"
	chmod a+rx "$SESSION"
	chmod a+rw "$SESSION/opd_socket"
	run -0 as_nobody python3 rude_client.py session/opd_socket listen
	[ "$output" = "only root may control the daemon" ]
}

@test "opcontrol: a session directory may have any name, however long" {
	SESSION=$PWD/$(printf 'd%.0s' {1..200})/$'a b\n{c}\xff'
	build_relay first
	start_daemon
	watched ./first
	control --dump
	ran_for "$(report -l)" first_hot 200
}

@test "opcontrol: the daemon replaces a deleted sample file, and ends with its directory" {
	build_relay first
	start_daemon
	rm -r "$SESSION/samples/current"
	has_segment() { compgen -G "$SESSION/samples/current/*.odb" >/dev/null; }
	wait_until has_segment
	watched ./first
	control --dump
	ran_for "$(report -l)" first_hot 200
	local pid
	pid=$(daemon_pid)
	rm -r "$SESSION"
	wait_until is_gone "$pid"
}

# Runs in a mount namespace of its own, where the session is on a small file system.
fill_the_disk() {
	set -e
	mount -t tmpfs -o size=12M none "$SESSION"
	trap 'control --shutdown' EXIT
	control --start --cgroup="$CGROUP" --frequency=5000 --keep-images=none
	watched ./first
	control --dump
	cat /dev/zero >"$SESSION/filler" || true
	watched python3 -c 'import ast, inspect, typing
for _ in range(15): compile(ast.parse(inspect.getsource(typing)), "", "exec")'
	control --dump 2>dump
	control --status >figures
	report -l >listing 2>warnings
	rm "$SESSION/filler"
	sleep 0.1
	watched ./second
	control --dump
	report -l >afterwards
}

@test "opcontrol: on a full disk what was stored stays, drops are counted, and sampling resumes" {
	need_cgroup
	unshare --mount true || skip "cannot create a mount namespace"
	build_relay first
	build_relay second
	mkdir "$SESSION"
	export -f fill_the_disk control report watched
	SESSION=$SESSION CGROUP=$CGROUP unshare --mount bash -c fill_the_disk
	[ "$(figure "$(cat figures)" store_full)" -gt 0 ]
	balances "$(cat figures)" "$(cat listing)"
	contains "$(cat dump)" "free some disk space"
	contains "$(cat warnings)" "free some disk space"
	ran_for "$(cat listing)" first_hot 1000
	ran_for "$(cat afterwards)" second_hot 1000
}
