#!/usr/bin/env bats
# Call stacks, from the kernel's samples to opreport's folded format.

load helpers

ANY='[^;]+'
# The application, and the C library's frames above main and above a thread's function.
MAIN="^$ANY;_start;($ANY;){1,2}main"
THREAD="^$ANY;[^;[]$ANY;$ANY;thread_main"
TRUNCATED="^$ANY;\[truncated\]"
USUAL=(plain with_alloca realigned realigned_with_alloca split_cold interrupted called_back threaded)

# record [OPTION...] COMMAND...: leaves the stacks in ./folded.
record() {
	operf -F 2000 "$@" >printed
	opreport --format=folded --no-inline >folded
}

samples_matching() {
	grep -E "$1 [0-9]+\$" folded | awk '{ sum += $NF } END { print sum + 0 }'
}

# expect SOME ALL: there are stacks that end as SOME, and they are ALL. The kernel copies no stack
# whose top page is absent, which is rare but no fault of ours.
expect() {
	local some all
	some=$(samples_matching "$1")
	all=$(samples_matching "$2")
	((some >= 5 && all <= some && (some - all) * 50 <= some + 50)) ||
		fail "of $some samples like $1, $all are $2:"$'\n'"$(grep -v '_\[k\]' folded | cut -c1-300)"
}

expect_usual() {
	local shape
	for shape in with_alloca realigned realigned_with_alloca; do
		expect ";$shape;burn" "$MAIN;outer;$shape;burn"
	done
	expect ";plain;burn" "($MAIN;outer|$THREAD);plain;burn"
	expect ";thread_main;plain;burn" "$THREAD;plain;burn"
	expect ";rare;burn" "$MAIN;outer;split_cold[^;]*;rare;burn"
	expect ";handler;burn" "$MAIN;outer;interrupted;($ANY;){1,3}handler;burn"
	expect ";compare;burn" "$MAIN;outer;called_back;($ANY;)+compare;burn"
}

# shapes COMPILER [FLAG...]: links ./shapes from an object that the tests share, or skips if the
# toolchain cannot link anything that way.
shapes() {
	local model=-fPIE object
	need "$1"
	[[ $* != *-no-pie* ]] || model=-fno-pie
	object=$BATS_FILE_TMPDIR/$1$model.o
	[ -e "$object" ] ||
		"$1" -O2 -g -fomit-frame-pointer -D_GNU_SOURCE $model -c -o "$object" "$WORKLOADS/shapes.c"
	"$@" -pthread -o shapes "$object" && ./shapes && return
	need_toolchain "$@"
	fail "cannot link shapes with $*"
}

# with_each_link LINKER COMPILER OTHER-COMPILER
with_each_link() {
	local how
	for how in "$2 -pie" "$3 -no-pie" "$2 -static"; do
		echo "$how"
		# shellcheck disable=SC2086 # This is a compiler and its flag.
		shapes $how -fuse-ld="$1"
		record ./shapes 20 "${USUAL[@]}"
		expect_usual
	done
}

need_x86_64() {
	[ "$(uname -m)" = x86_64 ] || skip "needs x86-64"
}

# step_through [OPTION]: no instruction of shapes has a wrong stack. Leaves the rest in $output.
step_through() {
	run "$OPSCOPE_BUILD/tests/tools/stepper" "$@" ./shapes 0 "${USUAL[@]}" reads_clock calls_stub
	[[ $output != *"cannot trace"* ]] || skip "ptrace is not allowed"
	[ "$status" -eq 0 ]
	between "$(awk 'END { print $1 }' <<<"$output")" 2000 1e7
}

@test "linked by bfd: PIE, not PIE and static" {
	with_each_link bfd gcc clang
}

@test "linked by gold" {
	with_each_link gold clang gcc
}

@test "linked by lld" {
	with_each_link lld clang gcc
}

@test "linked by mold" {
	with_each_link mold gcc clang
}

@test "every instruction has the right callers, from the loader's first" {
	need_x86_64
	shapes gcc
	step_through
	# _init and some of crtbegin's functions have no rules.
	between "$(grep -c ^truncated <<<"$output")" 0 30
}

@test "every instruction has the right callers, through PLTs that have no rules" {
	need_x86_64
	for linker in lld mold; do
		shapes clang -fuse-ld=$linker -Wl,-z,lazy
		TRAP_FIRST=1 step_through --from-trap
		contains "$output" " 0 wrong, 0 truncated"
	done
}

@test "a 128 KB frame and 5,000 frames are truncated, and never get a false root" {
	for compiler in gcc clang; do
		shapes $compiler
		record ./shapes 40 big_frame deep
		expect ";big_frame;burn" "($TRUNCATED;($ANY;)*|$MAIN;outer;)big_frame;burn"
		expect ";recurse;burn" "$TRUNCATED(;recurse){100,};burn"
	done
}

@test "frame pointers lead past the end of the copy" {
	for compiler in gcc clang; do
		need $compiler
		CC=$compiler build shapes -fno-omit-frame-pointer
		record ./shapes 40 big_frame
		expect ";big_frame;burn" "($TRUNCATED;($ANY;){1,2}main|$MAIN);outer;big_frame;burn"
	done
}

@test "where many stacks are truncated, the report names the image and a remedy" {
	build shapes -fomit-frame-pointer
	record --stack-size=1K ./shapes 40 big_frame
	run -0 opreport -c
	contains "$output" "% of those break off in shapes; if they are deep, record with --stack-size=63K"
	record ./shapes 40 with_alloca
	run -0 opreport -c
	lacks "$output" "break off"
}

@test "a hot PLT stub has its name and its caller" {
	for linker in bfd gold lld mold; do
		need ld.$linker
		build stub -fuse-ld=$linker -fno-pic -no-pie -Wl,-z,lazy
		record ./stub
		expect ";getppid@plt" "$MAIN;calls_stub;getppid@plt"
	done
}

@test "a signal handler's caller is the function that it interrupted" {
	for compiler in gcc clang; do
		shapes $compiler
		record ./shapes 40 timer_interrupted
		expect ";timer_handler;burn" "$MAIN;outer;timer_interrupted;timer_handler;burn"
	done
}

@test "a loop on clock_gettime has a named vDSO frame with its callers, also in an archive" {
	for compiler in gcc clang; do
		shapes $compiler
		record ./shapes 100 reads_clock
		expect ";(__vdso|__kernel)_clock_gettime(;.*)?" \
			"$MAIN;outer;reads_clock;[^;]*clock_gettime[^;]*;(__vdso|__kernel)_clock_gettime(;.*)?"
	done
	oparchive -o archive
	# A report would also find the vDSO in its own memory, which another machine's is not.
	opreport archive:archive --format=folded --no-inline --verbose=debug >archived 2>notices
	grep -q 'vdso.*: using .*/archive/' notices
	diff folded archived
}

@test "a function five deep in itself counts once" {
	for compiler in gcc clang; do
		need $compiler
		CC=$compiler build recursion
		record ./recursion
		expect ";fivefold" "$MAIN(;fivefold){5}"
		run -0 --separate-stderr opreport --inclusive
		# Four standard errors of 2,000 samples.
		between "$(column_of "$output" fivefold 4)" 7.3 12.7
	done
}

@test "a program that sleeps and wakes often has its shares weighted by period" {
	build napper
	# The timer's period is fixed, but the kernel keeps changing that of page faults.
	for choice in 1:cpu-clock 2:page-faults; do
		record -e "${choice#*:}" ./napper
		truth=$(cut -d' ' -f"${choice%:*}" printed)
		bursts=$(samples_matching ";bursts(;.*)?")
		share=$((100 * bursts / (bursts + $(samples_matching ";steady(;.*)?"))))
		between "$share" $((truth - 8)) $((truth + 8))
	done
}

@test "a coroutine's stack is complete where it starts" {
	shapes gcc
	record ./shapes 40 coroutine
	expect ";plain;burn" "^$ANY;[^;[]$ANY;plain;burn"
}

@test ".debug_frame alone is enough, compressed or not" {
	for row in gcc:none clang:zlib; do
		need "${row%:*}"
		CC=${row%:*} build shapes -fno-asynchronous-unwind-tables -fno-unwind-tables -gz="${row#*:}"
		contains "$(readelf -S shapes)" .debug_frame
		record ./shapes 20 "${USUAL[@]}"
		expect_usual
	done
}

@test "a large binary without a search table is indexed over its first samples" {
	seq 80000 | sed 's/.*/.cfi_startproc; nop; .cfi_endproc/' >filler.s
	"${CC:-cc}" -Wa,--noexecstack -c filler.s
	"${CC:-cc}" -O2 -D_GNU_SOURCE -pthread -Wl,--no-eh-frame-hdr -o shapes filler.o "$WORKLOADS/shapes.c"
	record ./shapes 40 plain with_alloca
	expect ";with_alloca;burn" "$MAIN;outer;with_alloca;burn"
}

@test "frame pointers alone are enough" {
	build shapes -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer
	record ./shapes 30 with_alloca realigned interrupted
	expect ";with_alloca;burn" "$MAIN;outer;with_alloca;burn"
	expect ";realigned;burn" "$MAIN;outer;realigned;burn"
	expect ";handler;burn" "$MAIN;outer;interrupted;($ANY;){1,3}handler;burn"
}

@test "generated code and assembly without rules have their callers, with a frame or without" {
	need_x86_64
	build generated
	record ./generated
	expect ";burn" "$MAIN;calls_framed;$ANY;burn"
	expect ";by_hand" "$MAIN;by_hand"
	expect ";[^;]*anon[^;]*" "$MAIN;calls_(leaf|framed);[^;]*anon[^;]*"
}

@test "a 32-bit process" {
	need_x86_64
	# The kernel's headers serve both widths, and gcc-multilib excludes cross compilers.
	need_toolchain "${CC:-cc}" -m32
	build shapes -m32 -idirafter /usr/include/x86_64-linux-gnu
	record ./shapes 30 with_alloca realigned_with_alloca threaded
	expect ";with_alloca;burn" "$MAIN;outer;with_alloca;burn"
	expect ";realigned_with_alloca;burn" "$MAIN;outer;realigned_with_alloca;burn"
	expect ";plain;burn" "$THREAD;plain;burn"
}

@test "a program linked with musl, which has no rules" {
	need_x86_64
	need musl-gcc
	CC=musl-gcc build shapes -static
	record ./shapes 30 with_alloca threaded
	expect ";with_alloca;burn" "$MAIN;outer;with_alloca;burn"
	expect ";plain;burn" "$THREAD;plain;burn"
}

@test "C++: virtual calls, exceptions and threads" {
	for compiler in g++ clang++; do
		need $compiler
		$compiler -O2 -g -pthread -o nested "$WORKLOADS/nested.cc"
		record ./nested
		expect ";Aligned::run[^;]*;burn" "$MAIN;outer;Aligned::run[^;]*;burn"
		expect ";Guard::~Guard[^;]*;burn" "$MAIN;outer;Aligned::run[^;]*;Guard::~Guard[^;]*;burn"
		expect ";thread_main;burn" "^$ANY;[^;[]$ANY;($ANY;)+thread_main;burn"
	done
}

@test "Rust: realigned frames, deep recursion and threads" {
	need rustc
	rustc -O -o nested "$WORKLOADS/nested.rs"
	record ./nested
	expect ";realigned;burn" "$MAIN;($ANY;)*nested::main;realigned;burn"
	expect ";recurse;burn" "$TRUNCATED(;recurse){100,};burn"
	expect ";thread_main;burn" "^$ANY;[^;[]$ANY;($ANY;)+thread_main;burn"
}

@test "Go: a leaf without a frame keeps its caller, also in a stripped program" {
	need go
	GOCACHE=$BATS_RUN_TMPDIR/go go build -o nested "$WORKLOADS/nested.go"
	record ./nested
	expect ";main.burn" \
		"^$ANY;runtime.goexit[^;]*;(runtime.main;main.main|$ANY;main.worker);main.outer;main.burn"

	GOCACHE=$BATS_RUN_TMPDIR/go go build -ldflags='-s -w' -o nested "$WORKLOADS/nested.go"
	record ./nested
	hottest=$(awk '{ print $NF, $0 }' folded | sort -rn | head -1)
	lacks "$hottest" "[truncated]"
	[ "$(tr -cd ';' <<<"$hottest")" = ';;;;;' ]
}

@test "kernel frames join user frames" {
	need_root
	shapes gcc
	record ./shapes 200 calls_kernel
	expect ";syscall;.*_\[k\]" "$MAIN;outer;calls_kernel;syscall(;[^;]+_\[k\])+"
}

@test "--callgraph=DEPTH keeps the innermost frames" {
	shapes gcc
	record --callgraph=3 ./shapes 40 plain
	expect ";burn" "$TRUNCATED;outer;plain;burn"
}

@test "--no-callgraph keeps only the sampled function" {
	shapes gcc
	record --no-callgraph ./shapes 40 plain
	expect ";burn" "^$ANY;burn"
}
