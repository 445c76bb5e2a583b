#!/usr/bin/env bats
# --wall. The workload times itself, so the answers hold on a busy machine too.
# shellcheck disable=SC2154

load helpers
load daemon

setup() {
	enter_daemon_test
	build waiter
}

need_switch_stacks() {
	[ "$(id -u)" -eq 0 ] || skip "stacks at switches need root"
}

# ns_in FOLDED PATTERN: the time of the stacks that match.
ns_in() {
	awk -v pattern="$2" '$0 ~ pattern { sum += $NF } END { printf "%.0f\n", sum }' <<<"$1"
}

ns_of() {
	ns_in "$(opreport --format=folded "$@")" .
}

# agrees FOLDED TRUTH FUNCTION...: each has the time that the workload measured, within 3 points.
agrees() {
	local function truth margin=$(($(ns_in "$2" '^main ') * 3 / 100))
	for function in "${@:3}"; do
		truth=$(ns_in "$2" "^$function ")
		between "$(ns_in "$1" ";${function}[; ]")" $((truth - margin)) $((truth + margin)) ||
			fail "for $function in:"$'\n'"$1"
	done
}

@test "sleeping, polling and computing have their shares, and add up to the lifetime" {
	need_switch_stacks
	local start=${EPOCHREALTIME/./} truth folded
	truth=$(operf --wall ./waiter mix 20)
	folded=$(opreport --format=folded event:WALL_TIME)
	agrees "$folded" "$truth" sleeps polls computes main
	between "$(ns_in "$folded" .)" "$(ns_in "$truth" '^main ')" $(((${EPOCHREALTIME/./} - start) * 1000))
	[ $(($(ns_of event:off_cpu_time) + $(ns_of state:running))) -eq "$(ns_in "$folded" .)" ]
	grep -q ';main;.*;sleeps;.*nanosleep.*_\[k\] ' <<<"$folded"
	lacks "$(opreport --format=folded state:Blocked)" computes
	run -0 --separate-stderr opreport -l
	contains "$stderr" "% blocked"
	lacks "$stderr" warning
}

@test "lock contention lands on the function that takes the lock" {
	need_switch_stacks
	truth=$(operf --wall --separate-thread ./waiter lock 15)
	agrees "$(opreport --format=folded event:OFF_CPU_TIME)" "$truth" takes_lock
	contains "$(opreport --format=folded state:blocked)" pthread_mutex_lock
}

@test "waiting for a CPU is runnable, not blocked" {
	need_switch_stacks
	operf --wall ./waiter crowd 15
	# Each of the two threads waits for nearly all of the other's 150 ms.
	[ "$(ns_in "$(opreport --format=folded state:runnable)" 'computes.*\\[runnable\\] ')" -gt 200000000 ]
	[ "$(ns_in "$(opreport --format=folded state:blocked)" computes)" -lt 10000000 ]
}

@test "the time from a wake-up until the thread runs is runnable" {
	need_switch_stacks
	run -0 --separate-stderr operf --wall ./waiter mix 3
	[[ $stderr != *"counts as blocked"* ]] || skip "the tracepoint sched_wakeup is out of reach"
	grep -q ';sleeps;.*nanosleep.*;\[runnable\] ' <(opreport --format=folded state:runnable)
}

@test "a storm of switches is sampled, keeps its times, and is told of" {
	need_switch_stacks
	truth=$(operf --wall --ring-size=16M ./waiter storm 15)
	run -0 --separate-stderr opreport --format=folded event:WALL_TIME
	contains "$stderr" "storm of switches"
	# A busy machine stretches short waits, which may then pass for polls, or have no stack at all.
	# If the many took the time of the few, polls would have none.
	polled=$(ns_in "$truth" '^polls ') chattered=$(ns_in "$truth" '^chatters ')
	unknown=$(ns_in "$output" 'stack unknown')
	between "$(ns_in "$output" ';polls;')" $((polled * 3 / 4 - unknown)) $((polled + chattered / 5))
	between "$(ns_in "$output" ';chatters[; ]')" $((chattered * 4 / 5 - unknown)) $((chattered + polled / 4))
	[ "$unknown" -lt $((chattered / 5)) ]
	log=$(cat oprofile_data/samples/operf.log)
	[ "$(figure "$log" "Waits without a stack from the kernel")" -gt 0 ]
	[ "$(figure "$log" Waits)" -ge 30000 ]
}

@test "the waits of programs that --image leaves out are not counted" {
	need_switch_stacks
	cp waiter other
	operf --wall --image="$PWD/waiter" sh -c './waiter mix 1; ./other storm 2'
	between "$(figure "$(cat oprofile_data/samples/operf.log)" Waits)" 2 2000
}

@test "a thread that is asleep from before the attach until after the end counts" {
	need_switch_stacks
	background ./waiter idle >ready
	wait_until grep -q ready ready
	wait_until grep -q ') S ' "/proc/$PID/stat"
	operf --wall --pid "$PID" sleep 0.3
	folded=$(opreport --format=folded state:blocked)
	[ "$(ns_in "$folded" ';main;.*idle;pause ')" -ge 300000000 ]
}

@test "the daemon counts open waits at each dump, and across a reset" {
	need_cgroup
	# shellcheck disable=SC2016
	background sh -c 'echo $$ >"$0/cgroup.procs" && exec ./waiter idle' "$CGROUP" >ready
	wait_until grep -q ready ready
	start_daemon --wall
	contains "$(control --status)" "Waiting time: recorded"
	truth=$(watched ./waiter mix 10)
	control --dump
	folded=$(report --format=folded event:WALL_TIME)
	agrees "$folded" "$truth" sleeps polls computes
	[ "$(ns_in "$folded" ';idle;')" -ge "$(ns_in "$truth" '^main ')" ]
	run -1 report comm:oprofiled

	local start=${EPOCHREALTIME/./}
	control --reset
	control --dump
	between "$(ns_in "$(report --format=folded event:WALL_TIME)" ';idle;')" 1 \
		$(((${EPOCHREALTIME/./} - start) * 1000))
	control --no-wall
	lacks "$(control --status)" "Waiting time"
}

@test "an ordinary user gets the times and user stacks, and is told the setting" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -eq 2 ] || skip "perf_event_paranoid is not 2"
	become_reachable waiter
	truth=$(as_nobody operf --wall ./waiter mix 25)
	run -0 --separate-stderr as_nobody opreport --format=folded event:WALL_TIME
	contains "$stderr" "sysctl kernel.perf_event_paranoid=1"
	agrees "$output" "$truth" sleeps polls
	[ "$(ns_in "$output" .)" -ge "$(ns_in "$truth" '^main ')" ]
}

@test "without stacks, a wait is at the user function that made it" {
	need_switch_stacks
	truth=$(operf --wall --no-callgraph ./waiter mix 5)
	between "$(ns_in "$(opreport --format=folded state:blocked)" ';_*poll ')" 70000000 "$(ns_in "$truth" '^polls ')"
}
