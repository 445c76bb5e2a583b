#!/usr/bin/env bats
# optop, in a tmux of its own.
# shellcheck disable=SC2154,SC2016

load helpers
load daemon
load reports

setup() {
	need tmux optop
	enter_daemon_test
	enter_scratch_with_tiler
	SOCKET=$(mktemp -u /tmp/opscope-tmux-XXXXXX)
	mkdir tmp
	export LC_ALL=C.UTF-8 TMPDIR=$PWD/tmp
}

teardown() {
	touch finish
	pane kill-server 2>/dev/null
	rm -f "$SOCKET"
	wait_until has_left_nothing
	leave_daemon_test
}

has_left_nothing() {
	[ -z "$(ls -A "$TMPDIR")" ]
}

pane() {
	tmux -u -f /dev/null -S "$SOCKET" "$@" 3>&-
}

# launch COMMAND...: under a shell that does nothing for the terminal, and notes how it ends.
launch() {
	rm -f status
	pane kill-server 2>/dev/null || true
	rm -f "$SOCKET"
	pane new-session -d -x 100 -y 24 sh -c 'trap : INT; stty -g >modes; echo earlier text
		sh -c "echo \$\$ >pid; exec \"\$@\"" - "$@"; echo $? >status; exec sleep 600' - "$@"
}

top() {
	launch optop --delay=0.1 "$@"
}

has() {
	pane capture-pane -p | grep -qE -- "$1"
}

has_not() {
	! has "$1"
}

# shows PATTERN..., hides PATTERN: wait for the screen.
shows() {
	local pattern
	for pattern; do
		wait_until has "$pattern" || fail "$(pane capture-pane -p)" || return
	done
}

hides() {
	wait_until has_not "$1" || fail "$(pane capture-pane -p)"
}

press() {
	pane send-keys "$@"
}

is_restored() {
	[ "$(pane display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}')" = "0 1 0" ] &&
		[ "$(stty -g -F "$(pane display -p '#{pane_tty}')")" = "$(cat modes)" ]
}

# ends_with STATUS
ends_with() {
	wait_until test -s status
	[ "$(cat status)" = "$1" ] || fail "status $(cat status):"$'\n'"$(pane capture-pane -p)"
	wait_until is_restored
	shows "earlier text"
}

# write_live: records the script in the background, up to a wait=finish.
write_live() {
	given wait=finish
	background "$OPSCOPE_BUILD/tests/tools/mksession" oprofile_data/samples/current "${script[@]}"
	script=()
	wait_until compgen -G "oprofile_data/samples/current/*-$PID.odb"
}

@test "a finished session is browsed from processes and images down to the source" {
	given tgid=7 tid=7 comm=first
	record_tiler
	given app=tiler tgid=8 tid=8 comm=second
	stack 1000 main load_map
	record
	top
	shows 'finished.*CYCLES  whole session  2,000 samples' '55.0% .* 1,100  tiler +load_map'
	press 2
	shows '50.0% .* 1,000 +7  first +/.*/tiler'
	press Enter
	shows 'Processes +› first' '30.0% .* 600  tiler +shade' ' 5.0% .* 100  tiler +load_map'
	press Enter
	shows 'calls of shade' '45.0% .* 900  tiler +main' '15.0% .* 300  libmix.so +blend'
	press a
	shows 'source of shade' 'line  /' '30.0% .* 600 +30.0% +[0-9]+ ' '15.0% .* 300 +[0-9]+ '
	press Left Enter
	shows 'calls of main' 'Callers: none'
	press 3 Down Enter
	shows 'Images +› libmix.so' blend
	hides shade
	press 1 t
	shows '100.0% .* 2,000 +tiler +main'
	press / S H A Enter
	hides load_map
	shows '45.0% .* 900 +30.0%  tiler +shade'
	press s
	shows 'This session is finished'
	press q
	ends_with 0
}

@test "events are chosen by name, in archives and flat sessions too" {
	given shape=1 app=tiler
	stack 10 shade
	given event=ALLOC_BYTES count=0 column=size:bytes:0 column=time:ns:0
	stack 3145728,1500000 load_map
	record old
	oparchive -o kept session:old >/dev/null
	top archive:kept session:old
	shows 'ALLOC_BYTES  whole session  3.0 MB' '3.0 MB +1.50 ms  tiler +load_map'
	press e cycles Enter
	shows 'CYCLES  whole session  10 samples' shade
	press Enter
	shows 'This session has no callers'
	press e nothing Enter
	shows 'This session has no event "nothing"'
}

@test "another writer's samples come into the window and leave it" {
	given app=tiler
	stack 900 main shade
	given wait=second
	stack 30 main shade
	stack 10 main load_map
	given wait=third
	stack 5 main libmix.so:blend
	write_live
	wait_until opreport >/dev/null 2>&1
	top --window=3600
	shows 'live.*no samples'
	touch second
	shows '75.0% .* 30  tiler +shade' '25.0% .* 10  tiler +load_map'
	press Enter
	shows '75.0% .* 30  tiler +main'
	press Left w
	shows 'whole session  940 samples'
	press w Space
	shows 'frozen.* 40 samples'
	touch third
	wait_until sh -c 'opreport -l 2>&1 | grep -q blend'
	press 3
	shows '100.0% .* 40  tiler'
	press Space
	shows ' 5  libmix.so'
	press r
	shows 'Another command is recording'
	given app=tiler
	stack 7 main load_map
	record
	shows 'live.* 52 samples'
	touch finish
	shows 'finished.*whole session  952 samples'
}

@test "a level shows its present value, and a change expires" {
	given app=tiler event=HELD count=0 column=size:bytes:2
	stack 2048 main shade
	write_live
	given app=tiler event=FLOW count=0 column=size:bytes:0 counter=received:0 wait=second
	stack 4096 main load_map
	write_live
	wait_until opreport >/dev/null 2>&1
	top --window=2
	shows live
	press e held Enter
	shows 'HELD  now  2.0 KB'
	press e
	shows '0  FLOW'
	touch second
	shows '4.0 KB  FLOW'
	press flow Enter
	shows 'FLOW  last .* no samples'
	press w
	shows '4.0 KB  tiler +load_map'
}

@test "names stay text, and losses are told" {
	given app=tiler tgid=1 tid=1 $'comm=\e]2;owned\a' counter=received:20 counter=dropped.ring_full:5
	stack 2 script= $'name=a\e[2J\e]2;owned\a\n\xff%s\xe2\x80\xae漢字é'
	stack 1 script= "name=std::vector<int> outer::Grid<long, long>::rebuild<true>($(printf 'int, %.0s' {1..20})int)"
	record
	top
	shows 'a\\x1b\[2J\\x1b\]2;owned\\x07\\n\\xff%s\\xe2\\x80\\xae漢字é' 'rebuild<…>\(…\)' '1 warning'
	press Enter
	shows 'calls of a\\x1b'
	press 2
	shows '\\x1b\]2;owned'
	press m
	shows '5 samples were lost'
	[ "$(pane display -p '#{pane_title}')" != owned ]
	LC_ALL=C top
	shows '##### .*\\xae\\xe6'
}

@test "it follows the size of the window, down to nothing and back" {
	record_tiler
	top
	shows '█.* 600  tiler +shade'
	pane resize-window -x 44 -y 6
	shows '^ +60.0%  tiler +shade$' 'q quit$'
	for size in "1 1" "7 3" "200 2"; do
		pane resize-window -x "${size% *}" -y "${size#* }"
		press End Enter a '?' m 2 1
	done
	pane resize-window -x 140 -y 40
	shows '^ optop .{100,}1,000 samples$' '█.* 100  tiler +load_map'
	[[ $(pane capture-pane -p | sed -n 40p) == *"q quit"* ]]
	press q
	wait_until test -s status
	[ "$(cat status)" = 0 ]
}

@test "the terminal is restored after any signal, and no collector stays" {
	local signal
	ulimit -c 0
	for signal in INT TERM HUP ABRT KILL; do
		top sh -c 'until [ -e finish ]; do sleep 0.05; done'
		shows live
		run ! is_restored
		if [ $signal = INT ]; then press C-c; else kill -$signal "$(cat pid)"; fi
		ends_with $((128 + $(kill -l $signal)))
		wait_until has_left_nothing
	done
}

# steer DIRECTORY: the keys for a collector that samples ./split.
steer() {
	shows 'live' 'split +sixty'
	press Enter
	shows 'split +main'
	press a
	shows '% .*spin_ms\(ms \* 0.6\)'
	press 1 s
	shows 'stopped.*whole session' 'split +sixty'
	press S kept Enter
	shows 'Saved' 's starts sampling'
	contains "$(opreport --session-dir="$1" -l session:kept)" sixty
	press s
	shows 'live' 'split +sixty'
	press S kept Enter
	shows 'already +exists'
	press e nonesuch Enter
	shows 'no such event' live
	press e task-clock Enter
	shows 'live.*task-clock  last .* [0-9,]+ samples'
	press s
	shows 'stopped.*whole session .* [0-9,]+ samples'
	press r n r y
	shows 'was reset' 'no samples'
	press q
	ends_with 0
}

@test "its own collector is started, stopped, saved and reset, without root" {
	build split
	if [ "$(id -u)" -ne 0 ]; then
		top ./split 600000
	else
		become_reachable split
		install -d -o 65534 tmp
		cp "$WORKLOADS"/{split.c,spin.h} .
		TMPDIR=$PWD/tmp
		launch setpriv --reuid=65534 --regid=65534 --clear-groups env HOME="$PWD" \
			XDG_CACHE_HOME= bin/optop --delay=0.1 --base-dirs="$WORKLOADS" --search-dirs=. \
			./split 600000
	fi
	steer oprofile_data
}

@test "the daemon is steered, and outlives optop" {
	build split
	start_daemon
	background sh -c 'echo $$ >"$0/cgroup.procs" && exec ./split 600000' "$CGROUP"
	mkdir "$HOME/.oprofile"
	echo "SESSION_DIR=$SESSION" >"$HOME/.oprofile/daemonrc"
	top
	shows 'the daemon'
	steer "$SESSION"
	contains "$(control --status)" "Daemon paused"
}

@test "a cgroup, and a process by its pid, which is left running" {
	build split
	need_cgroup
	background sh -c 'echo $$ >"$0/cgroup.procs" && exec ./split 600000' "$CGROUP"
	top --cgroup="$CGROUP"
	shows 'split +sixty'
	press 2
	shows "$PID  split"
	top --pid "$PID" -d lasting
	shows "live\]  process $PID" 'split +sixty'
	press q
	ends_with 0
	contains "$(opreport --session-dir=lasting -l)" sixty
	top --pid "$PID"
	shows 'split +sixty'
	kill "$PID"
	shows 'finished.*whole session'
}

@test "a command's children are sampled after a stop, saved as one column, and ended" {
	build split
	top sh -c './split 600000 & echo $! >child; ./split 600000 | cat'
	shows 'live' 'split +sixty'
	press s
	shows 'stopped.*whole session'
	press r y
	shows 'was reset' 'no samples'
	press s 2
	shows live " $(cat child)  split"
	press S kept Enter
	shows Saved
	press q
	ends_with 0
	wait_until sh -c '! grep -qs "^State:.[RS]" "/proc/$(cat child)/status"'
	run -0 opreport -l session:kept
	contains "$output" sixty
	lacks "$output" "tid:"
	contains "$(opreport -l session:kept "tgid:$(cat child)")" sixty
}

@test "a command's output and status are passed on" {
	top sh -c 'echo out; echo err >&2; cat; exit 3'
	shows 'sh has ended with status 3' finished
	press o
	shows '^ out' '^ err'
	press q
	ends_with 3
	shows '^out' '^err'
}

@test "what cannot be shown is refused in words" {
	run -1 optop sleep 1
	contains "$output" "not a terminal"
	run -1 optop --window=soon
	contains "$output" '--window takes from 0.1 to 3600 seconds'
	run -1 optop session:old true
	contains "$output" "leave out the command"
	run -0 optop --help
	contains "$output" Examples:
	top -d nowhere
	ends_with 1
	shows 'no samples'
	top ./missing
	ends_with 127
	shows 'cannot run ./missing'
	top -e nonesuch true
	ends_with 1
	shows 'no such event'
	launch env TERM=dumb optop true
	ends_with 1
	shows 'cannot draw on a terminal of type "dumb"'
}

@test "a program that runs under opmem shows what it holds" {
	"${CC:-cc}" -O2 -g -pthread -D_GNU_SOURCE -w -I"$OPSCOPE_PREFIX/include" -o counts \
		"$WORKLOADS/heap/counts.c" -ldl
	launch sh -c '(until [ -e finish ]; do sleep 0.1; done) | opmem ./counts holes &
		until [ -e ready ]; do sleep 0.1; done
		exec optop --delay=0.1 -d oprofile_data event:LEAKED_BYTES'
	shows LEAKED_BYTES "100.* holes"
}
