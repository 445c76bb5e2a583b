#!/usr/bin/env bats
# Annotated source.
# shellcheck disable=SC2154

load helpers
load symbols
load reports
load annotate

HOT=$'   450 45.0000 :\treturn seed * 1664525'

# The annotated lines in a file, without what was added to them.
plain_text() {
	LC_ALL=C sed -e '/^\/\* $/,$d' -e 's/^.\{16\}//' -e 's| /\* [a-z_]* total: [^*]*\*/||' "$1"
}

@test "lines have their samples, and functions and files their totals" {
	record_lines
	annotate --source --session-dir=oprofile_data
	[ -z "$stderr" ]
	contains "$output" $'/* \n * Command line: '
	contains "$output" $' * Output annotated source file with samples\n * Output all files\n * \n * CPU: Example'
	contains "$output" " * Total samples for file : \"$PWD/src/tiler.c\""$'\n * \n *   1000 100.000\n */\n\n\n'
	contains "$output" "$HOT"
	contains "$output" $'               :{ /* shade total:    600 60.0000 */\n   150 15.0000 :\treturn blend'
	contains "$output" $'{ /* blend total:    300 30.0000 */\n   300 30.0000 :'
	[ "$(annotated_sum)" -eq 1000 ]
}

@test "classes are columns, and two axes are refused" {
	given app=tiler cpu=0
	stack 1234567 file=tiler "$(at_line tiler 214013)"
	given cpu=1
	stack 7654321 file=tiler "$(at_line tiler 214013)"
	record
	annotate -s
	contains "$output" $'1234567 100.000 7654321 100.000   :\treturn seed * 214013'
	contains "$output" $'\n                               :int main'
	annotate -s --merge=cpu,lib
	contains "$output" $'8888888 100.000 :\treturn'
	given cpu=0 event=MISSES
	stack 1 shade
	record
	declined "one axis" -s
}

@test "an inlined function is shown for each call site" {
	cat >twice.c <<-'END'
		static inline __attribute__((always_inline)) int inner(int n) { return n * 77; }
		static inline __attribute__((always_inline)) int outer(int n) { return inner(n); }
		int main(int argc, char **argv)
		{
			argc = inner(argc); /* First. */
			return outer(argc); /* Second. */
		}
	END
	"${CC:-cc}" -g -o twice twice.c
	mapfile -t copies < <(objdump --dwarf=decodedline twice |
		awk '$3 ~ /^0x/ { if ($2 == 1 && last != 1) print $3; last = $2 }')
	stack 30 file=twice "at=${copies[0]}"
	stack 70 file=twice "at=${copies[1]}"
	record
	annotate -s
	contains "$output" "   100 100.000 :static inline"
	annotate -s --call-sites
	contains "$output" $'    30 30.0000 :argc = inner(argc); /* First. */\n    30 30.0000 |  twice.c:1 inner: static'
	contains "$output" $'Second. */\n    70 70.0000 |  twice.c:2 outer: static'
	contains "$output" $'\n    70 70.0000 |    twice.c:1 inner: static'
	[ "$(annotated_sum)" -eq 100 ]
	annotate -a --call-sites
	contains "$output" "| inner at twice.c:2 in outer at twice.c:6"
}

@test "symbols, files and a threshold select what is shown" {
	mkdir lib
	cp src/tiler.c lib/mix.c
	"${CC:-cc}" -g -shared -fPIC -DLIBRARY -o libmix.so lib/mix.c
	record_lines
	while read -r expected options; do
		read -ra words <<<"$options"
		annotate -s "${words[@]}"
		[ "$(sed -n 's|.*for file : ".*/\(.*\)"|\1|p' <<<"$output" | paste -sd,)" = "${expected#-}" ] ||
			fail "$options: $output"
	done <<-'END'
		tiler.c,mix.c -t 30
		tiler.c -t 30.1
		tiler.c -x
		tiler.c -e blend
		mix.c -i blend
		mix.c --include-file=m*.c
		mix.c --include-file=lib
		mix.c --include-file=*/lib/*.c
		tiler.c --include-file=*.c --exclude-file=none,li?
		- -i absent
	END
	contains "$stderr" "nothing is left"
	annotate -s -t 2.5
	contains "$output" " * Output files where samples count reach 2.5% of the samples"
}

@test "a source that has moved is missed, and found again" {
	record_lines
	mkdir -p "root$PWD"
	mv src moved
	cp -pr moved "root$PWD/src"
	cp tiler libmix.so "root$PWD/"
	annotate -s
	contains "$stderr" "source is missing for 100.00%"
	contains "$stderr" "$PWD/src/tiler.c"
	contains "$stderr" "60.00%  shade (tiler)"
	contains "$output" "/* shade total:    600 60.0000 */"
	contains "$output" "   450 45.0000 :<line 18>"
	for options in "-d none,moved -b /none,$PWD/src" "-d $PWD/moved/ -b $PWD/src/" "-d root" "--root=root"; do
		read -ra words <<<"$options"
		annotate -s "${words[@]}"
		contains "$output" "$HOT"
	done
	annotate -s -d moved -b "$PWD/sr"
	lacks "$output" "$HOT"
	mkdir src
	mkfifo src/tiler.c
	annotate -s
	contains "$stderr" "not a regular file"
}

@test "a source that was changed is reported, and loses no sample" {
	record_lines
	head -n 20 "$WORKLOADS/tiler.c" >src/tiler.c
	touch -d '+1 minute' src/tiler.c
	annotate -s
	contains "$stderr" "src/tiler.c is newer than $PWD/"
	contains "$stderr" "has no line 28"
	[ "$(annotated_sum)" -eq 1000 ]
}

@test "hot symbols without debug information are named" {
	record_lines
	objcopy --strip-debug libmix.so
	annotate -s
	contains "$stderr" "no debug information for 30.00%"
	contains "$stderr" "30.00%  blend (libmix.so)"
	[ "$(annotated_sum)" -eq 700 ]
}

@test "so are those that are hot only in a later column" {
	given app=tiler cpu=0
	stack 9 shade
	stack 1 load_map
	given cpu=1
	stack 5 libmix.so:blend
	record
	objcopy --strip-debug libmix.so
	objcopy --strip-debug tiler
	annotate -s
	contains "$stderr" "no debug information for 100.00% of the samples in one column"
	contains "$stderr" $'100.00%  blend (libmix.so)\n   90.00%  shade (tiler)'
}

@test "any bytes and line ends in a source come through unchanged" {
	{
		printf '/* \xff\xfe \0 \e[2J */\n/* %0300000d */\n' 7
		cat "$WORKLOADS/tiler.c"
	} | sed 's/$/\r/' | head -c -2 >src/tiler.c
	WORKLOADS=$PWD/src build_tiler -w
	stack 5 shade+0
	record
	annotate -s -o out
	cmp <(plain_text "out$PWD/src/tiler.c") <(cat src/tiler.c && echo)
	grep -qaF $'     5 100.000 :{ /* shade total:      5 100.000 */\r' "out$PWD/src/tiler.c"

	need script
	run -0 script -qec "opannotate -s" /dev/null
	contains "$output" ':/* \xff\xfe \x00 \x1b[2J */'
	contains "$output" $':\treturn blend'
	lacks "$output" $'\r\r'
}

@test "an interpreter's frames annotate its script" {
	seq 9 >job.lua
	stack 5 script=job.lua name=f
	stack 15 script=job.lua name=g
	record
	annotate -s
	contains "$output" "<credited to line zero>     20 100.000 :"
	contains "$output" ":7 /* g     15 75.0000, f      5 25.0000, total:     20 100.000 */"
}

@test "--output-dir keeps line numbers, and may be written again" {
	record_lines
	annotate -s -o out
	annotate -s -o out
	[ -z "$output" ]
	cmp <(plain_text "out$PWD/src/tiler.c") src/tiler.c
	contains "$(sed -n 18p "out$PWD/src/tiler.c")" "$HOT"
	contains "$(tail -n 18 "out$PWD/src/tiler.c")" "Total samples for file"
	[ "$(find out -type f | wc -l)" -eq 1 ]
}

@test "--output-dir never writes outside itself or over a source" {
	record_lines
	declined "will not overwrite" -s -o /
	mkdir -p "checkout$PWD/src" linked elsewhere
	echo "int mine;" >"checkout$PWD/src/tiler.c"
	declined "will not overwrite" -s -o checkout
	[ "$(cat "checkout$PWD/src/tiler.c")" = "int mine;" ]
	cmp src/tiler.c "$WORKLOADS/tiler.c"
	ln -s ../elsewhere "linked/$(cut -d/ -f2 <<<"$PWD")"
	declined "in the way" -s -o linked
	[ -z "$(ls elsewhere)" ]

	stack 2 script=../../up.lua name=f
	stack 1 script=/a/../../up.lua name=g
	record climbing
	annotate -s -o deep/er/out session:climbing
	[ "$(find . -name 'up.lua*' | sort | paste -sd' ')" = "./deep/er/out/up.lua ./deep/er/out/up.lua~2" ]
}

@test "source comes from debuginfod" {
	record_lines
	mkdir served
	cp tiler libmix.so served/
	start_debuginfod served
	# The server sees the file, and this reader does not.
	mkdir empty
	run -0 --separate-stderr "${beside_server[@]}" unshare -m sh -c \
		'mount --bind empty src && exec opannotate -s'
	contains "$output" "$HOT"
	cmp cache/*/source*tiler.c src/tiler.c
}

@test "a recording's lines add up to its symbols, in C++ and Rust" {
	need g++ rustc
	for compiler in g++ rustc; do
		compile "$compiler" prog
		operf ./prog 100 >/dev/null 2>&1
		total=$(opreport lib-image:./prog -n -d -g 2>/dev/null |
			awk '/^  / && !/no location/ { sum += $2 } END { print sum }')
		[ "$total" -gt 0 ]
		for option in --threshold=0 --call-sites; do
			annotate -s lib-image:./prog "$option"
			[ "$(annotated_sum)" -ge "$total" ]
			lacks "$output" "/* _ZN"
		done
		contains "$output" " |  "
	done
}

@test "OProfile's archive gives OProfile's annotations, and is never left" {
	reference=$TESTS/../../shared/oprofile
	[ -d "$reference" ] || skip "no reference data"
	tar xzf "$reference/archive.tar.gz"
	for kind in source assembly; do
		annotate archive:archive event:CPU_CLK_UNHALTED "--$kind"
		[ -z "$stderr" ]
		diff <(grep -v 'Command line\|Counted' <<<"$output") \
			<(grep -v 'Command line\|Counted' "$reference/expected/$kind.txt" | sed 's|/opt/demo/archive||')
	done
	mv archive/opt/demo/src/mix.c .
	ln -s "$PWD/mix.c" archive/opt/demo/src/mix.c
	annotate archive:archive -s
	lacks "$output" 22695477
	annotate archive:archive -s -b /opt/demo/src -d .
	contains "$output" 22695477
}

@test "bad command lines are refused" {
	record_lines
	declined "choose --source"
	declined "needs --assembly" -s --objdump-params=-Mintel
	declined "percentage" -s -t 101
	declined "only opreport compares" -s '{' session:a '}' '{' session:b '}'
	declined "did you mean --search-dirs" -s --serch-dirs=.
	declined "needs a directory" -s -o ""
	run -1 sh -c 'opannotate -s >/dev/full'
	contains "$output" "cannot write"
}
