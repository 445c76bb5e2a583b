#!/usr/bin/env bats
# Kills, full disks, failed allocations and damaged files; doc/development.md has the long runs.
# shellcheck disable=SC2154

load helpers
load daemon

SEED=${OPSCOPE_SEED:-1}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	"${CC:-cc}" -O1 -g -D_GNU_SOURCE -shared -fPIC -o shim.so "$TESTS/faults/shim.c"
	build marker -Wl,--build-id=0x0123456789abcdef0123456789abcdef
}

# drive SCRIPT ARGUMENT...
drive() {
	need python3
	CGROUP=$CGROUP python3 -B "$TESTS/faults/$1" "${@:2}" 3>&- | sed 's/^/# /' >&3
	return "${PIPESTATUS[0]}"
}

# step N: every Nth case is tried, except in a long run.
step() {
	if [ -n "${OPSCOPE_FAULTS:-}" ]; then echo 1; else echo "$1"; fi
}

# on_small_disk FUNCTION: runs it in a mount namespace, where the session is on a tmpfs of 16 MB.
on_small_disk() {
	need_cgroup
	unshare --mount true || skip "cannot create a mount namespace"
	build_relay first
	build_relay second
	mkdir disk
	export -f "${1?}" control report watched start_daemon need_cgroup need_root contains lacks \
		fail refused fill
	SESSION=$PWD/disk/session CGROUP=$CGROUP unshare --mount bash -ec "
		mount -t tmpfs -o size=16M none disk
		trap 'control --shutdown' EXIT
		$1" 3>&-
}

fill() {
	cat /dev/zero >>disk/filler 2>/dev/null || true
}

# refused TEXT COMMAND...
refused() {
	local said
	if said=$("${@:2}" 2>&1); then fail "it did not fail: ${*:2}"; else contains "$said" "$1"; fi
}

@test "kill -9 in each phase of the daemon's and operf's work loses nothing acknowledged" {
	need_cgroup
	drive kills.py "$SEED" "${OPSCOPE_KILLS:-24}"
}

@test "the disk is full at each write in turn, and then has room again" {
	need_cgroup
	drive sweep.py disk "$SEED" "${OPSCOPE_FAULTS:-4}"
}

@test "allocations fail in the daemon and in operf" {
	need_cgroup
	drive sweep.py memory "$SEED" "${OPSCOPE_FAULTS:-2}"
	drive scenes.py starving 1
}

@test "the daemon and operf say when they have too few descriptors, and lose nothing" {
	need_cgroup
	need prlimit
	drive scenes.py descriptors "$(step 7)"
}

@test "a binary is cut short while the daemon reads it" {
	need_cgroup
	drive scenes.py truncation "$(step 3)"
}

@test "many opcontrols and reports run at once" {
	need_cgroup
	drive scenes.py crowd "$(step 6)"
}

@test "a report says so when its session is saved under it" {
	need_root
	drive scenes.py overtaking 1
}

@test "each report names a damaged file, and goes on with the others" {
	drive reports.py damage "$(step 23)"
}

@test "allocations fail in reports" {
	drive reports.py memory "$(step 53)"
}

@test "reports have too few descriptors" {
	need prlimit
	drive reports.py descriptors 1
}

@test "files are cut short while reports read them" {
	drive reports.py truncation "$(step 13)"
}

keep_without_room() {
	start_daemon --event=TIMER:1000000:0:0:1
	watched ./first 50
	control --dump
	fill
	watched ./second 50
	contains "$(control --dump 2>&1)" ": cannot copy it: No space left"
	rm second disk/filler
	lacks "$(control --dump 2>&1)" "cannot keep"
	contains "$(report -l)" second_hot
}

@test "a binary that finds the disk full is kept once there is room, even if it is gone by then" {
	on_small_disk keep_without_room
}

work_without_room() {
	local full="No space left on device"
	operf -d "$SESSION" ./first 50
	control --cgroup="$CGROUP"
	fill
	refused "$full" operf -d "$SESSION" ./second
	refused "$full" control --start
	refused "$full" control --frequency=100
	refused "$full" report -l -o disk/report.html
	refused "$full" oparchive --session-dir="$SESSION" -o disk/archive
	[ "$(echo disk/*)" = "disk/filler disk/session" ]
	contains "$(report -l)" first_hot

	control --reset
	control --start
	fill
	control --save=full
	refused "$full" control --dump
	rm disk/filler
	control --dump
	watched ./second 50
	control --dump
	contains "$(report -l)" second_hot
}

@test "on a full disk each command gives the cause, a reset makes room, and the daemon recovers" {
	on_small_disk work_without_room
}

# No file system can be mounted read-only while a file in it is open for writing.
work_read_only() {
	local frozen=("$SESSION"/{,images,samples,samples/current})
	start_daemon
	watched ./first 50
	control --dump
	chattr +i "${frozen[@]}" || exit 77
	watched ./second 50
	contains "$(control --dump 2>&1)" "cannot keep the symbols of"
	refused "Operation not permitted" control --save=frozen
	refused "Operation not permitted" control --reset
	control --stop
	refused "Operation not permitted" control --start
	chattr -i "${frozen[@]}"
	rm first second
	control --start
	control --dump
	contains "$(report -l)" first_hot
	contains "$(report -l)" second_hot
}

@test "a session directory is made read-only under the daemon, and writable again" {
	need chattr
	on_small_disk work_read_only || { [ $? -eq 77 ] && skip "tmpfs has no immutable flag here"; }
}

@test "the daemon tells of deleted kept files and of a deleted directory, and outlives truncation" {
	need_cgroup
	build_relay first
	build_relay second
	control --cgroup="$CGROUP"
	background oprofiled --session-dir="$SESSION" --foreground --start 2>said
	wait_until control --dump
	truncate -s 0 "$SESSION"/samples/current/*.odb
	control --dump
	watched ./first 50
	control --dump
	run -0 report -l
	contains "$output" first_hot
	contains "$output" "the sample file is empty"

	rm -r "$SESSION/images"
	watched ./second 50
	run -0 control --dump
	contains "$output" '"images" has been deleted'
	rm -r "$SESSION"
	wait "$PID" || true
	contains "$(<said)" "$SESSION has been deleted"
}
