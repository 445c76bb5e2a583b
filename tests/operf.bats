#!/usr/bin/env bats
# operf, as its users run it.

load helpers
load daemon

@test "operf: a 60/30/10 split is reported within 2 points, and nothing goes missing" {
	build split
	run -0 --separate-stderr operf ./split 3000
	[ -z "$output" ]
	# shellcheck disable=SC2154
	contains "$stderr" "operf: Profiler started"
	[ "${stderr##*$'\n'}" = "Profiling done." ]
	balances "$(cat oprofile_data/samples/operf.log)" "$(opreport -l)"
	is_split "$(opreport -l -i sixty,thirty,ten)"
}

@test "operf: the command keeps its arguments, streams, limits, signals and exit status" {
	# shellcheck disable=SC2016
	local probe='echo "$@"; cat; ulimit -Sn; ls /proc/self/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status
		nice; umask; exit 42'
	ulimit -Sn 300
	run -42 --separate-stderr sh -c "$probe" - -g --pid <<<input
	local alone=$output
	run -42 --separate-stderr operf sh -c "$probe" - -g --pid <<<input
	[ "$output" = "$alone" ]
	run -139 operf sh -c 'ulimit -c 0; kill -SEGV $$'
	contains "$output" "signal 11"
}

@test "operf: a closed standard stream stays closed for the command, and costs no samples" {
	build_relay first
	operf sh -c '[ ! -e /proc/self/fd/2 ] && exec ./first' 2>&-
	ran_for "$(opreport -l)" first_hot 200
}

@test "operf: a run makes the last one previous, --append adds, and a failed start loses nothing" {
	build_relay first
	build_relay second
	operf ./first
	operf ./second
	run -127 operf ./misspelt
	contains "$output" "cannot run ./misspelt"
	run -127 operf first
	contains "$output" "write ./first"
	run -1 operf -e no_such_event ./first
	ran_for "$(opreport -l session:previous)" first_hot 200
	lacks "$(opreport -l)" first_hot
	operf --append ./second
	ran_for "$(opreport -l)" second_hot 400
	mv oprofile_data/samples/{current,saved}
	run -127 operf ./misspelt
	ran_for "$(opreport -l session:previous)" first_hot 200
}

@test "operf: kept files go when no session needs them" {
	build_relay first
	build_relay second
	operf ./first 50
	operf ./second 50
	grep -lq first_hot oprofile_data/images/*
	operf ./second 50
	run -1 grep -l first_hot oprofile_data/images/*
	grep -lq second_hot oprofile_data/images/*
}

@test "operf: past --keep-limit it warns once, and the report still has its names" {
	build_relay first
	run -0 operf --keep-limit=1K ./first
	[ "$(grep -c 'raise --keep-limit' <<<"$output")" -eq 1 ]
	run -1 grep -rl first_hot oprofile_data/images
	ran_for "$(opreport -l)" first_hot 200
}

@test "operf: SIGINT ends the run and the command, and keeps the samples" {
	build split
	background operf ./split 100000 2>log
	has_samples() { [ "$(samples_of "$(opreport -l 2>/dev/null)" sixty)" -gt 50 ]; }
	wait_until has_samples
	local command status=0
	command=$(cat "/proc/$PID/task/$PID/children")
	kill -INT "$PID"
	wait "$PID" || status=$?
	[ "$status" -gt 128 ]
	[ ! -e "/proc/${command% }" ]
	contains "$(cat log)" "Profiling done."
	has_samples
}

@test "operf: Ctrl-C ends the shell's loop as it does without operf" {
	need script
	echo 'for i in 1 2; do operf sh -c "echo >>ready; exec sleep 20"; done' >loop
	{ wait_until test -e ready && printf '\003'; } |
		env --default-signal=INT script -qc 'exec bash loop' /dev/null >screen
	contains "$(cat screen)" "Profiling done."
	[ "$(wc -l <ready)" -eq 1 ]
}

@test "operf: after kill -9 the samples are there, and the next run seals them" {
	build split
	mkfifo go
	background operf sh -c './split 300; touch ready; read -r line <go'
	wait_until test -e ready
	has_all() { [ "$(samples_of "$(opreport -l 2>/dev/null)" ten)" -gt 20 ]; }
	wait_until has_all
	kill -9 "$PID"
	echo >go
	wait "$PID" || true
	has_all
	operf --append true
	has_all
	[ "$(cat oprofile_data/samples/current/* | wc -c)" -lt 30000 ]
}

@test "operf: two runs do not share a session directory" {
	mkfifo go
	background operf sh -c 'touch ready; read -r line <go'
	wait_until test -e ready
	run -1 operf true
	echo >go
	contains "$output" "in use by the profiler with pid $PID"
	contains "$output" "--session-dir"
}

@test "operf: --cgroup samples the whole system but that cgroup, for as long as a command runs" {
	need_cgroup
	build_relay inside
	build_relay outside
	# shellcheck disable=SC2016
	operf --cgroup="$CGROUP" sh -c './outside; echo $$ >"$0/cgroup.procs"; ./inside' "$CGROUP"
	run -0 opreport -l "cgroup:*${CGROUP##*/}"
	ran_for "$output" inside_hot 200
	lacks "$(opreport -l)" outside_hot
	[ "$(stat -c %a oprofile_data)" = 700 ]
}

@test "operf: --system-wide runs until SIGINT" {
	need_root
	build split
	background operf --system-wide --image=./split >out
	wait_until grep -q "Press Ctl-c or 'kill -SIGINT $PID'" out
	./split 500
	kill -INT "$PID"
	wait "$PID"
	ran_for "$(opreport -l)" sixty 300
	balances "$(cat oprofile_data/samples/operf.log)" "$(opreport -l)"
}

@test "operf: an ordinary user can profile, even with 64 KB of locked memory" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -eq 2 ] || skip "perf_event_paranoid is not 2"
	build split
	become_reachable split
	local kilobytes
	for kilobytes in "$(ulimit -Hl)" 64; do
		run -0 as_nobody sh -c "ulimit -l $kilobytes; operf ./split 1000"
		contains "$output" "sysctl kernel.perf_event_paranoid=1"
		between "$(share_of "$(as_nobody opreport -l)" sixty)" 50 70
		contains "$(as_nobody opreport --format=folded)" ";main;sixty"
	done
	contains "$output" "limit on locked memory"
	run -1 as_nobody operf --system-wide true
	contains "$output" "sysctl kernel.perf_event_paranoid="
	run -1 as_nobody operf --pid $$
	contains "$output" "root"
}

@test "operf: a run by root in a user's directory costs the user no names, and stops no cleaning" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "users may not profile here"
	build_relay first
	become_reachable first
	as_nobody operf true
	operf --system-wide --image=./first ./first 50
	as_nobody operf ./first
	rm first
	ran_for "$(as_nobody opreport -l)" first_hot 200
	as_nobody operf true
	run -0 as_nobody operf true
	contains "$output" "use sudo to remove $PWD/oprofile_data/samples/.discarded-"
	[ "$(compgen -G 'oprofile_data/samples/.discarded-*' | wc -l)" -eq 1 ]
	run -1 grep -rl first_hot oprofile_data/images
}

@test "operf: it says so when the kernel shields a program from sampling" {
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "users may not profile here"
	build_relay first
	become_reachable first
	chmod 111 first
	run -0 as_nobody operf ./first 10
	contains "$output" "first was not sampled"
}

@test "operf: it says so when it has no descriptors left to open what the command maps" {
	build processes
	build_relay first
	local i limit=$((40 + 4 * $(nproc --all)))
	for ((i = 0; i < limit; i++)); do
		cp first "copy$i"
	done
	run bash -c 'ulimit -n "$0"; operf ./processes maps-all copy*' "$limit"
	[ "$(grep -c 'will have no names: Too many open files; raise "ulimit -n"' <<<"$output")" -eq 1 ]
	lacks "$output" "Bad file descriptor"
	run opreport
	contains "$output" "descriptors ran out"
}

@test "operf: kernel time is named, without kernel addresses" {
	need_root
	operf dd if=/dev/urandom of=/dev/null bs=1M count=100
	run -0 opreport -l
	[ "$(awk '$3 == "vmlinux" && $4 !~ /vmlinux/ { sum += $2 } END { print int(sum) }' <<<"$output")" -ge 80 ]
	lacks "$(opreport -d)" ffffffff
}

@test "operf: BPF programs are named, whether loaded before or during the run" {
	need_root
	build bpf_loop
	run operf ./bpf_loop
	[ "$status" -ne 77 ] || skip "cannot load a BPF program"
	[ "$(cat /proc/sys/net/core/bpf_jit_kallsyms)" = 1 ] || skip "BPF programs are not compiled"
	local during
	during=$(opreport -l | grep -oE -m1 '\[bpf\] .* bpf_prog_[0-9a-f]{16}_multiply$')
	rm ready
	mkfifo go
	background ./bpf_loop go
	wait_until test -e ready
	operf --pid "$PID" sh -c "echo >go; while [ -e /proc/$PID/exe ]; do sleep 0.05; done"
	between "$(share_of "$(opreport -l)" "${during##* }")" 50 100
}

@test "operf: options may be abbreviated and bundled, and -g takes no separate value" {
	build split
	operf --event TIMER:500000 -gtc --lazy --sess=elsewhere -- ./split 200
	run -0 opreport --session-dir=elsewhere -l --merge=all
	between "$(samples_of "$output" sixty)" 150 480
	operf -g ./split 1
}

@test "operf: bad options say what is wrong and change nothing" {
	local words expected
	while IFS='|' read -r words expected; do
		# shellcheck disable=SC2086
		run -1 operf $words
		contains "$output" "$expected"
	done <<-EOF
		|nothing to profile
		--pid=x|--pid must be a whole number
		--pid=4194305|there is no process 4194305
		--pid=1 -s|choose one
		--frequncy=5 true|did you mean --frequency
		--se true|could be
		-F 1000000 true|from 0 to 100000
		--separate=threads true|choose from none, lib
		--stack-size=1M true|--stack-size must be from
		--vmlinux=missing true|cannot read --vmlinux
		-d no/such/parent true|cannot create the session directory
	EOF
	[ ! -e oprofile_data ]
	run -0 operf --help
	contains "$output" "Examples:"
	run -0 operf --version
	contains "$output" "operf: oprofile "
}
