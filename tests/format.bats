#!/usr/bin/env bats
# A session of each format version opens, whole. Never regenerate one: add the next beside it.
#
# In version 1, "current" is three runs of operf on small programs that no longer exist: one kept
# whole, one without a build ID and kept by its names, and a JIT compiler that reuses an address.
# "made" is a live and a sealed segment from libdb's writer, with what those runs lack.
# format-1-timelines has the daemon's epochs in "current", and two runs each of optrace and opmem in
# "traced" and "memory". Each session's last writer was killed, and has left a live segment.
load helpers

report() {
	opreport --session-dir="$TESTS/fixtures/format-1" "$@" 2>notices
}

rows() {
	grep -E '^[0-9]' | tr -s ' '
}

@test "format 1: samples, stacks, lines, kept files and JIT code" {
	[ "$(report -l | rows)" = "59 24.1803 emitter [jit] emitter f
47 19.2623 names names blend
44 18.0328 whole whole shade
42 17.2131 names names sharpen
30 12.2951 emitter [jit] emitter g
22 9.0164 whole whole blend" ]
	[ ! -s notices ]
	[ "$(report --format=folded image:whole,names)" = "names;_start;frame;blend 47
names;_start;frame;sharpen 42
whole;_start;frame;blend 22
whole;_start;frame;shade 44" ]
	contains "$(report -l -g image:whole)" "demo.c:2"
}

@test "format 1: live segments, 64-bit counts, merge rules, labels, ratios and counters" {
	[ "$(report session:made -l | rows)" = "6 100.000 900 11 0 0 0 0 - [script] render
0 0 0 0 10000000000 71.4286 4000000000 100.000 0.4000 vmlinux copy_page
0 0 0 0 4000000000 28.5714 0 0 0.0000 [bpf] bpf_prog_filter" ]
	contains "$(cat notices)" "18 samples were lost"
	[ "$(report session:made event:CYCLES tgid:71 tid:72 cpu:1 comm:worker cgroup:/demo.slice \
		--format=folded)" = "gone;[truncated];enter_[k];bpf_prog_filter_[k] 4000000000
gone;render (page.lua:12);enter_[k];copy_page_[k] 10000000000" ]
}

later() {
	TZ=UTC "$1" --session-dir="$TESTS/fixtures/format-1-timelines" "${@:2}" 2>notices
}

@test "format 1: epochs, merged, single and live" {
	[ "$(later opreport --format=folded)" = "late;[truncated];_start;frame;blend 13
steady;[truncated];_start;frame;blend 42" ]
	[ "$(later opreport --history=5s | rows | cut -d' ' -f2-4)" = "17:44:08 2s 20
17:44:10 10s 22
17:44:20 1s 0
17:44:21 13s -
17:44:34 384ms 13" ]
	[ "$(later opreport -l until:@1798220651 cgroup:/opscope-demo | rows)" = "29 100.000 blend" ]
}

@test "format 1: timelines of calls, sealed and live" {
	run -0 later optrace --list --select=session:traced
	contains "$output" "0.000599091   18.107us   18.107us    grab"
	contains "$output" "0.046519759    1.182us    1.182us    drop"
	[ "$(grep -c ' blend$' <<<"$output")" -eq 7 ]
	[ "$(later opreport session:traced event:CALLS --format=folded | grep grab)" = "ended;frame;grab 3
killed;frame;grab 4" ]
}

@test "format 1: running totals of allocations, their timelines and a snapshot" {
	[ "$(later opreport session:memory event:LEAKED_BYTES --format=folded)" = \
		"leaky;[truncated];_start;frame;grab 1700
tidy;[truncated];_start;frame;grab 1100" ]
	contains "$(later opreport session:memory --fragmentation | tr -s ' ')" "total 4 1700 2056 4096 1 328"
	contains "$(later opreport session:memory --fragmentation=peak --pid=21859 | tr -s ' ')" "total 6 2100"
	contains "$(later opreport session:memory --fragmentation=peak --pid=21850 | tr -s ' ')" "total 5 1500"
}
