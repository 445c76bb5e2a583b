#!/usr/bin/env bats
# pprof, callgrind and folded stacks, each read by the viewer that it is for.
# shellcheck disable=SC2154

load helpers
load reports
load jit

SPEEDSCOPE_VERSION=1.25.0
# npm needs the user's settings, and go its cache.
REAL_HOME=$HOME

setup() {
	enter_scratch_with_tiler
}

# Each of these prints sorted lines of "SELF TOTAL NAME".

text_rows() {
	opreport --format=csv --inclusive "$@" 2>/dev/null | python3 -c 'import csv, sys
for row in csv.DictReader(sys.stdin):
    print(row["samples"], row["total_samples"], row["symbol"])' | sort
}

pprof() {
	HOME=$REAL_HOME go tool pprof -nodefraction=0 -edgefraction=0 -nodecount=0 "$@"
}

# pprof_rows FILE [OPTION...]
pprof_rows() {
	pprof -top -sample_index=samples "${@:2}" "$1" | sed '1,/flat%/d; s/ (inline)$//' |
		sed -E 's/^ *(\S+) +\S+ +\S+ +(\S+) +\S+  /\1 \2 /' | sort
}

# annotated FILE EVENT [OPTION...]: "FIGURE NAME" lines. The tool must have no complaint.
annotated() {
	callgrind_annotate --auto=no --threshold=100 --show-percs=no --show="$2" "${@:3}" "$1" 2>&1 |
		sed -E '/WARNING|uninitialized/b; 1,/file:function/d; /^-*$/d; /\[program /d
			s/^ *\. /0 /; :comma; s/^( *[0-9]+),/\1/; t comma
			s/ \[jit\]\]$/]/; s/^ *([0-9]+) +[^:]*:(.*) \[[^ ]+\]$/\1 \2/'
}

# callgrind_rows FILE [EVENT]
callgrind_rows() {
	awk '{ figure = $1; sub(/^[^ ]* /, "") } NR == FNR { own[$0] = figure; next }
		{ print own[$0] + 0, figure, $0 }' \
		<(annotated "$1" "${2:-samples}") <(annotated "$1" "${2:-samples}" --inclusive=yes) | sort
}

same() {
	[ -n "$1" ]
	diff -u <(echo "$1") <(echo "$2") >&2
}

# exports_agree ARGUMENT...: both viewers give each function the text report's self and total.
exports_agree() {
	need go callgrind_annotate python3
	report "$@" -o out.pb.gz
	report "$@" -o callgrind.out.1
	same "$(text_rows "$@")" "$(pprof_rows out.pb.gz -noinlines)"
	same "$(text_rows "$@")" "$(callgrind_rows callgrind.out.1)"
}

# Recursion, direct and mutual; a root that is also called; a truncated stack; a script.
record_tangle() {
	given app=tiler
	stack 10 main shade shade+8 shade+8 shade+8 shade+8
	stack 20 main shade libmix.so:blend shade load_map
	stack 5 shade
	stack 7 truncated= libmix.so:blend
	stack 30 main script=game.lua name=update name=move
	record_tiler
}

@test "self and total equal the text report's, however the stacks recur" {
	record_tangle
	exports_agree
	contains "$(callgrind_rows callgrind.out.1)" "615 935 shade"
	exports_agree --focus=blend
	exports_agree lib-image:libmix.so
	oparchive -o kept >/dev/null
	rm -r tiler libmix.so oprofile_data
	exports_agree archive:kept
}

@test "varying periods round as in the text report" {
	need go callgrind_annotate python3
	given app=tiler count=0 period=1400
	for offset in 4 8 12 16 20 24; do stack 1 "main+$offset" shade; done
	given period=610
	for offset in 4 8 12 16 20; do stack 1 "main+$offset" load_map; done
	record
	exports_agree
	contains "$(pprof_rows out.pb.gz)" "8 8 shade"
}

@test "a real run has lines, inlined frames and build IDs" {
	build split
	operf ./split 200 2>/dev/null
	exports_agree -x
	contains "$(pprof -raw out.pb.gz | grep -A1 ^Mappings)" \
		"$PWD/split $(readelf -n split | sed -n 's/.*Build ID: //p')"
	line=$(grep -n 'spin_ms(ms \* 0.6)' "$WORKLOADS/split.c" | cut -d: -f1)
	contains "$(pprof -top -lines out.pb.gz)" "sixty $WORKLOADS/split.c:$line"
	contains "$(pprof -top out.pb.gz)" "spin_ms (inline)"
	contains "$(pprof -disasm=sixty out.pb.gz)" "ROUTINE ======================== sixty"
	run -0 callgrind_annotate --show=samples --show-percs=no callgrind.out.1
	own=$(samples_of "$(opreport -lx 2>/dev/null)" sixty)
	between "$(awk '/spin_ms\(ms \* 0.6\)/ { print $1 }' <<<"$output")" $((own - 2)) "$own"
	contains "$output" "=> $WORKLOADS/split.c:sixty"
	report -x --inline -o inlined.callgrind
	same "$(text_rows -x --inline)" "$(callgrind_rows inlined.callgrind)"
}

@test "JIT code keeps its names" {
	[ "$(uname -m)" = x86_64 ] || skip "the scripted compiler emits x86-64"
	"${CC:-cc}" -O2 -D_GNU_SOURCE -o emitter "$WORKLOADS/jit/emitter.c" \
		-I"$OPSCOPE_PREFIX/include" -L"$AGENTS" -Wl,-rpath,"$AGENTS" -lopagent
	mkdir dumps
	run -0 isolated operf ./emitter jitdump load:first run:60 load:second run:40
	exports_agree "lib-image:emitter*jit*"
	contains "$(pprof_rows out.pb.gz)" second
}

@test "pprof selects by labels" {
	need go
	given app=tiler cgroup=/web tgid=7 tid=7 cpu=0 comm=tiler
	stack 3 main shade
	given tid=8 cpu=1 "comm=[NET 0]"
	stack 5 main load_map
	record
	report --format=PPROF -o out
	for filter in cpu=0 tid=7 comm=tiler; do
		same $'0 3 main\n3 3 shade' "$(pprof_rows out -tagfocus=$filter 2>/dev/null)"
	done
	for filter in pid=7 cgroup=/web program=tiler host=example; do
		contains "$(pprof_rows out -tagfocus=$filter 2>/dev/null)" "0 8 main"
	done
}

@test "every event and column has its unit, and counted calls are exact" {
	need go callgrind_annotate
	record_tiler
	given app=tiler event=CALLS count=0 column=calls:count:0 column=self:ns:0 column=max:ns:1
	stack 1,1000,9000 main
	stack 4,8000,3000 main shade
	stack 9,500,100 main shade libmix.so:blend
	record
	given app=tiler event=ALLOC-BYTES count=0 column=size:bytes:0
	stack 4096 main load_map
	record
	report -o out.pprof
	contains "$stderr" "the column max of CALLS is left out"
	contains "$(pprof -raw out.pprof)" \
		"ALLOC_BYTES/bytes[dflt] CALLS/count CALLS_self/nanoseconds CYCLES_samples/count CYCLES/count"
	contains "$(pprof -top out.pprof)" "of 4kB total"
	contains "$(pprof -top -sample_index=CALLS_self out.pprof)" "of 9500ns total"
	report -o out.callgrind
	contains "$(callgrind_rows out.callgrind CALLS_self)" "8000 8500 shade"
	contains "$(callgrind_rows out.callgrind CYCLES_samples)" "600 900 shade"
	report event:calls -o out.callgrind
	run -0 callgrind_annotate --tree=calling --threshold=100 --auto=no out.callgrind
	contains "$output" "shade (4x)"
	contains "$output" "blend (9x)"
}

@test "a traced run has its exact calls, and no column that would count twice" {
	need callgrind_annotate
	"${CC:-cc}" -O1 -g -finstrument-functions -o fib "$TESTS/../bench/workloads/fib.c"
	optrace ./fib 10
	report -o out.callgrind
	run -0 callgrind_annotate --tree=caller --threshold=100 --auto=no out.callgrind
	contains "$output" "fib (176x)"
	lacks "$output" duration
}

@test "sessions without stacks, filters, images and differentials" {
	need go callgrind_annotate
	given app=tiler shape=1
	stack 6 shade
	stack 4 libmix.so:blend
	record flat
	given app=tiler shape=1
	stack 4 libmix.so:blend
	given shape=2
	stack 4 shade libmix.so:blend
	record arcs
	record_tiler
	for format in pprof callgrind; do
		report session:flat -o "flat.$format"
		report -e shade --no-inline -o "filtered.$format"
		report --by-image -o "images.$format"
		report "{" session:flat "}" "{" "}" -o "diff.$format"
	done
	same $'4 4 blend\n6 6 shade' "$(pprof_rows flat.pprof)"
	same $'4 4 blend\n6 6 shade' "$(callgrind_rows flat.callgrind)"
	same "$(pprof_rows filtered.pprof)" "$(callgrind_rows filtered.callgrind)"
	contains "$(pprof_rows filtered.pprof)" "0 400 main"
	same $'300 300 libmix.so\n700 1000 tiler' "$(pprof_rows images.pprof)"
	same $'300 300 libmix.so\n700 1000 tiler' "$(callgrind_rows images.callgrind)"
	contains "$(pprof_rows diff.pprof)" "594 894 shade"
	contains "$(annotated diff.callgrind old_samples)" "6 shade"
	contains "$(annotated diff.callgrind samples)" "600 shade"
	report session:arcs -o arcs.callgrind
	same $'0 4 shade\n4 4 blend' "$(callgrind_rows arcs.callgrind)"
}

@test "names stay text, and namesakes stay apart" {
	need go callgrind_annotate
	given app=tiler
	stack 2 script=a.lua $'name=(1) a<b>::c\nfn=x\xff'
	record
	report -o out.pprof
	report -o out.callgrind
	same '2 2 (1) a<b>::c\nfn=x\xff' "$(pprof_rows out.pprof)"
	same '2 2 (1) a<b>::c\nfn=x\xff' "$(callgrind_rows out.callgrind)"
	cp libmix.so libtwin.so
	strip --strip-debug libmix.so libtwin.so
	given app=tiler
	stack 3 libmix.so:blend libtwin.so:blend
	record twins
	report session:twins -o out.callgrind
	contains "$(callgrind_rows out.callgrind)" "0 3 blend (libmix.so+0x"
	contains "$(callgrind_rows out.callgrind)" "3 3 blend (libtwin.so+0x"
	# KCachegrind would merge two functions that share a number.
	cp "$WORKLOADS/tiler.c" other.c
	"${CC:-cc}" -g -o other other.c -L. -lmix
	stack 1 main other:main
	record mains
	[ "$(opreport session:mains --format=callgrind | grep -c 'fn=([0-9]*) main$')" = 2 ]
}

@test "speedscope reads folded stacks" {
	local package=$OPSCOPE_BUILD/speedscope-$SPEEDSCOPE_VERSION
	need chromium npm python3
	if [ ! -d "$package" ]; then
		HOME=$REAL_HOME npm pack --silent "speedscope@$SPEEDSCOPE_VERSION" ||
			skip "npm cannot fetch speedscope"
		tar -xzf speedscope-*.tgz
		mv package "$package"
	fi
	given app=tiler
	stack 2 main script= "name=a; b 12"
	record_tangle
	report -o out.folded
	PYTHONPATH=$TESTS/../bench run -0 python3 -B "$TESTS/tools/speedscope_rows.py" "$package" out.folded
	contains "$output" "0 1074 tiler"
	same "$(text_rows --inline | sed 's/;/\\x3b/')" "$(sed '/ tiler$/d; s/ (game.lua:7)$//' <<<"$output" | sort)"
}

@test "a binary format is not written to a terminal" {
	need script
	record_tiler
	for command in "opreport --format=pprof" "opreport --format=pprof -o /dev/tty" \
		"opgprof -o /dev/stdout tiler"; do
		run -1 script -qec "$command" /dev/null
		contains "$output" "is not written to a terminal"
	done
	script -qec "opreport --format=pprof | gzip -t" /dev/null
	contains "$(script -qec "opreport --format=callgrind" /dev/null)" "totals: 1000 "
}

@test "an export that fails or is killed leaves the old file, and nothing else" {
	given app=tiler
	for number in {1..300}; do stack 1 script= "name=f$number-$RANDOM$RANDOM"; done
	record
	mkdir out
	for format in pprof callgrind folded; do
		echo before >out/file
		refused "No space left" --format=$format -o /dev/full
		run -1 bash -c "trap '' XFSZ; ulimit -f 1; opreport --format=$format -o out/file"
		contains "$output" "cannot write out/file: File too large"
		run -$((128 + $(kill -l XFSZ))) bash -c "ulimit -c 0 -f 1; opreport --format=$format -o out/file"
		[ "$(ls -A out)" = file ]
		[ "$(cat out/file)" = before ]
	done
}

@test "a closed pipe is silent, whether or not it kills" {
	need python3
	record_tiler
	python3 -c 'import os, subprocess
closed, pipe = os.pipe()
os.close(closed)
for format in "pprof", "callgrind", "folded":
    for kills in False, True:
        run = subprocess.run(["opreport", "--session-dir=oprofile_data", "--format", format],
                             stdout=pipe, stderr=subprocess.PIPE, restore_signals=kills)
        assert run.returncode == (-13 if kills else 0), run
        assert run.stderr == b"opreport: 100.0% of 1000 stacks are complete\n", run'
}
