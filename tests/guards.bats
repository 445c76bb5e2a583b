#!/usr/bin/env bats
# What an ordinary user can do to the daemon through files, file systems and floods: nothing lasting.
# shellcheck disable=SC2030,SC2031
load helpers
load daemon

NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

log() {
	cat "$SESSION/samples/oprofiled.log"
}

# The daemon still answers, and still names the programs of others.
is_unharmed() {
	watched ./first
	timeout 30 opcontrol --session-dir="$SESSION" --dump
	between "$(samples_of "$(report -l)" first_hot)" 1 400
}

# watched_background COMMAND...: as background, with PID the command's own.
watched_background() {
	# shellcheck disable=SC2016
	background sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP" "$@"
}

@test "root does not write through a user's link, at any place in the session directory" {
	become_reachable "$WORKLOADS/spin.h"
	mkdir precious
	echo intact >precious/file
	as_nobody ln -s precious linked
	as_nobody sh -c 'mkdir with_samples with_lock && ln -s ../precious with_samples/samples &&
		ln -s ../precious/file with_lock/lock'
	mkdir with_twin
	ln precious/file with_twin/lock
	for SESSION in linked linked/below with_samples with_lock with_twin; do
		run -1 control --start-daemon
		contains "$output" " link"
		run -1 operf --session-dir="$SESSION" true
		contains "$output" " link"
	done
	SESSION=$PWD/with_log
	mkdir -p with_log/samples
	ln precious/file with_log/samples/oprofiled.log
	ln -s "$PWD/precious" with_log/samples/old
	control --start-daemon
	[ "$(stat -c %u precious precious/file | xargs)" = "0 0" ]
	[ "$(ls precious)" = file ]
	[ "$(cat precious/file)" = intact ]

	as_nobody sh -c 'mkdir own && ln -s own to_own'
	operf --session-dir=to_own true
}

@test "the daemon takes no settings from a user, and keeps no samples in a user's directory" {
	become_reachable "$WORKLOADS/spin.h"
	as_nobody sh -c 'mkdir -p with_settings with_fifo with_samples/samples &&
		echo GROUP=65534 >with_settings/daemonrc && mkfifo with_fifo/daemonrc'
	for SESSION in with_settings with_fifo; do
		run -1 timeout 30 opcontrol --session-dir="$SESSION" --start-daemon
		contains "$output" "would let another user control the daemon"
	done
	SESSION=with_samples
	run -1 control --start-daemon
	contains "$output" "holds another user's samples"
}

prepare_fuse() {
	build one_file_fs
	build greedy
	build_relay first
	build_relay served
	become_reachable one_file_fs greedy first served
	mkdir mount
	unshare -m ./one_file_fs mount served true || skip "cannot mount FUSE"
}

is_named_on_fuse() {
	watched unshare -m ./one_file_fs mount served "${NOBODY[@]}" mount/program
	control --dump
	[[ $(report --format=folded) == *";main;served_hot"* ]]
}

@test "a program on FUSE has its names, from a copy" {
	prepare_fuse
	start_daemon
	wait_until is_named_on_fuse
}

@test "a file system that never answers costs only its own programs' names, and is reported" {
	prepare_fuse
	start_daemon
	watched_background unshare -m ./one_file_fs mount served deaf \
		setpriv --pdeathsig=KILL "${NOBODY[@]:1}" ./greedy holds mount/program
	wait_until test -e ready
	wait_until grep -q "mount/program will have no names: its file system" "$SESSION/samples/oprofiled.log"
	is_unharmed
	contains "$(log)" "processes of user 65534"
	run -0 report -l
	contains "$output" "a file or process was not read"
	timeout 30 opcontrol --session-dir="$SESSION" --shutdown
}

@test "a lease and huge sparse files are not waited for, and not copied" {
	build greedy
	build_relay first
	build_relay leased
	build_relay without_id -Wl,--build-id=none
	build_relay with_symbols
	become_reachable greedy first leased without_id with_symbols
	truncate -s 1T without_id with_symbols || skip "no sparse files here"
	# Its table of names now reaches far into the hole.
	python3 -c 'import struct
with open("with_symbols", "r+b") as elf:
	start, count = struct.unpack("<40xQ12xH", elf.read(62))
	elf.seek(start + 64 * (count - 2) + 32)
	elf.write(struct.pack("<Q", 1 << 39))'
	chown 65534 leased
	start_daemon
	watched_background "${NOBODY[@]}" ./greedy leases leased
	wait_until test -e ready
	watched "${NOBODY[@]}" ./without_id 100
	watched "${NOBODY[@]}" ./with_symbols 100
	is_unharmed
	contains "$(log)" "without_id will have no names: it has no build ID, and is too large to hash"
	contains "$(log)" "cannot keep the symbols of $PWD/with_symbols"
	between "$(du -sm "$SESSION" | cut -f 1)" 0 100
}

@test "endless mappings do not make the daemon grow, and their process keeps its names" {
	local before
	build greedy
	start_daemon --no-callgraph --ring-size=16M
	is_named() {
		control --dump && [[ $(report -l 2>&1) == *greedy_hot* ]]
	}
	map() {
		control --reset
		watched_background ./greedy mappings "$1"
		wait_until rm ready
		wait_until is_named
		kill "$PID"
		wait "$PID" || true
	}
	map 110000
	before=$(figure "$(control --status)" "Collector peak memory")
	map 350000
	# Each that was remembered would take some 60 bytes.
	[ -n "${OPSCOPE_SANITIZED:-}" ] ||
		between "$(figure "$(control --status)" "Collector peak memory")" 0 $((before + 8000))
}

@test "one user's flood of binaries leaves descriptors for others, and does not flood the log" {
	local limit=$((200 + 16 * $(nproc --all)))
	build greedy
	build_relay first
	cc -shared -nostdlib -Wl,--build-id=none -o huge -x c /dev/null
	become_reachable greedy first huge
	need_cgroup
	(ulimit -n "$limit" && start_daemon)
	truncate -s 1G huge || skip "no sparse files here"
	python3 -c 'import os, sys
for i in range(int(sys.argv[1])):
	os.link("first", f"many{i}")
	os.link("huge", f"huge{i}")' "$limit"
	watched_background "${NOBODY[@]}" ./greedy holds many*
	wait_until test -e ready
	is_unharmed
	contains "$(log)" "processes of user 65534 will have no names: their files take up their share of descriptors"
	rm ready
	watched_background ./greedy holds huge?*
	wait_until test -e ready
	control --shutdown
	contains "$(log)" "warnings came too fast, and were left out"
	between "$(grep -c "too large to hash" <<<"$(log)")" 50 $((limit - 1))
}
