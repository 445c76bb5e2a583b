#!/usr/bin/env bats
# A large machine, played by bench/replay from the rings of one run.

load helpers
load daemon

@test "several draining threads store what one does, while programs exec at one address" {
	[ "$(nproc)" -gt 1 ] || skip "needs two CPUs"
	build_relay first -no-pie -static
	build_relay second -no-pie -static
	run -0 "$OPSCOPE_BUILD/bench/replay" 80 600 \
		sh -c './first 150 ./second 100 ./first 5 ./second 5; exec ./first 50'
	contains "$output" "draining with up to 2 threads"
	opreport --session-dir=one --format=folded >one.folded
	opreport --session-dir=many --format=folded >many.folded
	diff one.folded many.folded
	[ "$(awk '{ sum += $NF } END { print sum }' many.folded)" -eq $((80 * 600)) ]
	grep -E '^first;_start;.*first_hot' many.folded
	grep -E '^second;_start;.*second_hot' many.folded
	run -1 grep -E '^first;.*second_hot|^second;.*first_hot' many.folded
}
