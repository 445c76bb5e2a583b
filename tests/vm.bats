#!/usr/bin/env bats
# libopvm, through its installed header and pkg-config file.
load helpers

EXAMPLES=$TESTS/../doc/examples

opvm_flags() {
	PKG_CONFIG_PATH=$OPSCOPE_PREFIX/lib/pkgconfig \
		pkg-config --define-variable=prefix="$OPSCOPE_PREFIX" --cflags --libs opvm
}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	read -ra options < <(opvm_flags)
	build vm_scenes "${options[@]}"
	"${CC:-cc}" -O2 -Wall -Wextra -Werror -o tinyvm "$EXAMPLES/tinyvm.c" "${options[@]}"
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

scene() {
	hold_cpu
	OPSCOPE_SESSION_DIR=oprofile_data vm_scenes "$1"
}

@test "the library exports only versioned opvm_ symbols, and needs only libc" {
	run -0 nm -D --defined-only "$OPSCOPE_PREFIX/lib/oprofile/libopvm.so"
	contains "$output" "opvm_start@@OPVM_1.0"
	run -1 grep -v "OPVM_1.0$" <<<"$output"
	run -0 readelf -d "$OPSCOPE_PREFIX/lib/oprofile/libopvm.so.1"
	run -1 grep -vE 'libc\.so|ld-linux' < <(grep NEEDED <<<"$output")
}

@test "the header suits C89 and C++, and the counter can be compiled out" {
	need g++
	echo '#include <opvm.h>
void f(struct opvm *vm, uint32_t code) { OPVM_COUNT_TAIL_CALL(vm, code); }' >use.c
	g++ -Wall -Wextra -Werror -I"$OPSCOPE_PREFIX/include" -xc++ -c use.c
	contains "$(nm use.o)" opvm_count_first_
	cc -O1 -std=c89 -pedantic -Wall -Wextra -Werror -DOPVM_NO_COUNTER \
		-I"$OPSCOPE_PREFIX/include" -c use.c
	lacks "$(nm use.o)" opvm
}

@test "the example VM shows its split and its exact calls, itself and through a session" {
	run -0 tinyvm -d oprofile_data --calls "$EXAMPLES/split.tvm" 600
	[[ $output =~ \ 36000000\ +35999400\ \ heavy ]]
	own_samples=$(samples_of "$output" heavy)
	run -0 opreport -l event:CALLS
	[ "$(samples_of "$output" medium)" -eq 18000000 ]
	run -0 opreport -l event:TIMER
	between "$(samples_of "$output" heavy)" $((own_samples * 9 / 10)) $((own_samples * 11 / 10))
	near_share "$output" heavy 60
	near_share "$output" light 10
	run -0 opreport --format=folded event:TIMER
	contains "$output" "tinyvm;rounds (split.tvm:2);heavy (split.tvm:22) "
	contains "$(opreport --format=folded)" "tinyvm;rounds (split.tvm:2);heavy (split.tvm:22) "
	run -0 opreport -o flame.svg
	contains "$output" "here TIMER"
	grep -q "TIMER: " flame.svg
	run -0 opannotate --source event:TIMER
	[[ $output =~ [1-9][0-9]*\ +[0-9.]+\ :.tail\ heavy ]]
}

@test "the example VM takes wall-time samples at safe points, and sleeps undisturbed" {
	printf '%s\n' 'function main' 'push 200' 'call nap' 'return' \
		'function nap' arg sleep return >nap.tvm
	run -0 tinyvm -d oprofile_data --wall nap.tvm 0
	between "$(samples_of "$output" nap)" 150 60000
	run -0 opannotate --source
	[[ $output =~ [0-9]\ :sleep ]]
}

@test "only legal transitions succeed, and a reset also empties the session" {
	scene states
	run -0 opreport -l
	contains "$output" after_reset
	[ "$(samples_of "$output" f)" -eq 0 ]
	lacks "$output" CALLS
}

@test "runs that are shorter than a tick add up" {
	scene short_runs
}

@test "a late sample has its whole weight, and one that is never taken is reported" {
	scene late
	run -0 opreport -l
	contains "$output" "never came to take them"
}

@test "overflow is counted and reported" {
	scene overflow
	run -0 opreport -l
	contains "$output" "the interpreter's buffer was full"
}

@test "code may be moved and collected" {
	scene collected
}

@test "VMs in many threads start, stop and reset on their own" {
	scene threads
	run -0 opreport -l event:CALLS
	for name in t0 t1 t2 t3; do
		[ "$(samples_of "$output" $name)" -eq 300000 ]
	done
	lacks "$(opreport -l)" discarded
}

@test "fork, kill -9 and exec lose nothing and count nothing twice" {
	scene forks
	[ "$(samples_of "$(opreport -l event:CALLS)" shared)" -eq 3 ]
	contains "$(opreport -l event:TIMER)" child
}

@test "the host's timers and handlers go on working" {
	scene host_signals
}

@test "wall time sends no signal" {
	need strace
	strace -f -o trace -e trace=timer_create,setitimer,tgkill vm_scenes sleeps
	run -1 grep -v '+++ exited' trace
}

@test "a thread that blocks every signal is sampled, or its loss is counted" {
	scene blocked
}

@test "a session that cannot be written is an error" {
	scene unwritable
}
