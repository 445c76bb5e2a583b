#!/usr/bin/env bats
# What only large sessions reach: reading in pieces, shared frames, sums of rows, and threads.
# shellcheck disable=SC2154

load helpers
load reports

# libraries COUNT FUNCTIONS: lib1.so and so on, whose functions have names of their own.
libraries() {
	local n
	for ((n = 1; n <= $1; n++)); do
		seq "$2" | sed "s/.*/.type f${n}_&,%function; f${n}_&: nop; .skip 63; .size f${n}_&,.-f${n}_&/" >code.s
		"${CC:-cc}" -g -shared -nostdlib -Wl,--build-id -o "lib$n.so" code.s
	done
}

# maze SESSION_DIR FORM SAMPLES STACKS DEPTH CALLEES PROCESSES THREADS: adds a segment.
maze() {
	mkdir -p "$1/samples/current"
	"$OPSCOPE_BUILD/bench/mkmaze" "$1/samples/current" "${@:2}" "$PWD"/lib*.so
}

# Each function's own samples and each arc's, as the call graph in the file $1 has them.
graph_of_report() {
	awk '/^-/ { subject = "" }
		/^[0-9]/ { subject = $NF; if ($1) print subject, $1 }
		/^ / && subject != "" && $NF != "[self]" { print subject, $NF, $1 }' "$1" | sort
}

# The same, worked out from folded stacks. An arc counts once in a stack.
graph_of_stacks() {
	awk '{
		n = split($1, frames, ";")
		sums[frames[n]] += $2
		for (i = 2; i < n; i++) {
			arc = frames[i] " " frames[i + 1]
			if (seen[arc] != NR)
				sums[arc] += $2
			seen[arc] = NR
		}
	} END { for (key in sums) print key, sums[key] }' "$1" | sort
}

@test "a large session reads the same live and sealed, with callers and without" {
	libraries 1 5000
	for form in live sealed; do
		maze "$form" "$form" 100000 45000 12 4 1 1
		opreport --session-dir="$form" -n -l >"$form.flat"
		opreport --session-dir="$form" -n -c >"$form.graph"
	done
	cmp live.flat sealed.flat
	cmp live.graph sealed.graph
	[ "$(awk '{ sum += $1 } END { print sum }' live.flat)" -eq 100000 ]
	diff <(awk '{ print $NF, $1 }' live.flat | sort) <(graph_of_report live.graph | awk 'NF == 2')
}

@test "the call graph of recursive paths in several segments is what their stacks add up to" {
	libraries 2 15
	maze oprofile_data sealed 9000 3000 20 3 3 2
	maze oprofile_data live 5000 5000 20 3 1 1
	opreport -n -c --merge=all >graph
	opreport --format=folded >stacks
	[ "$(awk '{ sum += $2 } END { print sum }' stacks)" -eq 14000 ]
	[ "$(graph_of_report graph | wc -l)" -gt 50 ]
	diff <(graph_of_stacks stacks) <(graph_of_report graph)
}

on_one_cpu() {
	taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')" "$@"
}

# Twelve libraries, of which every other is gone.
record_many_images() {
	libraries 12 200
	maze oprofile_data sealed 5000 2000 10 4 1 1
	rm lib*[02468].so
	on_one_cpu opreport -c -g --inline >alone 2>alone.err
	[ "$(grep -c 'cannot find' alone.err)" -eq 6 ]
	grep -q 'code.s:' alone
}

@test "threads change neither a report nor the order of its warnings" {
	need taskset
	[ "$(nproc)" -gt 1 ] || skip "needs two CPUs"
	record_many_images
	for _ in 1 2 3 4 5; do
		opreport -c -g --inline >shared 2>shared.err
		cmp alone shared
		diff alone.err shared.err
	done
}

@test "epochs that threads read ahead add up as those read in turn" {
	need taskset
	[ "$(nproc)" -gt 1 ] || skip "needs two CPUs"
	libraries 2 50
	maze source sealed 5000 300 6 4 1 1
	mkdir -p oprofile_data/samples/current
	"$OPSCOPE_BUILD/bench/mkweek" source/samples/current/*.odb oprofile_data/samples/current 60
	truncate -s -9 oprofile_data/samples/current/*-40-40.odb
	for view in -l -c; do
		on_one_cpu opreport "$view" >alone 2>alone.err
		opreport "$view" >shared 2>shared.err
		cmp alone shared
		diff alone.err shared.err
		[ "$(grep -c 'its samples are left out' shared.err)" -eq 1 ]
	done
}

@test "a report does without threads where none can be made" {
	need taskset prlimit
	[ -z "${OPSCOPE_SANITIZED:-}" ] || skip "the sanitizers need the usual address space"
	[ "$(ulimit -Hs)" = unlimited ] || skip "the stack's limit cannot be raised"
	record_many_images
	# A thread's stack would be as large as this limit, and so larger than the address space's.
	prlimit --stack=$((2 << 30)) --as=$((1 << 30)) opreport -c -g --inline >shared 2>shared.err
	cmp alone shared
	diff alone.err shared.err
}
