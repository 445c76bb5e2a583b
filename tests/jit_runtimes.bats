#!/usr/bin/env bats
# Real runtimes, each with a program that spends three parts of its time in heavy and one in light.
load helpers
load jit

JAVA_AGENT=$AGENTS/libjvmti_oprofile.so

teardown() {
	rm -f gate
}

need_java() {
	need java javac
	[ -e "$JAVA_AGENT" ] || skip "the Java agent was not built"
	javac -d . "$WORKLOADS/jit/Hot.java"
}

# splits HEAVY LIGHT: patterns for frames. With 600 samples, 4 standard errors are 7 points.
splits() {
	local heavy light
	heavy=$(stacks_with "$1") light=$(stacks_with "$2")
	between $((heavy + light)) 600 100000
	between "$(percent "$heavy" $((heavy + light)))" 67 83
}

# reaches_root CALLERS FRAME
reaches_root() {
	between "$(percent "$(stacks_with "$1.*$2")" "$(stacks_with "$2")")" 95 100
}

# annotates SYMBOL [OPTION...]: its loop has most of its samples, and there is a multiplication.
annotates() {
	run -0 opannotate --source "${@:2}"
	between "$(awk '/i < 300000|heavy.s line/ { sum += $1 } END { print sum + 0 }' <<<"$output")" \
		$(($(rows_with "$1" 1) * 8 / 10)) 100000
	run -0 opannotate --assembly
	contains "$output" "$1"
	grep -aE '^ +[0-9]+ +[0-9.]+ +:.*(imul|mul|add|xor|eor)' <<<"$output"
}

@test "Java with the agent has names, callers, lines and instructions" {
	need_java
	isolated operf java -agentpath:"$JAVA_AGENT" -XX:+PreserveFramePointer \
		-XX:CompileCommand=dontinline,Hot::* Hot 1500
	run -0 opreport -c -t 5
	contains "$output" "java [jit]"
	contains "$output" "Hot.heavy(int, java.lang.String[])"
	lacks "$output" PreserveFramePointer
	splits ';Hot\.heavy\(' ';Hot\.light\('
	reaches_root '^java;[^[]*;JavaMain;.*;call_stub;' ';Hot\.heavy\('
	annotates Hot.heavy --search-dirs="$WORKLOADS/jit"
}

@test "an inlined lambda counts at its caller's line, and opgprof takes all of a JVM's code" {
	need_java
	javac -d . "$WORKLOADS/jit/Boxes.java"
	isolated operf java -agentpath:"$JAVA_AGENT" -Xbatch -XX:CompileCommand=dontinline,Boxes::sum Boxes
	run -0 opreport -dg 'lib-image:java [jit]' -i Boxes.sum
	contains "$output" Boxes.java:
	lacks "$output" ".java:0 "
	run -0 opgprof 'lib-image:java [jit]'
	[ -s gmon.out ]
}

@test "Java without its flags is told which it needs" {
	need_java
	isolated operf java Hot 300
	run -0 opreport -l
	contains "$output" "run java with -agentpath:"
	isolated operf java -agentpath:"$JAVA_AGENT"=no-lines Hot 500
	run -0 opreport -c -t 5
	contains "$output" "run java with -XX:+PreserveFramePointer"
	run -0 readelf -SW "$(objects)"
	lacks "$output" .debug_line
	# shellcheck disable=SC2016
	isolated sh -c 'java -agentpath:"$0" -Xcomp -XX:CompileCommand=compileonly,Hot::start* Hot 0 &
		wait $! && opjitconv -o code.elf "/tmp/.oprofile/jitdump/$!.dump"' "$JAVA_AGENT"
	LC_ALL=C grep -q $'Hot.start\xf0\x9d\x90\x80()' code.elf
	run ! isolated java -agentpath:"$JAVA_AGENT"=nonsense Hot 1
	contains "$output" 'unknown option "nonsense"'
}

@test "the agent can be attached to a running JVM" {
	need_java
	need jcmd
	# shellcheck disable=SC2016
	isolated sh -c 'java -XX:CompileCommand=dontinline,Hot::* Hot 1000 gate & java=$!
		until [ -e gate ]; do sleep 0.05; done
		jcmd $java JVMTI.agent_load "$0"
		operf --pid=$java 2>log & operf=$!
		until grep -q started log; do kill -0 $operf || break; sleep 0.05; done
		rm gate
		wait $operf' "$JAVA_AGENT"
	splits ';Hot\.heavy\(' ';Hot\.light\('
}

@test "node --perf-prof has names, callers, lines and instructions" {
	need node
	isolated operf node --perf-prof --no-turbo-inlining "$WORKLOADS/jit/hot.js" 1200
	contains "$(opreport)" "node [jit]"
	splits '[:*^]heavy ' '[:*^]light '
	reaches_root '^node;_start;.*;node::Start' '[:*^]heavy '
	annotates "heavy "
}

@test "node --perf-basic-prof has names and callers" {
	need node
	isolated operf node --perf-basic-prof --no-turbo-inlining "$WORKLOADS/jit/hot.js" 1200
	splits '[:*^]heavy ' '[:*^]light '
	reaches_root '^node;_start;.*;node::Start' '[:*^]heavy '
	isolated operf node "$WORKLOADS/jit/hot.js" 200
	run -0 opreport
	contains "$output" "run node with --perf-prof or --perf-basic-prof"
}

@test "Mono with --jitmap has names" {
	need mono mcs
	mcs -out:Hot.exe "$WORKLOADS/jit/Hot.cs"
	MONO_DEBUG=disable_omit_fp isolated operf -F 4000 mono --jitmap Hot.exe 1000
	splits ';Hot:Heavy' ';Hot:Light'
	reaches_root ';mono_main;.*;Hot:Main' ';Hot:Heavy'
	isolated operf mono --jitmap Hot.exe 200
	run -0 opreport -c -t 5
	contains "$output" "run mono with MONO_DEBUG=disable_omit_fp"
}
