#!/usr/bin/env bats
# What opmem records.
# shellcheck disable=SC2154
load helpers
load opmem

# Blocks and bytes allocated, and those in use at the end.
totals_of_valgrind() {
	valgrind --undef-value-errors=no --read-inline-info=no "$@" 2>&1 >/dev/null | tr -d , | awk '
		/in use at exit/ { left = $9 " " $6 }
		/total heap usage/ { print $5, $9, left }'
}

agrees_with_valgrind() {
	opmem "$@" >/dev/null
	same "$(total blocks bytes leaked_blocks leaked)" "$(totals_of_valgrind "$@")"
}

build_operators() {
	need c++
	c++ -O2 -g -std=c++17 -DNAME="${NAME:-operators}" "$HEAP/operators.cc" "$@"
}

library() {
	"${CC:-cc}" -print-file-name="$1" | grep / || skip "$1 is not installed"
}

# ./early, which does nothing but load a library with a constructor.
build_early() {
	"${CC:-cc}" -g -D_GNU_SOURCE -shared -fPIC -o early.so "$HEAP/early.c" -ldl
	"${CC:-cc}" -o early -x c - -x none -Wl,--no-as-needed ./early.so <<<'int main() { return 0; }'
}

@test "blocks, bytes, reallocations, lifespans, the peak and leaks are exact for each function" {
	run -0 opmem ./counts known
	contains "$output" "1014 blocks"
	report --allocators
	allocator_is brief "blocks bytes reallocs at-peak leaked" "1000 24000 0 0 0"
	allocator_is growing "blocks bytes reallocs leaked" "10 5500 9 0"
	allocator_is my_alloc "blocks short-lived at-peak" "1 0 100000"
	allocator_is leaking "mean-lifespan at-peak leaked" "- 2331 2331"
	allocator_is total "blocks bytes at-peak leaked" "1014 131831 102331 2331"
	between "$(total short_lived)" 900 1010
	report --allocators --format=csv
	between "$(awk -F, '$11 == "my_alloc" { print $6 }' <<<"$output")" 50e6 30e9
}

@test "totals equal valgrind's, for every function of C and with threads" {
	need valgrind
	agrees_with_valgrind ./counts every_function
	agrees_with_valgrind ./counts threads
}

@test "every operator new is recorded as valgrind counts it, and still throws" {
	need valgrind
	build_operators -o operators
	agrees_with_valgrind ./operators
	THROW=1 opmem ./operators
}

@test "on top of jemalloc, linked or preloaded, the figures are the same" {
	local jemalloc
	jemalloc=$(library libjemalloc.so.2)
	build_operators -o operators -Wl,--no-as-needed "$jemalloc"
	opmem ./operators
	report --allocators
	allocator_is operators "blocks bytes leaked" "9 1324 1000"
	THROW=1 opmem ./operators
	# shellcheck disable=SC2016
	opmem sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec ./counts every_function' "$jemalloc"
	report --allocators
	allocator_is every_function "blocks bytes reallocs leaked" "11 300206 1 300000"
}

@test "C++ modules of a C program are recorded, also where another was unloaded" {
	NAME=first build_operators -shared -fPIC -o first.so
	NAME=other build_operators -shared -fPIC -o other.so
	THROW=1 opmem ./hard modules
	opmem ./hard modules
	report --allocators
	allocator_is first "image blocks bytes" "first.so 27 3972"
	allocator_is other "image blocks bytes" "other.so 27 3972"
}

@test "the agent's look-ups leave the heap and dlerror() alone" {
	opmem ./hard reuses
	build_early
	EARLY=keeps_error run -0 --separate-stderr opmem ./early
	same "$output" "$(EARLY=keeps_error ./early)"
}

@test "the C library is whole until the last exit handler has run" {
	build_early
	for scene in on_exit atexit; do
		EARLY=$scene run -0 --separate-stderr opmem ./early
		same "$output" "$(EARLY=$scene ./early)"
		same "$(total leaked)" 0
	done
}

@test "GLib's slices and wrappers count for their caller" {
	"${CC:-cc}" -O2 -g -o glib "$HEAP/glib.c" "$(library libglib-2.0.so.0)"
	opmem ./glib
	report --allocators
	allocator_is uses_glib "blocks bytes" "102 4510"
}

@test "a failed allocation counts for nothing, and leaves the old block" {
	run -0 opmem ./counts failing
	contains "$output" " 1 block ("
	same "$(total blocks bytes freed_blocks leaked)" "1 40 1 0"
}

@test "the peak of threads that free each other's blocks is exact, together and apart" {
	local options
	for options in --timeline --separate-thread; do
		opmem "$options" ./counts threads
		report --allocators
		allocator_is at_the_peak "blocks at-peak leaked" "4000 4000000 0"
		allocator_is work "blocks at-peak leaked" "247992 0 0"
	done
}

@test "threads that come and go make the live file no larger" {
	OPSCOPE_SESSION_DIR=oprofile_data LD_PRELOAD=$OPSCOPE_PREFIX/lib/oprofile/libopmem.so \
		./counts many_threads
	between "$(cat oprofile_data/samples/current/* | wc -c)" 1 140000
	report --allocators
	allocator_is visit blocks 2000
}

@test "stacks are whole and never mixed up, without frame pointers" {
	opmem ./hard stacks
	report --format=folded --no-inline event:ALLOC_BYTES
	contains "$output" "main;stacks;left;middle;leaf 100"$'\n'
	contains "$output" "main;stacks;right;middle;leaf 100000"
	contains "$output" "main;stacks;stretchy;leaf 200"
	contains "$output" "main;stacks;realigned;stretchy;leaf 200"
	contains "$output" "main;stacks;huge_frame;leaf 3"
	contains "$output" ";coroutine;leaf 6"
	grep -q ';_start;.*main;stacks;.*;handler;leaf 10$' <<<"$output"
	grep -q ';_start;.*main;stacks;recursive.*;leaf 4$' <<<"$output"
	same "$(grep ' 4$' <<<"$output" | grep -o recursive | wc -l)" 5001
	same "$(grep -o 'truncated.*' <<<"$output" | sed 's/;recursive//g')" "truncated];leaf 5"
}

@test "stacks pass through code without rules by its frame pointer, and junk there does no harm" {
	[ "$(uname -m)" = x86_64 ] || skip "the workload generates x86-64"
	run -0 opmem ./hard without_rules
	report --format=folded event:ALLOC_BYTES
	grep -qE ';_start;.*;without_rules;anon[^;]*;leaf 1000$' <<<"$output"
	report --allocators
	allocator_is leaf blocks 1192
}

@test "a stack that ends outside all code does not have the maps read for each block" {
	need strace
	strace -f -o calls -e trace=openat opmem ./hard dead_ends
	between "$(grep -c thread-self/maps calls)" 1 250
	report --format=folded event:ALLOC_BLOCKS
	contains "$output" "hard;[truncated];called_by;leaf 1000"
}

@test "under a storm of signals nothing is lost, and errno is untouched" {
	run -0 --separate-stderr opmem --timeline ./hard signals
	local blocks=${output% *} signals=${output#* }
	lacks "$stderr" warning
	report --allocators
	allocator_is leaf "blocks leaked" "$blocks 0"
	allocator_is on_alarm "opened leaked" "$signals 0"
}

@test "a handler may jump or exit out of the agent, which tells of it and goes on" {
	for mode in JUMPS EXITS; do
		run -0 --separate-stderr env "$mode=1" timeout 60 opmem --timeline ./hard jumps
		contains "$stderr" "cut short by a signal handler"
		lacks "$stderr" "out of memory"
		report --allocators
		allocator_is leaf "blocks leaked" "10000 0"
		report --fragmentation=peak
	done
}

@test "a jump within a handler's hidden stack leaves nothing" {
	run -0 --separate-stderr opmem ./handlers stays
	local blocks=$output
	lacks "$stderr" warning
	report --allocators
	allocator_is leaf "blocks leaked" "$blocks 0"
}

@test "a program still recovers from overflows of its stack" {
	run -0 --separate-stderr opmem --timeline ./handlers overflows
	same "$output" recovered
}

@test "a child that changes its root is recorded, and nothing is left in the jail" {
	mkdir jail
	unshare -r true || skip "needs user namespaces"
	run -0 --separate-stderr unshare -r opmem ./hard jails
	contains "$stderr" "nothing is recorded of hard: cannot reach $PWD/oprofile_data from its new root"
	same "$(ls -A jail)" ""
	report --allocators
	allocator_is in_child "blocks leaked" "1 321"
	report --format=folded event:ALLOC_BLOCKS
	contains "$output" "main;run_scene;jails;in_child 1"
}

@test "forks beside a busy thread, and child programs, count only their own blocks" {
	opmem ./hard forks
	report --allocators
	allocator_is in_child "blocks leaked" "11 3531"
	allocator_is forks "blocks leaked" "1 123"
	report --peak
	contains "$output" "at the peaks of 12 processes together"
}

@test "closing all descriptors, _exit, a crash and kill -9 lose nothing" {
	opmem ./hard closes_all
	same "$(total blocks) $(wc -c <own)" "2001 0"
	run -3 opmem ./hard ends
	same "$(total leaked)" 321
	ulimit -c 0
	for signal in 11 9; do
		SIGNAL=$signal run -$((128 + signal)) opmem --timeline ./hard ends
		same "$(total leaked at_peak)" "321 321"
	done
}

@test "descriptors have their paths and stacks" {
	run -0 opmem sh -c 'exec ./counts files 3>&- 4>&- 5>&-'
	same "$(stat -c %a "kept file")" "$(printf %o $((0640 & ~$(umask))))"
	report --allocators --resource=fd image:counts
	allocator_is files "opened at-peak leaked" "6 3 1"
	report --leaks --resource=fd image:counts
	contains "$output" "1 descriptor not closed"
	contains "$output" "/kept file"$'\n'
	report -l event:FD_OPENED
	same "$(samples_of "$output" socket) $(samples_of "$output" /dev/null)" "2 1"
}

@test "descriptors of terminals and of processes are recorded" {
	count=$(opmem ./counts rare_files)
	report --allocators --resource=fd
	allocator_is rare_files "opened leaked" "$count $count"
}

@test "mappings can be moved, and unmapped in part" {
	opmem ./counts mappings
	report --allocators --resource=mappings
	allocator_is mappings "blocks bytes reallocs at-peak leaked" \
		"3 $((15 << 16)) 1 $((11 << 16)) $((7 << 16))"
}

@test "a pool reports its blocks, which are counted apart from the heap" {
	same "$(./counts pool) $(opmem ./counts pool)" "0 1"
	report --allocators --resource=pool
	allocator_is pool "blocks bytes reallocs leaked" "1001 50070 1 500"
	report --allocators --resource=heap
	allocator_is pool "blocks bytes" "1 1048576"
}

@test "AddressSanitizer finds no fault with the agent" {
	need_toolchain "${CC:-cc}" -fsanitize=address
	"${CC:-cc}" -O2 -g -fsanitize=address -pthread -D_GNU_SOURCE -w -I"$OPSCOPE_PREFIX/include" \
		-o sanitized "$HEAP/hard.c"
	run -0 env ASAN_OPTIONS=detect_leaks=0 opmem ./sanitized stacks
	report --format=folded --no-inline event:ALLOC_BYTES
	contains "$output" "main;stacks;right;middle;leaf 100000"
}

@test "a program's own malloc() may map memory before the agent has started" {
	"${CC:-cc}" -w -shared -fPIC -o early.so -x c - <<<'
		#include <stdlib.h>
		void _ZSt15get_new_handlerv(void) {}
		void *volatile block;
		__attribute__((constructor)) static void start(void) { block = malloc(1); }'
	"${CC:-cc}" -w -fno-builtin -o own -x c - -x none -Wl,--no-as-needed ./early.so <<<'
		#include <stdlib.h>
		#include <sys/mman.h>
		void *__libc_malloc(size_t bytes);
		void *malloc(size_t bytes) {
			static volatile int state;
			if (state == 1) abort();
			if (!state++) mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			state = 2;
			return __libc_malloc(bytes);
		}
		int main(void) { return 0; }'
	run -0 opmem ./own
	contains "$output" "has a malloc() of its own"
	report --allocators --resource=mapping
	allocator_is total "blocks bytes" "1 $(getconf PAGESIZE)"
}

@test "a program's own malloc() may report its blocks, also without opmem" {
	"${CC:-cc}" -w -fno-builtin -I"$OPSCOPE_PREFIX/include" -o own -x c - -ldl <<<'
		#include <opmem.h>
		void *__libc_malloc(size_t bytes);
		void *malloc(size_t bytes) {
			void *block = __libc_malloc(bytes);
			return opmem_pool_alloc(block, bytes), block;
		}
		int main(void) { return !malloc(77); }'
	./own
	opmem ./own
	report --allocators --resource=pool
	allocator_is total "blocks bytes" "1 77"
}

@test "recording can be delayed, and limited to a range of sizes" {
	opmem --delay=1.5 ./counts early_and_late
	same "$(total blocks leaked)" "1 55"
	opmem --min-size=200 --max-size=0.5K ./counts known
	same "$(total blocks bytes leaked)" "4 1400 0"
}

@test "--trace-size lists the stacks of that size by count" {
	run -0 --separate-stderr opmem --trace-size=1000 ./counts threads
	contains "$output" "11992 blocks, from 2 stacks"
	[[ $output == *"7992 blocks"*"    work (counts.c:"*"4000 blocks"*"    at_the_peak ("* ]]
}

@test "--break stops in gdb, whoever has started that, and never without it" {
	need gdb
	export DEBUGINFOD_URLS=
	run opmem --trace-size=777 --break ./counts known <<<$'backtrace\nkill'
	[[ $output == *SIGTRAP*" leaking ("* ]] || fail "$output"
	run gdb -batch -ex run -ex backtrace --args opmem --trace-size=777 --break ./counts known
	[[ $output == *SIGTRAP*" leaking ("* ]] || fail "$output"
	run -0 env OPSCOPE_SESSION_DIR=plain OPMEM_TRACE_SIZE=777 OPMEM_BREAK=1 \
		LD_PRELOAD="$OPSCOPE_PREFIX/lib/oprofile/libopmem.so" ./counts known
	contains "$output" "no debugger is attached"
}

# These are 3,900 and 3,500 samples, so 10% is six standard errors or more.
@test "sampling estimates small and large blocks without bias" {
	opmem --sample=16K ./counts mixed
	report --allocators
	contains "$output" "estimated from a sample every 16"
	between "$(column_of "$output" small_ones 1)" 1800000 2200000
	between "$(column_of "$output" large_ones 1)" 4500 5500
	allocator_is total leaked 0
}

@test "what cannot be recorded gets a clear message" {
	"${CC:-cc}" -static -o static "$WORKLOADS/fixed_loop.c"
	run -1 opmem ./static
	contains "$output" "statically linked"
	"${CC:-cc}" -rdynamic -w -o own -x c - <<<'
		void *malloc(unsigned long bytes) { return sbrk(0), 0; } int main() { return 0; }'
	run -0 opmem ./own
	contains "$output" "has a malloc() of its own"
	run -0 env OPSCOPE_SESSION_DIR=plain OPMEM_SAMPLE=often \
		LD_PRELOAD="$OPSCOPE_PREFIX/lib/oprofile/libopmem.so" ./counts known
	contains "$output" "nothing is recorded: OPMEM_SAMPLE must be a size"
}

@test "bad options are refused before anything runs" {
	local options message
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086
		run -1 opmem $options
		contains "$output" "$message"
		[ ! -e oprofile_data ]
	done <<-'END'
		--timeline|name a command
		--sample=2G true|at most 1G
		--delay=soon true|--delay must be a time
		--min-size=9 --max-size=8 true|above the greatest
		--break true|add --trace-size
		--resources=heap,disk true|not "disk"
		--snapshot|--session-dir
	END
}
