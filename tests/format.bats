#!/usr/bin/env bats
# A session of each format version opens, whole. Never regenerate one: add the next beside it.
#
# In version 1, "current" is three runs of operf on small programs that no longer exist: one kept
# whole, one without a build ID and kept by its names, and a JIT compiler that reuses an address.
# "made" is a live and a sealed segment from libdb's writer, with what those runs lack.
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
