# For tests that run the daemon or leave processes in the background. Load it after helpers.
# shellcheck shell=bash

# A system-wide run must see only the test's own programs, so each test has a cgroup.
enter_daemon_test() {
	enter_scratch
	SESSION=$PWD/session CGROUP='' BACKGROUND=()
	# Chosen now, so that the teardown knows it even if a subshell makes the cgroup.
	CGROUP_NAME=$(mktemp -u opscope-test-XXXXXXXX)
}

setup() {
	enter_daemon_test
}

teardown() {
	leave_daemon_test
}

leave_daemon_test() {
	local pid
	for pid in "${BACKGROUND[@]}"; do
		kill -9 "$pid" 2>/dev/null && wait "$pid" 2>/dev/null
	done
	if [ -S "$SESSION/opd_socket" ]; then
		kill -CONT "$(daemon_pid)" 2>/dev/null
		control --shutdown >/dev/null 2>&1
	fi
	[ -z "${OUTSIDE:-}" ] || rm -rf "$OUTSIDE"
	CGROUP=$(cgroup_mount)/${CGROUP_NAME:-opscope-test-none}
	[ ! -d "$CGROUP" ] || wait_until remove_cgroup
}

cgroup_mount() {
	awk '$3 == "cgroup" && $4 ~ /perf_event/ { old = $2 } $3 == "cgroup2" { new = $2 }
		END { print old ? old : new }' /proc/self/mounts
}

remove_cgroup() {
	find "$CGROUP" -depth -type d -exec rmdir {} + 2>/dev/null
}

need_cgroup() {
	local mount
	need_root
	[ -z "$CGROUP" ] || return 0
	mount=$(cgroup_mount)
	[ -n "$mount" ] || skip "no cgroup file system is mounted"
	CGROUP=$mount/$CGROUP_NAME
	mkdir -p "$CGROUP" || skip "cannot create a cgroup"
}

control() {
	opcontrol --session-dir="$SESSION" "$@"
}

start_daemon() {
	need_cgroup
	control --start --cgroup="$CGROUP" "$@" >/dev/null
}

daemon_pid() {
	cat "$SESSION/lock"
}

report() {
	opreport --session-dir="$SESSION" "$@"
}

# watched COMMAND...: runs it where the daemon sees it.
watched() {
	# shellcheck disable=SC2016
	sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP" "$@"
}

# background COMMAND...: starts it, and sets PID.
background() {
	"$@" 3>&- &
	PID=$!
	BACKGROUND+=("$PID")
}

# figure TEXT KEY: the number on the last "KEY: number" line.
figure() {
	sed -n "s/^ *$2: \([0-9.]*\).*/\1/p" <<<"$1" | tail -n 1
}

# total LISTING: the samples in all rows of an "opreport -l".
total() {
	awk '$1 ~ /^[0-9]+$/ { sum += $1 } END { print sum + 0 }' <<<"$1"
}

# ran_for LISTING SYMBOL MS: at 997 Hz. Time that a hypervisor steals is sampled but not charged to
# the thread, and interrupts are the other way round, so this is only about the order of magnitude.
ran_for() {
	between "$(samples_of "$1" "$2")" $(($3 * 6 / 10)) $(($3 * 2)) || fail "for $2 in:"$'\n'"$1"
}

# is_split LISTING: 60, 30 and 10% within 2 points.
is_split() {
	between "$(share_of "$1" sixty)" 58 62
	between "$(share_of "$1" thirty)" 28 32
	between "$(share_of "$1" ten)" 8 12
}

# balances FIGURES LISTING: stored + dropped = received, and the report has all that was stored.
balances() {
	local stored
	stored=$(figure "$1" "Samples stored")
	[ $((stored + $(figure "$1" "Samples dropped"))) -eq "$(figure "$1" "Samples received")" ] ||
		fail "the figures do not add up:"$'\n'"$1"
	# Each row is rounded when periods vary.
	between "$(total "$2")" $((stored - $(wc -l <<<"$2") / 2)) $((stored + $(wc -l <<<"$2") / 2))
}

# build_relay NAME [FLAG...]: ./NAME, which spins in NAME_hot.
build_relay() {
	build relay -DHOT="${1%.so}_hot" "${@:2}" && mv relay "$1"
}

# Copies the installation and ./FILE... to where an ordinary user can reach them, and goes there.
become_reachable() {
	need_root
	need setpriv
	OUTSIDE=$(mktemp -d /tmp/opscope-test-XXXXXX)
	cp -r "$OPSCOPE_PREFIX"/{bin,share} "$@" "$OUTSIDE"
	chown 65534 "$OUTSIDE"
	chmod -R go+rX "$OUTSIDE"
	cd "$OUTSIDE" || return
}

as_nobody() {
	setpriv --reuid=65534 --regid=65534 --clear-groups env -u XDG_CACHE_HOME \
		HOME="$OUTSIDE" PATH="$OUTSIDE/bin:/usr/bin:/bin" "$@"
}

# status_of PID KEY: that line of /proc/PID/status, in words.
status_of() {
	sed -n "s/^$2://p" "/proc/$1/status" | xargs
}

# as_user_of PID COMMAND...: without CAP_SYS_RESOURCE, even root cannot set another user's limits.
as_user_of() {
	local uid gid
	uid=$(status_of "$1" Uid) gid=$(status_of "$1" Gid)
	setpriv --reuid="${uid%% *}" --regid="${gid%% *}" --clear-groups "${@:2}"
}
