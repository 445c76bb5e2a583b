#!/usr/bin/env bats
# Samples go to the right image however processes and their mappings come and go.

load helpers
load daemon

# profile HOW COMMAND...: through "operf" or the "daemon", with threads apart, into $SESSION.
profile() {
	if [ "$1" = operf ]; then
		operf -d "$SESSION" -t --wait-children "${@:2}"
	else
		control --reset >/dev/null
		start_daemon --separate=kernel,thread
		watched "${@:2}" | cat
		control --dump
	fi
}

listing() {
	report -l --merge=tgid "$@"
}

@test "processes: one that is older than the recording has its own mappings" {
	need_cgroup
	build processes
	mkfifo go
	background watched ./processes older >/dev/null
	wait_until test -e ready
	rm processes
	start_daemon
	echo >go
	cgroup_is_empty() { [ -z "$(cat "$CGROUP/cgroup.procs")" ]; }
	wait_until cgroup_is_empty
	control --dump
	run -0 listing
	ran_for "$output" in_main 200
	ran_for "$output" in_thread 200
	ran_for "$output" in_child 200
	contains "$(report --format=folded)" ";older;in_main"
}

@test "processes: attaching follows new threads and children, and ends with the last" {
	build processes
	mkfifo go
	background ./processes older
	wait_until test -e ready
	background operf -d "$SESSION" --pid "$PID" 2>log
	wait_until grep -q started log
	echo >go
	wait "$PID"
	run -0 listing
	ran_for "$output" in_main 200
	ran_for "$output" in_thread 200
	ran_for "$output" in_child 200
}

@test "processes: a child keeps the mappings of a parent that has exited" {
	build processes
	for how in operf daemon; do
		profile $how ./processes orphan
		ran_for "$(listing)" in_child 200
	done
	mkfifo go
	operf sh -c 'read -r line <go & exit' 2>log
	echo >go
	contains "$(cat log)" "left 1 process running; --wait-children"
}

@test "processes: a thread keeps the mappings when the leader exits" {
	build processes
	for how in operf daemon; do
		profile $how ./processes leader-leaves
		ran_for "$(listing)" in_thread 200
	done
}

@test "processes: programs that exec one another at one address keep their own samples" {
	build processes
	build_relay first -no-pie -static
	build_relay second -no-pie -static
	[ "$(nm first | sed -n 's/ T first_hot//p')" = "$(nm second | sed -n 's/ T second_hot//p')" ]
	for how in operf daemon; do
		profile $how ./processes thread-execs ./first 150 ./second 450
		ran_for "$(listing "image:$PWD/first")" first_hot 150
		ran_for "$(listing "image:$PWD/second")" second_hot 450
		run -1 grep -E '^first;.*second_hot|^second;.*first_hot' <(report --format=folded --merge=tgid)
	done
}

@test "processes: a library that takes the place of another keeps its own samples" {
	build processes
	build_relay first.so -shared -fPIC
	build_relay second.so -shared -fPIC
	for how in operf daemon; do
		run -0 --separate-stderr profile $how ./processes plugins ./first.so first_hot ./second.so second_hot
		[ "${lines[0]}" = "${lines[1]}" ]
		run -0 listing
		ran_for "$output" first_hot 200
		ran_for "$output" second_hot 200
	done
}

@test "processes: a pid that is used again is another process" {
	need_root
	build processes
	build_relay first -no-pie
	build_relay second -no-pie
	run ./processes same-pid /bin/true /bin/true
	[ "$status" -eq 0 ] || skip "cannot choose a pid"
	for how in operf daemon; do
		run -0 --separate-stderr profile $how ./processes same-pid ./first ./second
		local pid=$output
		ran_for "$(listing "tgid:$pid" "image:$PWD/first")" first_hot 200
		ran_for "$(listing "tgid:$pid" "image:$PWD/second")" second_hot 200
		run -1 grep -E '^first;.*second_hot|^second;.*first_hot' <(report --format=folded --merge=tgid)
	done
}

@test "processes: when attached, a pid that another thread's child takes again is sampled too" {
	need_root
	build processes
	build_relay first
	build_relay second
	run ./processes same-pid /bin/true /bin/true
	[ "$status" -eq 0 ] || skip "cannot choose a pid"
	mkfifo go
	background ./processes same-pid-from-threads ./first ./second
	wait_until test -e ready
	background operf -d "$SESSION" --pid "$PID" 2>log
	wait_until grep -q started log
	echo >go
	wait "$PID"
	ran_for "$(listing)" second_hot 200
	lacks "$(cat "$SESSION/samples/operf.log")" duplicate
}

@test "processes: thousands of 2 ms processes that move between CPUs are all attributed" {
	build processes
	build_relay first -no-pie
	build_relay second -no-pie
	start_daemon
	descriptors() { find "/proc/$(daemon_pid)/fd" -lname "$PWD/*" ! -lname "$SESSION*" | wc -l; }
	watched ./processes storm 2000 ./first ./second
	control --dump
	run -0 control --status
	[ "$(figure "$output" "Samples in no known mapping")" -eq 0 ]
	[ "$(figure "$output" "Process records lost")" -eq 0 ]
	run -0 listing
	lacks "$output" "[unknown]"
	ran_for "$output" first_hot 2000
	ran_for "$output" second_hot 2000
	run -1 grep -E '^first;.*second_hot|^second;.*first_hot' <(report --format=folded)
	has_let_go() { [ "$(descriptors)" -eq 0 ]; }
	wait_until has_let_go
}

@test "processes: in a pid namespace, attaching needs that namespace's /proc" {
	unshare -pf --mount-proc true || skip "cannot make a pid namespace"
	build_relay first
	# shellcheck disable=SC2016
	local attach='operf --pid $$ sh -c "echo >go; read -r line <go" & read -r line <go
		./first; echo >go; wait'
	mkfifo go
	unshare -pf --mount-proc sh -c "$attach"
	ran_for "$(opreport -l)" first_hot 200
	run -1 unshare -pf operf --pid 1 true
	contains "$output" "/proc does not show this pid namespace"
}

@test "processes: a program that ran from memory and is gone is not taken for its loader" {
	build processes
	build_relay first
	# shellcheck disable=SC2016
	operf sh -c 'kill -STOP $PPID; ./processes from-memory ./first 50; kill -CONT $PPID'
	run -0 --separate-stderr opreport --format=folded
	grep '^[^;]*memfd:copy' <<<"$output"
	run -1 grep '^ld' <<<"$output"
}

@test "processes: an empty command line and odd thread names do no harm" {
	build processes
	build_relay first
	for how in operf daemon; do
		profile $how ./processes no-arguments ./first
		ran_for "$(listing)" first_hot 200
		profile $how ./processes named '[NET 0]' 'a;b) "c'
		ran_for "$(listing 'comm:\[NET 0\]')" in_thread 200
		ran_for "$(listing 'comm:a;b) "c')" in_thread 200
	done
}

@test "processes: when the rings overflow, losses are shown and mappings are read again" {
	build processes
	build_relay first.so -shared -fPIC
	build_relay second.so -shared -fPIC
	mkfifo go
	start_daemon --ring-size=4M
	background watched ./processes flood ./first.so first_hot ./second.so second_hot
	wait_until test -e ready
	control --dump
	kill -STOP "$(daemon_pid)"
	echo >go
	wait_until test -e flooded
	kill -CONT "$(daemon_pid)"
	run -0 control --dump
	contains "$output" "samples were lost because the kernel's buffer was full; lower --frequency"
	touch resumed
	wait_until test -e ready
	control --dump
	echo >go
	wait "$PID"
	control --stop
	local figures
	figures=$(control --status)
	[ "$(figure "$figures" ring_full)" -gt 100 ]
	[ "$(figure "$figures" "Process records lost")" -gt 1000 ]
	run -0 --separate-stderr listing
	# shellcheck disable=SC2154
	contains "$stderr" "$(figure "$figures" ring_full) "
	lacks "$output" first_hot
	ran_for "$output" second_hot 200
	balances "$figures" "$output"
}
