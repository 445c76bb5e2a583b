#!/usr/bin/env bats
# Call graphs, totals, trees and folded stacks, and the programs that read them.
# shellcheck disable=SC2154

load helpers
load reports

setup() {
	enter_scratch_with_tiler
}

need_gprof2dot() {
	local cache=${TMPDIR:-/tmp}/opscope-gprof2dot-$UID

	command -v gprof2dot >/dev/null && return
	[ -x "$cache/bin/gprof2dot" ] ||
		{ command -v micromamba && micromamba create -q -y -p "$cache" -c conda-forge gprof2dot; } ||
		skip "gprof2dot is not installed"
	[ -O "$cache" ] || skip "$cache is another user's"
	PATH=$PATH:$cache/bin
}

record_recursion() {
	given app=tiler
	stack 10 main shade shade shade shade shade
	stack 80 main load_map
	stack 10 truncated= load_map libmix.so:blend
	record
}

the_classic_graph() {
	cat <<EOF
-------------------------------------------------------------------------------
  900      100.000  tiler                    main
600      60.0000  tiler                    shade
  600      66.6667  tiler                    shade [self]
  300      33.3333  libmix.so                blend
-------------------------------------------------------------------------------
  300      100.000  tiler                    shade
300      30.0000  libmix.so                blend
  300      100.000  libmix.so                blend [self]
-------------------------------------------------------------------------------
  100      100.000  tiler                    main
100      10.0000  tiler                    load_map
  100      100.000  tiler                    load_map [self]
-------------------------------------------------------------------------------
0              0  tiler                    main
  900      90.0000  tiler                    shade
  100      10.0000  tiler                    load_map
  0              0  tiler                    main [self]
-------------------------------------------------------------------------------
EOF
}

@test "the call graph has the classic layout" {
	record_tiler
	report -cn
	the_classic_graph | output_is
	contains "$stderr" "100.0% of 1000 stacks are complete"
	lacks "$stderr" "--stack-size"
	report -cn -% -t 50 --entry-numbers
	output_is <<EOF
-------------------------------------------------------------------------------
  900      90.0000  main
600      60.0000  shade [1]
  600      60.0000  shade [self]
-------------------------------------------------------------------------------
EOF
}

@test "arcs give the same call graph, and views that need stacks say so" {
	given app=tiler shape=1
	stack 600 shade
	stack 300 libmix.so:blend
	stack 100 load_map
	record flat
	report -c session:flat
	contains "$stderr" "no callers"
	refused "--no-callgraph" session:flat --tree
	given app=tiler shape=1
	stack 600 shade
	stack 300 libmix.so:blend
	stack 100 load_map
	given shape=2
	stack 900 main shade
	stack 300 shade libmix.so:blend
	stack 100 main load_map
	record
	report -cn
	the_classic_graph | output_is
	report -l
	[ "$(share_of "$output" shade)" = 60 ]
	for view in --tree --inclusive --focus=shade; do
		refused "only arcs" "$view"
	done
	report --format=folded
	contains "$stderr" "only arcs"
	contains "$output" "tiler;shade 600"
}

@test "recursion counts once a sample, and a cut stack has no false root" {
	record_recursion
	report --inclusive -n
	output_is <<EOF
80       80.0000  90       90.0000  tiler                    load_map
0              0  90       90.0000  tiler                    main
10       10.0000  10       10.0000  libmix.so                blend
10       10.0000  10       10.0000  tiler                    shade
0              0  10       10.0000  [truncated]              [truncated]
EOF
	contains "$stderr" "90.0% of 100 stacks are complete"
	contains "$stderr" "--stack-size"
	report -cn -i shade
	output_is <<EOF
-------------------------------------------------------------------------------
  10       50.0000  shade
  10       50.0000  main
10       100.000  shade
  10       50.0000  shade [self]
  10       50.0000  shade
-------------------------------------------------------------------------------
EOF
}

@test "trees go down from the roots or up from the samples" {
	record_tiler
	report --tree -n --no-inline -t 20 tiler
	output_is <<EOF
0              0  1000     100.000  tiler                    tiler
0              0  1000     100.000  tiler                      main
600      60.0000  900      90.0000  tiler                        shade
300      30.0000  300      30.0000  libmix.so                      blend
EOF
	report --tree=callers -n --no-inline -t 20
	output_is <<EOF
600      60.0000  600      60.0000  tiler                    shade
0              0  600      60.0000  tiler                      main
300      30.0000  300      30.0000  libmix.so                blend
0              0  300      30.0000  tiler                      shade
0              0  300      30.0000  tiler                        main
EOF
}

@test "--focus keeps the stacks through a symbol, and the grand total" {
	record_recursion
	report --focus=load_map -n
	output_is <<EOF
80       80.0000  tiler                    load_map
10       10.0000  libmix.so                blend
EOF
	report --focus=load_map --tree -n
	output_is <<EOF
80       80.0000  90       90.0000  tiler                    load_map
10       10.0000  10       10.0000  libmix.so                  blend
EOF
	report --focus=shade --tree=callers -n
	output_is <<EOF
0              0  10       10.0000  shade
0              0  10       10.0000    main
EOF
	report --focus=shdae -c
	contains "$stderr" "did you mean shade?"
}

@test "a call graph between images opens no binary" {
	record_tiler
	rm tiler libmix.so
	report -cn --by-image
	output_is <<EOF
-------------------------------------------------------------------------------
700      70.0000  tiler
  700      70.0000  tiler [self]
  300      30.0000  libmix.so
-------------------------------------------------------------------------------
  300      100.000  tiler
300      30.0000  libmix.so
  300      100.000  libmix.so [self]
-------------------------------------------------------------------------------
EOF
	lacks "$stderr" warning
}

@test "-c -d has a row for each call site" {
	given app=tiler
	stack 30 main+4 shade
	stack 10 main+8 shade
	record
	report -cdn -i shade
	contains "$output" "
  $(address_of tiler main 8) 10       25.0000  main
  $(address_of tiler main 4) 30       75.0000  main
$(address_of tiler shade) 40 "
}

@test "a return address belongs to the function that made the call" {
	[ "$(nm -n tiler | grep -A1 ' shade$' | tail -1 | cut -d' ' -f3)" = load_map ] ||
		skip "the compiler reordered the functions"
	size=$(nm -S tiler | awk '$4 == "shade" { print $2 }')
	given app=tiler
	stack 1 "shade+0x$size" main
	stack 2 main load_map+0
	record
	report --format=folded
	output_is <<EOF
tiler;main;load_map 2
tiler;shade;main 1
EOF
}

@test "folded stacks have every kind of frame, and no name splits one" {
	given app=tiler tgid=1 tid=1 "comm=a;b"
	stack 5 main script=lib/game.lua "name=update;all" script= $'name=two\nlines' kernel=vmlinux at=0
	stack 3 truncated= load_map
	given tid=2 comm=worker
	stack 4 truncated= load_map
	record
	report --format=folded
	output_is <<'EOF'
tiler;[truncated];load_map 7
tiler;main;update\x3ball (game.lua:7);two\nlines;vmlinux_[k] 5
EOF
	report --format=folded --separate=comm -i load_map
	output_is <<'EOF'
tiler;a\x3bb;[truncated];load_map 3
tiler;worker;[truncated];load_map 4
EOF
}

@test "inlined functions are frames of stacks" {
	given app=tiler
	for offset in {0..44}; do
		stack 1 main "shade+$offset"
	done
	record
	report --format=folded
	contains "$output" "tiler;main;shade;scatter "
	report --tree
	contains "$output" "      scatter"
	report -c --inline -i scatter
	contains "$output" "100.000  shade"
	report --format=folded --no-inline
	lacks "$output" scatter
}

@test "a stack of 5,000 frames stays whole, and its tree stays narrow" {
	given app=tiler file=tiler
	read -ra frames <<<"$(printf "at=0x$(address_of tiler shade 4) %.0s" {1..5000})"
	given "${frames[@]}" add=1
	record
	report --format=folded
	[ "$(tr -cd ';' <<<"$output" | wc -c)" = 5000 ]
	for tree in callees callers; do
		opreport "--tree=$tree" >tree.txt
		[ "$(grep -c shade tree.txt)" = 5000 ]
		[ "$(wc -L <tree.txt)" -lt 130 ]
	done
}

record_awkward_names() {
	mkdir "my tools"
	cp "$WORKLOADS/tiler.c" "my tools/ti ler.c"
	"${CC:-cc}" -g -o "my tools/ti ler" "my tools/ti ler.c" -L. -lmix
	address_of libmix.so stir >/dev/null
	strip libmix.so
	touch libmix.so.nm
	export PROGRAM="my tools/ti ler"
	given "app=$PROGRAM"
	stack 40 main shade libmix.so:stir
	stack 30 main anon=anon at=0x7f00a010 script=a.lua "name=a function (with blanks)"
	stack 20 truncated= shade kernel=vmlinux at=0
	given app=tiler
	stack 10 tiler:main "unknown=/gone/lib x.so" at=0
	record
}

@test "gprof2dot reads call graphs, with blanks in names and images without symbols" {
	need_gprof2dot
	record_awkward_names
	for flags in -c -cgf; do
		opreport "$flags" >graph.txt
		run -0 --separate-stderr gprof2dot -f oprofile -n 0 -e 0 graph.txt
		[ -z "$stderr" ]
		[ "$(grep -c ' -> ' <<<"$output")" = 7 ]
		contains "$output" '\na function (with blanks)\n30.00%'
		contains "$output" '\nlibmix.so+0x'
		contains "$output" '\nmain\n'
	done
	opreport -c --by-image | gprof2dot -f oprofile >graph.dot
	grep -q 'libmix.so' graph.dot
}

@test "op2calltree reads -gdf" {
	need op2calltree
	record_awkward_names
	opreport -gdf | op2calltree >/dev/null
	[ "$(find . -name 'oprof.out*' | wc -l)" = 2 ]
	grep -q '^fn=a function (with blanks)$' oprof.out*
	[ "$(awk '/^summary:/ { sum += $2 } END { print sum }' oprof.out*)" = 100 ]
}

@test "samples without stacks are no roots among samples with stacks" {
	given app=tiler
	stack 30 main shade
	record
	given shape=1 app=tiler
	stack 10 shade
	record flat
	report --format=folded session:flat
	[ "$output" = "tiler;shade 10" ]
	for sessions in current,flat flat,current; do
		report --format=folded session:$sessions
		contains "$output" "tiler;[truncated];shade 10"
		contains "$stderr" "75.0% of 40 stacks are complete"
	done
}
