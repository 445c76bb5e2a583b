#!/usr/bin/env bats
# Each fuzz target takes its seeds, the inputs that once broke it, and mutations of both. They are
# the same in every run, unless OPSCOPE_SEED asks for others. scripts/fuzz searches in earnest.

load helpers

setup_file() {
	need python3
	python3 "$TESTS/fuzz/seeds.py" "$BATS_FILE_TMPDIR"
}

# survives TARGET RUNS
survives() {
	local seed=${OPSCOPE_SEED:-1} kept
	shopt -s nullglob
	# Some targets write files durably.
	[ ! -w /dev/shm ] || local -x TMPDIR=/dev/shm
	LC_ALL=C && "$OPSCOPE_BUILD/tests/fuzz/replay" "$1" "$seed" "$2" \
		"$BATS_FILE_TMPDIR/$1"/* "$TESTS/fuzz/regressions/$1"/* && return
	kept=$OPSCOPE_BUILD/tests/fuzz/failed-$1
	cp last-input "$kept"
	fail "with seed $seed; to repeat it: $OPSCOPE_BUILD/tests/fuzz/replay $1 0 0 $kept"
}

@test "live and sealed segments, and the reports of them" {
	survives store 1000
	survives report 300
}

@test "OProfile's sessions, and archives" {
	survives oprofile 300
	survives archive 150
}

@test "JIT dumps and perf maps" {
	survives jit 600
}

@test "ring records, and the control protocol" {
	survives ring 10000
	survives control 200
}

@test "unwind rules, and walks by them" {
	survives cfi 10000
	survives unwind 1000
}

@test "symbols, lines and names" {
	survives image 400
	survives names 1000
}

@test "what people type: text traces, specifications, daemonrc and events" {
	survives trace 1000
	survives spec 2000
	survives daemonrc 2000
	survives events 100
}
