#!/usr/bin/env bats
# The tracer, on programs whose calls are known.
load helpers

# trace_build OUTPUT SOURCE [FLAG...]
trace_build() {
	"${COMPILER:-${CC:-cc}}" -O2 -g -finstrument-functions -pthread -D_GNU_SOURCE \
		-I"$OPSCOPE_PREFIX/include" -o "$1" "$WORKLOADS/traced/$2" "${@:3}"
}

setup_file() {
	export SCENES=$BATS_FILE_TMPDIR/scenes
	trace_build "$SCENES" scenes.c -D_FORTIFY_SOURCE=2
}

teardown() {
	[ -z "${tracer:-}" ] || kill "$tracer" 2>/dev/null || true
}

# paths [OPTION...]: each call path with its calls, without the program.
paths() {
	opreport --format=folded event:CALLS "$@" 2>/dev/null | cut -d';' -f2-
}

# same ACTUAL LINE...
same() {
	diff -u <(printf '%s\n' "${@:2}") - <<<"$1"
}

# figure FUNCTION COLUMN [OPTION...]: calls, or a time in ms, from the listing.
figure() {
	opreport -l "${@:3}" 2>/dev/null | awk -v name="$1" -v title="$2" '
		$1 == "calls" { for (i = 1; i <= NF; i++) if ($i == title) n = i }
		n && $NF == name { print $n * ($n ~ /ns$/ ? 1e-6 : $n ~ /us$/ ? 1e-3 : $n ~ /[0-9]s$/ ? 1e3 : 1) }'
}

# listed [OPTION...]: the indented names of the call listing.
listed() {
	optrace --list "$@" | grep -v '^#\|^$' | cut -c39-
}

BASIC=('basic 1' 'basic;compare 1' 'basic;glue 1' 'basic;glue;leaf 1' 'basic;recurse 1'
	'basic;recurse;recurse 1' 'basic;recurse;recurse;recurse 1'
	'basic;recurse;recurse;recurse;recurse 1' 'basic;recurse;recurse;recurse;recurse;recurse 1'
	'basic;request 3' 'basic;request;inlined 6' 'basic;request;inlined;leaf 6' 'basic;request;nap 3')

@test "calls are exact by path, and the listing has their times" {
	run -0 optrace "$SCENES" basic
	contains "$output" "27 calls, taking"
	[[ $output =~ own\ cost\ is\ about\ [1-9][0-9]*\ ns\ a\ call ]]
	lacks "$output" repaired
	same "$(paths)" "${BASIC[@]}"
	[ "$(figure request calls)" = 3 ]
	between "$(figure request total)" 152 60000
	between "$(figure request max)" 150 "$(figure request total)"
	between "$(figure request mean)" 50 "$(figure request max)"
	between "$(figure nap self)" 152 "$(figure request total)"
	[ "$(figure basic total)" = "$(figure basic max)" ]
	[ "$(figure recurse total)" = "$(figure recurse max)" ]
	contains "$(opreport -ln --sort=calls | head -1)" leaf
	contains "$(opreport --format=callgrind)" "calls=6 "
}

@test "every compiler and level gives the same paths, also across longjmp" {
	local COMPILER level
	need clang
	for COMPILER in cc clang; do
		for level in -O0 -O3; do
			trace_build scenes scenes.c "$level" -no-pie
			optrace ./scenes basic
			same "$(paths)" "${BASIC[@]}"
			optrace ./scenes jumps
			same "$(paths --depth=2)" 'jumps 1' 'jumps;jumper 101' 'jumps;large_frame 1'
		done
	done
}

@test "threads add up, or are kept apart" {
	optrace --timeline "$SCENES" threads
	same "$(paths)" 'threads 1' 'worker 20' 'worker;leaf 20000'
	[ "$(optrace --list | grep -c '^# thread')" = 21 ]
	lacks "$(optrace --list --depth=1)" unfinished
	tid=$(optrace --list | awk '$2 == "thread" { tid = $3 } END { print tid }')
	[ "$(listed --select="tid:$tid" | wc -l)" = 1001 ]
	optrace -t "$SCENES" threads
	[ "$(opreport -l event:WALL_TIME 2>/dev/null | grep -c 'Thread ID\|thread ID')" = 21 ]
}

@test "forks and execs are followed, and no call is counted twice" {
	optrace "$SCENES" forks
	same "$(paths)" 'deep 1' 'deep;recurse 1' 'deep;recurse;recurse 1' 'forks 1' 'forks;in_child 2' \
		'forks;in_child;leaf 2' 'forks;leaf 2'
}

@test "modules at one address keep their own names, though they are deleted" {
	trace_build one.so module.c -shared -fPIC -DWORK=first
	trace_build two.so module.c -shared -fPIC -DWORK=other
	trace_build linked.so module.c -shared -fPIC
	echo 'void module_main(void); int main(void) { module_main(); }' | cc -x c - -x none ./linked.so
	optrace ./a.out
	rm linked.so
	same "$(paths)" 'module_main 1' 'module_main;work 1'
	# Only root can reach a file that was deleted before its first call.
	need_root
	optrace --keep-images=whole "$SCENES" modules ./one.so ./two.so
	same "$(paths)" 'modules 1' 'modules;module_main 2' 'modules;module_main;first 1' \
		'modules;module_main;other 1'
	same "$(paths --hide-image='t*.so')" 'modules 1' 'modules;module_main 1' 'modules;module_main;first 1'
}

@test "a program may close and reuse every descriptor" {
	run -0 --separate-stderr optrace "$SCENES" closes
	[ "$output" = "$("$SCENES" closes)" ]
	[ ! -s victim ]
	[ "$(figure recurse calls)" = 3000 ]
}

@test "a crash, a kill and _exit leave a balanced trace, and their status" {
	ulimit -c 0
	for end in 11:139 9:137 _exit:7; do
		run -"${end#*:}" optrace --timeline "$SCENES" dies "${end%:*}"
		between "$(figure doomed self)" 50 60000
		[ "$(figure dies total)" = "$(figure dies max)" ]
		same "$(listed)" 'dies [unfinished]' '  leaf' '  doomed [unfinished]'
	done
}

@test "calls that longjmp leaves end then" {
	run -0 optrace "$SCENES" jumps
	contains "$output" "303 missing exits were repaired"
	same "$(paths)" 'jumps 1' 'jumps;jumper 101' 'jumps;jumper;jumper 101' \
		'jumps;jumper;jumper;jumper 101' 'jumps;large_frame 1'
	between "$(figure jumps self)" 50 60000
}

@test "a call after longjmp is not taken for a callee of those that were left" {
	optrace "$SCENES" lands
	same "$(paths)" 'lands 1' 'lands;compare 1' 'lands;inlined_jumper 1' 'lands;inlined_jumper;jumper 1' \
		'lands;jumper 1' 'lands;jumper;jumper 1' 'lands;leaf 1'
}

@test "depth recovers after exceptions, and C++ names can be hidden" {
	local COMPILER
	need g++ clang++
	for COMPILER in g++ clang++; do
		trace_build throws throws.cc
		optrace ./throws
		same "$(paths)" 'main 1' 'main;app::rethrower() 10' 'main;app::rethrower();app::thrower(int) 10' \
			'main;app::rethrower();app::thrower(int);app::thrower(int) 10' 'main;void app::after<int>(int) 10'
	done
	optrace --hide='app::thrower,app::after<*>' ./throws
	same "$(paths)" 'main 1' 'main;app::rethrower() 10'
}

@test "coroutines on small stacks run under the call that resumes them" {
	optrace --timeline "$SCENES" switches
	same "$(paths)" 'switches 1' 'switches;nap 1' 'switches;resume 22' 'switches;resume;coroutine 2' \
		'switches;resume;coroutine;leaf 20' 'switches;resume;coroutine;yield 20'
	between "$(figure coroutine mean)" "$(awk "BEGIN { print $(figure coroutine total) * 0.49 }")" \
		"$(figure coroutine max)"
}

@test "signal handlers lose no call, and errno stays" {
	run -0 --separate-stderr optrace --timeline "$SCENES" signals
	[ "$output" = "$(paths | awk '/leaf [0-9]+$/ { a += $2 } /handler [0-9]+$/ { b += $2 } END { print a, b }')" ]
	[ "$(listed --only=handler | wc -l)" = "${output#* }" ]
	lacks "$(paths | grep -v '^signals')" ' '
}

@test "a handler may jump out of the tracer" {
	run -0 --separate-stderr optrace --timeline "$SCENES" signals jump
	[ "$(listed --only=leaf | wc -l)" = "$(figure leaf calls)" ]
	[ "$(figure leaf calls)" = "$(paths | awk '/leaf [0-9]+$/ { n += $2 } END { print n }')" ]
	[ "$(figure handler calls)" = "${output#* }" ]
	contains "$(paths)" 'signals;recurse 1'
	lacks "$(paths)" 'handler;leaf'
}

@test "a handler may jump within a hidden stack, or out of an overflow" {
	trace_build handlers ../heap/handlers.c -w
	run -0 --separate-stderr optrace --timeline ./handlers stays
	[ "$(figure leaf calls)" = "$output" ]
	run -0 --separate-stderr optrace --timeline ./handlers overflows
	[ "$output" = recovered ]
}

@test "code that runs before the C library has started does not end the tracing" {
	"${CC:-cc}" -finstrument-functions -o early -x c - <<<'
		static int chosen(void) { return 0; }
		static void *choose(void) { return chosen; }
		int indirect(void) __attribute__((ifunc("choose")));
		int main(void) { return indirect(); }'
	optrace ./early
	same "$(paths)" 'main 1' 'main;chosen 1'
}

@test "a program's own mmap() may be traced, and a library's clock may stand still" {
	"${CC:-cc}" -shared -fPIC -o frozen.so -x c - <<<'
		#include <time.h>
		int clock_gettime(clockid_t clock, struct timespec *time) { return !(time->tv_sec = 1); }'
	"${CC:-cc}" -finstrument-functions -o own -x c - -x none -Wl,--no-as-needed ./frozen.so <<<'
		#include <sys/syscall.h>
		#include <unistd.h>
		long mmap(long at, long bytes, long rights, long flags, long fd, long offset) {
			return syscall(SYS_mmap, at, bytes, rights, flags, fd, offset);
		}
		int main(void) { return usleep(50000); }'
	optrace ./own
	same "$(paths)" 'main 1'
	between "$(figure main self)" 50 60000
}

@test "the program can start, pause and reset, and runs without the tracer" {
	[ "$("$SCENES" api)" = 0 ]
	run -0 --separate-stderr optrace --paused --timeline "$SCENES" api
	[ "$output" = 1 ]
	same "$(paths)" 'api;leaf 2'
	between "$(figure api total)" 0 299
	same "$(listed)" 'api [continued]' '  leaf' 'api [continued]' '  leaf'
}

@test "the mean and the maximum are of the calls that were counted" {
	optrace --paused "$SCENES" continues
	for function in starts forks_once; do
		[ "$(figure $function calls)" = 1 ]
		[ "$(figure $function mean)" = "$(figure $function max)" ]
		between "$(figure $function total)" "$(awk "BEGIN { print $(figure $function mean) + 49 }")" 60000
	done
	same "$(figure pauses mean) $(figure pauses max)" "$(figure pauses total) $(figure pauses total)"
}

@test "another process can start, pause and reset" {
	mkfifo to from
	optrace -d run --paused --timeline "$SCENES" serves <to >from 3>&- &
	tracer=$!
	exec 8>to 9<from
	ask() {
		echo >&8
		read -r -u 9
	}
	ask
	optrace -d run --start
	ask
	ask
	optrace -d run --pause
	ask
	same "$(paths --session-dir=run)" 'serves;leaf 2'
	same "$(listed -d run)" 'serves [continued]' '  leaf' '  leaf'
	optrace -d run --reset --start
	[ -z "$(paths --session-dir=run)" ]
	ask
	exec 8>&-
	wait "$tracer"
	same "$(paths --session-dir=run)" 'serves;leaf 1'
	run -1 optrace -d run --pause
	contains "$output" "its run has ended"
}

@test "named calls and C calls form one trace, without their glue" {
	optrace --timeline "$SCENES" named
	same "$(listed)" named '  outer (a.toy:3)' '    leaf' '    tail; call (a.toy:3)' '      leaf' \
		'  outer (a.toy:3) [continued]' '  recurse'
	[ "$(figure outer calls)" = 1 ]
}

@test "filters give the same when recording and when reporting, and the caller takes the time" {
	optrace -d all --timeline "$SCENES" basic
	for filter in '--hide=gl*,inlined' --only=basic,leaf --depth=2; do
		optrace --timeline "$filter" "$SCENES" basic
		[ "$(paths)" = "$(paths --session-dir=all "$filter")" ]
		[ "$(listed)" = "$(listed -d all "$filter")" ]
		[ "$(paths)" != "$(paths --session-dir=all)" ]
		[ "$(figure basic total --session-dir=all "$filter")" = "$(figure basic total --session-dir=all)" ]
	done
	between "$(figure request self)" 152 60000
	[ "$(figure request calls --session-dir=all --depth=2)" = 3 ]
	run -0 optrace --hide-image=scenes "$SCENES" deep 1
	contains "$output" "every function was hidden"
}

@test "a timeline can keep only long calls, and shows the slowest" {
	optrace --timeline=15ms "$SCENES" many 300000
	[ "$(figure leaf calls)" = 300000 ]
	contains "$(listed)" $'\n  nap'
	between "$(listed | wc -l)" 2 100
	between "$(cat oprofile_data/samples/current/* | wc -c)" 1 10000
	run -0 --separate-stderr optrace --slowest=1 -f request "$SCENES" basic
	same "$(awk '$1 != "#" { print $1, $NF }' <<<"$output")" '1 request' '1 nap' '2 inlined' '2 leaf'
	[ "$(awk '$NF == "request" { print $2 + 0 }' <<<"$output")" = "$(figure request max)" ]
	[ "$(optrace --slowest=9 -f request | grep -c '^# [0-9]')" = 3 ]
	run -1 optrace --slowest=1 -f absent
	contains "$output" "no call of absent"
}

@test "the Chrome trace nests, and agrees with the totals, also from an archive" {
	need python3
	optrace --timeline "$SCENES" many 20000
	oparchive -o archive
	rm -r oprofile_data
	optrace --select=archive:archive -o trace.json
	opreport archive:archive --format=folded >folded
	python3 - <<-'END'
		import json
		calls = [e for e in json.load(open("trace.json"))["traceEvents"] if e["ph"] == "X"]
		spans = [(round(e["ts"] * 1000), round(e["dur"] * 1000)) for e in calls]
		assert [e["name"] for e in calls] == ["many"] + ["leaf"] * 20000 + ["nap"]
		assert all(sum(a) <= b[0] for a, b in zip(spans[1:], spans[2:]))
		assert spans[0][0] <= spans[1][0] and sum(spans[-1]) <= sum(spans[0])
		assert spans[0][1] == sum(int(line.split()[-1]) for line in open("folded"))
	END
}

@test "a damaged timeline is refused, and the totals are still there" {
	optrace --timeline "$SCENES" many 20000
	file=$(echo oprofile_data/samples/current/*)
	printf damage | dd of="$file" bs=1 seek=$(($(stat -c %s "$file") - 40)) conv=notrunc
	run -1 optrace --list
	contains "$output" checksum
	[ "$(figure leaf calls)" = 20000 ]
}

@test "a hand-made trace is read, wherever its program was loaded" {
	for flag in -pie -no-pie; do
		trace_build by_hand by_hand.c "$flag"
		./by_hand >trace.txt
		optrace --import=trace.txt --binary=by_hand
		same "$(paths)" 'main 1' 'main;outer 1' 'main;outer;inner 2'
	done
	# The caller of main is in libc.
	diff <(optrace --format=text | sed '1d;$d') <(sed '1d;$d' trace.txt)
	run -1 optrace --import=trace.txt
	contains "$output" --binary
}

@test "a written trace reads back the same" {
	optrace --format=text -o by_address "$SCENES" basic
	optrace --format=names -o by_name
	before=$(opreport --format=folded 2>/dev/null | cut -d';' -f2-)
	optrace --import=by_address --binary="$SCENES"
	[ "$(opreport --format=folded 2>/dev/null | cut -d';' -f2-)" = "$before" ]
	optrace --import=- <by_name
	[ "$(opreport --format=folded 2>/dev/null | cut -d';' -f2-)" = "$before" ]
}

@test "a text trace is balanced, and its bad lines are named" {
	printf '\xef\xbb\xbf' >trace.txt
	printf '%s\r\n' '# starts within main' 'e a main 1.0' ' E  f(int, char)  0x10  2.5' 'oops' 'x stray a 3' \
		'x a main 4.000000000' 'e b main 5.x' 'x main (nil) 6' 'e last 0x0 7' 'e 0x1g 0 8' 'e end 0 9' >>trace.txt
	run -1 optrace --import trace.txt
	contains "$output" "line 4: it does not start"
	contains "$output" "line 7: it does not end in a time"
	contains "$output" "line 10: the function"
	same "$(optrace --format=names | sed 's/ 0x0 / /; s/00000000$//')" 'e main 1.0' 'e a 1.0' 'e f(int, char) 2.5' \
		'x f(int, char) 4.0' 'x a 4.0' 'x main 6.0' 'e last 7.0' 'e end 9.0' 'x end 9.0' 'x last 9.0'
	[ "$(figure a self)" = 1500 ]
	run -1 optrace --import=/dev/null
	[ "$(figure a self)" = 1500 ]
}

@test "a program that cannot be traced is told why" {
	run -3 optrace sh -c 'exit 3'
	contains "$output" -finstrument-functions
	optrace "$SCENES" deep 1
	echo 'int main(void) { return 0; }' | cc -static -x c -o static -
	run -1 optrace ./static
	contains "$output" "statically linked"
	run -127 optrace ./absent
	same "$(paths)" 'deep 1' 'deep;recurse 1'
	run -1 optrace --list
	contains "$output" "optrace --timeline"
	run -1 optrace --timeline=5 true
	contains "$output" "with a unit"
	need_root
	cp "$SCENES" setuid
	chown nobody setuid
	chmod u+s setuid
	findmnt -no OPTIONS -T . | grep -qw nosuid && skip "this file system ignores setuid"
	run -1 optrace ./setuid deep 1
	contains "$output" "is setuid"
}

@test "sessions rotate or add up, from an installation that has been moved" {
	mkdir -p 'new place/bin' 'new place/lib/oprofile'
	cp "$OPSCOPE_PREFIX/bin/optrace" 'new place/bin'
	cp "$OPSCOPE_PREFIX/lib/oprofile/liboptrace.so" 'new place/lib/oprofile'
	'new place/bin/optrace' "$SCENES" deep 5
	optrace "$SCENES" deep 1
	optrace --append "$SCENES" deep 2
	[ "$(figure recurse calls)" = 3 ]
	[ "$(figure recurse calls session:previous)" = 5 ]
}

@test "a file that cannot grow costs calls, which are counted, and not the program" {
	run -0 optrace --timeline bash -c "ulimit -f 128; exec '$SCENES' deep 5000"
	[[ $output =~ ([0-9]+)\ samples\ were\ lost\ because\ the\ sample\ file ]]
	[ $((BASH_REMATCH[1] + $(figure recurse calls))) = 5000 ]
	run -0 optrace --timeline bash -c "ulimit -f 128; exec '$SCENES' many 100000"
	contains "$output" "ends early"
	[ "$(figure leaf calls)" = 100000 ]
	run -0 optrace --list --depth=1
	contains "$output" "ends early"
}

@test "the agent needs only libc, and none of its allocator" {
	agent=$OPSCOPE_PREFIX/lib/oprofile/liboptrace.so
	run -1 grep -E ' U (malloc|calloc|realloc|free|strn?dup|qsort|fopen|opendir|__tls_get_addr)@' < <(nm -D "$agent")
	same "$(objdump -p "$agent" | awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }')" libc.so.6
}
