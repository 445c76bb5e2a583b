#!/usr/bin/env bats
# Each installed part at work, with nothing from a build tree. scripts/check-install runs it.
load ../helpers
load ../daemon
load ../jit

WORKLOADS=$TESTS/../workloads
EXAMPLES=$OPSCOPE_PREFIX/share/doc/opscope/examples

# reports TEXT [OPTION...]
reports() {
	run -0 opreport "${@:2}"
	contains "$output" "$1"
}

# build_with PACKAGE SOURCE
build_with() {
	local flags
	read -ra flags < <(pkg-config --cflags --libs "$1")
	cc -O2 -g -D_GNU_SOURCE -o program "$2" "${flags[@]}"
}

@test "the daemon samples a program, with its stacks, and the profile moves in an archive" {
	build split
	start_daemon
	watched ./split 300
	control --dump
	reports "main;sixty" --session-dir="$SESSION" --format=folded
	control --shutdown
	oparchive --session-dir="$SESSION" -o run.tar.zst
	rm split
	reports sixty -l archive:run.tar.zst
}

@test "operf samples a program for the page and for annotation" {
	build split
	operf ./split 300
	opreport -o report.html
	grep -q '<script' report.html
	run -0 opannotate --source --assembly
	contains "$output" sixty
}

@test "the data files, the manual pages and the completion are found" {
	run -0 ocount -e FAULT_RATE true
	contains "$output" page-faults
	[ -s "$OPSCOPE_PREFIX/share/opscope/opreport.xsd" ]
	run -0 man -w operf
	contains "$output" "$OPSCOPE_PREFIX/"
	# shellcheck disable=SC2016
	run -0 bash -c '. "$0" && complete -p operf' \
		"$OPSCOPE_PREFIX/share/bash-completion/completions/operf"
}

@test "opmem and optrace load their agents" {
	cc -O2 -g -finstrument-functions -o visitors "$EXAMPLES/visitors.c"
	seq 100 | optrace ./visitors
	run -0 opreport -l
	grep -E '^ *100 .* remember$' <<<"$output"
	seq 100 | opmem ./visitors
	reports remember --leaks
}

@test "the headers for opmem and optrace are found through pkg-config" {
	for name in opmem optrace; do
		echo "#include <$name.h>"$'\n''int main(void) { return 0; }' >empty.c
		build_with $name empty.c
	done
}

@test "oplua loads the module of each version" {
	for version in 5.1 5.2 5.3 5.4; do
		oplua --lua=$version "$WORKLOADS/lua/split.lua" 0.2
		reports heavy -l
	done
}

@test "the Java agent names compiled methods" {
	javac -d . "$WORKLOADS/jit/Hot.java"
	isolated operf java -agentpath:"$(pkg-config --variable=libdir opagent)/libjvmti_oprofile.so" \
		-XX:CompileCommand=dontinline,Hot::* Hot 500
	reports Hot.heavy -l
}

@test "a JIT compiler links libopagent through pkg-config" {
	[ "$(uname -m)" = x86_64 ] || skip "the workload emits x86-64"
	build_with opagent "$WORKLOADS/jit/emitter.c"
	isolated operf ./program agent load:generated run:200
	reports generated -l
}

@test "an interpreter links libopvm through pkg-config" {
	build_with opvm "$EXAMPLES/tinyvm.c"
	./program -d oprofile_data "$EXAMPLES/split.tvm" 200
	reports heavy -l
}
