#!/usr/bin/env bats
# ocount on software events, against known counts and perf stat. guest.bats has hardware events.
load helpers

setup() {
	enter_scratch
	ophelp --check >abilities 2>&1 || skip "this user may not count events"
	build touch_pages
}

teardown() {
	[ -n "$BATS_TEST_COMPLETED" ] || kill "${started[@]}" 2>/dev/null || true
}

# Leaves the process ID in $!.
start() {
	"$@" 3>&- &
	started+=($!)
}

need_ability() {
	grep -q "^$1: *yes" abilities || skip "$(grep "^$1:" abilities)"
}

# count_of FILE ROW: the count in the row of "ocount -b" that starts with ROW.
count_of() {
	awk -F, -v row="$2," 'index($0, row) == 1 { print $(NF - 1) }' "$1"
}

# Starts touch_pages behind its gate, and sets $process and $thread.
start_gated() {
	mkfifo gate
	start ./touch_pages 5000 gate >tid
	process=$!
	wait_until test -s tid
	thread=$(cat tid)
}

# Runs ocount with these options until the gated process has ended.
count_gated() {
	start ocount -b -e page-faults -f counts "$@" >said
	wait_until grep -q "Press Ctl-c or 'kill -SIGINT $!' to stop counting" said
	: >gate
	wait $!
}

@test "it counts a command's page faults, and its children's" {
	ocount -b -e page-faults -f none ./touch_pages 0
	ocount -b --event page-faults -f some sh -c './touch_pages 10000; ./touch_pages 20000'
	between "$(count_of none page-faults)" 1 500
	between "$(count_of some page-faults)" 30000 31000
}

@test "it agrees with perf stat" {
	need perf
	need_ability "Kernel mode"
	perf stat -x, -o theirs -e minor-faults:u,minor-faults:k ./touch_pages 20000 ||
		skip "perf does not work here"
	ocount -b -f ours -e minor-faults:0:0:1 -e minor-faults:k ./touch_pages 20000
	user=$(awk -F, '$3 == "minor-faults:u" { print $1 }' theirs)
	kernel=$(awk -F, '$3 == "minor-faults:k" { print $1 }' theirs)
	between "$(count_of ours minor-faults:0:0:1)" $((user - 30)) $((user + 30))
	between "$(count_of ours minor-faults:k)" $((kernel - 30)) $((kernel + 30))
}

@test "the clock counts CPU time in nanoseconds" {
	build split
	ocount -b -e task-clock -f counts ./split 200
	# A hypervisor's stolen time counts here, but not in the workload's own clock.
	between "$(count_of counts task-clock)" 195e6 1000e6
}

@test "it counts tracepoints exactly" {
	need_ability Tracepoints
	ophelp -e syscalls:sys_enter_write || skip "the kernel has no system call tracepoints"
	ocount -b -f counts -e syscalls:sys_enter_write dd if=/dev/zero of=/dev/null count=321 status=none
	[ "$(count_of counts syscalls:sys_enter_write)" -eq 321 ]
}

@test "the table has OProfile's layout" {
	PATH=$PWD:$PATH ocount -e page-faults,cs:0:1:1 touch_pages 2000 >out
	mapfile -t rows <out
	[ "${#rows[@]}" -eq 6 ]
	[ -z "${rows[0]}" ]
	[[ ${rows[1]} =~ ^"Events were actively counted for "([0-9]+\ nano|[0-9]+\.[0-9]\ )seconds\.$ ]]
	[ "${rows[2]}" = "Event counts (actual) for $PWD/touch_pages:" ]
	[ "${rows[3]}" = $'\tEvent               Count                    % time counted' ]
	[[ ${rows[4]} == $'\tpage-faults         '2,???'                    100.00' ]]
	[[ ${rows[5]} == $'\tcs:0:1:1            '[0-9]* ]]
}

@test "a derived metric is the ratio of its events, and users can define one" {
	mkdir -p ~/.oprofile/events
	echo 'MINOR = minor-faults / page-faults * 100 % : Cheap faults' >~/.oprofile/events/my.events
	ocount -b -e fault_rate,minor -f counts ./touch_pages 5000
	error=$(awk -F, '{ n[$1] = $2 }
		END { print n["FAULT_RATE"] - 1e6 * n["page-faults"] / n["task-clock"] }' counts)
	between "$error" -0.001 0.001
	between "$(count_of counts MINOR)" 99 100
	run -0 ocount -e MINOR ./touch_pages 5000
	[[ ${lines[-1]} =~ ^.MINOR\ +[0-9]+\.[0-9]{4}\ %\ +100\.00$ ]]
}

@test "an event with commas stays one field" {
	[ -d /sys/bus/event_source/devices/software ] || skip "sysfs shows no PMUs"
	run -0 ocount -b -e 'software/config=2,config1=0/' ./touch_pages 3000
	contains "$output" '"software/config=2,config1=0/",3'
}

@test "the default is cycles, or software events where there are no counters" {
	run -0 --separate-stderr ocount -b true
	if grep -q '^Hardware events: *yes' abilities; then
		contains "$output" "$(ophelp -d | cut -d: -f1),"
	else
		contains "$output" task-clock,
		# shellcheck disable=SC2154
		contains "$stderr" "no hardware counters"
		run -1 ocount -e cycles touch ran
		[[ $output =~ hypervisor|CPU ]]
		[ ! -e ran ]
	fi
}

@test "it exits with the command's status" {
	run -7 ocount -e cs sh -c 'exit 7'
	contains "$output" "Event counts"
	run -137 ocount -e cs sh -c 'kill -9 $$'
	run -127 ocount -e cs ./missing
	lacks "$output" "Event counts"
}

@test "a process list covers threads and new children, and ends with the process" {
	start_gated
	count_gated -p "$process,$process"
	between "$(count_of counts page-faults)" 10000 10500
}

@test "--separate-thread gives a row per thread" {
	start_gated
	count_gated -t -p "$process"
	between "$(count_of counts "$thread,page-faults")" 5000 5200
	between "$(count_of counts "$process,page-faults")" 5000 5300
}

@test "a thread list covers only those named" {
	start_gated
	count_gated -r "$process"
	between "$(count_of counts page-faults)" 0 300
}

@test "CPUs are counted apart" {
	need_ability "Whole system"
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	start ocount -b -c -C "$cpu" -e page-faults -f counts >said
	wait_until test -s said
	taskset -c "$cpu" ./touch_pages 20000
	kill -INT $!
	wait $!
	between "$(count_of counts "$cpu,page-faults")" 20000 1e12
	[ "$(grep -c page-faults counts)" -eq 1 ]

	run -0 ocount -s -c -e cs -i 100:1
	contains "$output" $'for the whole system:\n\tEvent      CPU       Count'
	[ "$(grep -c $'^\tcs ' <<<"$output")" -eq "$(getconf _NPROCESSORS_ONLN)" ]
}

@test "intervals add up to the total" {
	ocount -b -i 100 -e page-faults -f counts sh -c './touch_pages 9000; sleep 0.3; ./touch_pages 9000'
	grep -qE '^timestamp,[0-9]{10}\.[0-9]$' counts
	between "$(count_of counts page-faults | awk '{ sum += $1 } END { print sum }')" 18000 19000
}

@test "it stops after the intervals asked for, and ends the command" {
	run -0 ocount -i 0.1s:2 -e cs sh -c 'echo $$ >pid; exec sleep 60'
	[ "$(grep -c '^Current time (seconds since epoch): ' <<<"$output")" -eq 2 ]
	lacks "$output" "actively counted"
	[ ! -s pid ] || [ ! -e "/proc/$(cat pid)" ]
	run -0 ocount -b -i 1:1 -e cs -p $$
	[[ ${lines[1]} =~ ^t:[0-9]+$ ]]
}

@test "a signal ends the command, and the counts are printed" {
	start ocount -e cs sh -c 'echo $$ >pid; exec sleep 60' >out
	wait_until test -s pid
	kill -TERM $!
	status=0
	wait $! || status=$?
	[ "$status" -eq 143 ]
	contains "$(cat out)" "Event counts"
	[ ! -e "/proc/$(cat pid)" ]
}

@test "running out of descriptors names the limit" {
	run -1 bash -c 'ulimit -n 9; exec ocount -e cs,faults,minor-faults,major-faults,migrations,FAULT_RATE,TIMER true'
	contains "$output" "ulimit -n"
}

@test "bad requests are refused before the command runs" {
	echo precious >kept
	while IFS='|' read -r message options; do
		# shellcheck disable=SC2086
		run -1 ocount -f kept $options
		contains "$output" "$message"
	done <<-'END'
		exactly one target|-e cs
		exactly one target|-s touch ran
		exactly one target|-p 1 -r 1
		page-faults|-e page-fault touch ran
		takes no unit mask|-e cs:1000 touch ran
		needs --system-wide|-c touch ran
		needs --process-list|-t -s
		process ID must be a whole number|-p self
		there is no process|-e cs -p 2147483647
		there is no task|-e cs -r 2147483647
		CPU 8000 is offline|-C 8000
		such as 500ms|-i soon touch ran
		number of intervals|-i 100:0 touch ran
		did you mean --brief-format|--breif-format touch ran
		cannot write|-e cs -f missing/file touch ran
	END
	[ ! -e ran ]
	[ "$(cat kept)" = precious ]
	run -1 ocount -e cs -f /dev/full true
	contains "$output" "No space left"
}
