#!/usr/bin/env bats
# Odd paths, files from any editor, and what happens past a limit.
# shellcheck disable=SC2016,SC2154

load helpers
load reports
load daemon

ODD=$'a b{c}\n\xff,d:[e]\\f\'"%s'
SHOWN='a b{c}\n\xff,d:[e]\f'\''"%s'

# Goes to an odd directory, and makes the program ./p$ODD there, with a library.
enter_odd() {
	mkdir "$ODD" && cd "$ODD" || return
	cat >"l$ODD.c" <<-'END'
		#include <stdlib.h>
		#include <time.h>
		void *volatile kept;
		void library_hot(void)
		{
			kept = malloc(77);
			for (clock_t end = clock() + 60000; clock() < end;)
				for (volatile int i = 0; i < 100000; i++) /* the hot line */;
		}
	END
	echo 'void library_hot(void); int main(void) { library_hot(); return 0; }' >"p$ODD.c"
	"${CC:-cc}" -g -finstrument-functions -shared -fPIC -o "l$ODD.so" "l$ODD.c"
	"${CC:-cc}" -g -finstrument-functions -o "p$ODD" "p$ODD.c" "./l$ODD.so"
	SESSION=$PWD/s$ODD
}

# prints TEXT COMMAND...
prints() {
	run -0 --separate-stderr "${@:2}"
	contains "$output" "$1"
}

# refuses TEXT COMMAND...
refuses() {
	run -1 "${@:2}"
	contains "$output" "$1"
}

# retype FILE LINE...: with a BOM, CRLF, comments, blank lines and stray spaces.
retype() {
	mkdir -p "$(dirname "$1")"
	printf '\xef\xbb\xbf' >"$1"
	printf ' \t%s  \r\n\r\n  # A comment.\r\n' "${@:2}" >>"$1"
}

@test "odd paths, from operf through every format to an archive" {
	need xmllint python3 objdump
	enter_odd
	operf -d "$SESSION" --keep-images=none "./p$ODD" "$(seq -s ' ' 200)"
	for word in "./p$ODD" "image:p$ODD" "lib-image:$PWD/l$ODD.so" "session:$SESSION/samples/current"; do
		prints "l$SHOWN.c:" report -lg "$word"
	done
	for format in xml json csv folded callgrind svg html; do
		report -l -o "o$ODD.$format"
		iconv -f UTF-8 -t UTF-8 "o$ODD.$format" >/dev/null
	done
	xmllint --noout "o$ODD".{xml,svg}
	python3 -m json.tool <"o$ODD.json" >/dev/null
	[ "$(grep -lZ library_hot "o$ODD".{xml,json,csv,folded,callgrind,svg} | grep -zc .)" -eq 6 ]
	grep -q 'class="title".* 1 2 3 .*…</text>' "o$ODD.svg"
	report -o "o$ODD.pb.gz"
	grep -qaF "l$SHOWN.c" <(gzip -dc "o$ODD.pb.gz")
	opgprof --session-dir="$SESSION" -o "g$ODD" "lib-image:l$ODD.so"
	[ -s "g$ODD" ]
	prints "the hot line" opannotate --session-dir="$SESSION" -as --include-file="l$ODD.c"
	opannotate --session-dir="$SESSION" -s -o "t$ODD"
	grep -q "the hot line" "t$ODD$PWD/l$ODD.c"
	oparchive --session-dir="$SESSION" -o "a$ODD.tar.zst"
	mkdir "m$ODD"
	mv "l$ODD".{c,so} "m$ODD"
	TMPDIR=$PWD prints "l$SHOWN.c:" opreport -lg "archive:a$ODD.tar.zst"
	prints "the hot line" opannotate --session-dir="$SESSION" -s --image-path="m$ODD" \
		--search-dirs="m$ODD" --base-dirs="$PWD"
}

@test "odd paths under the agents" {
	enter_odd
	opmem -d "$SESSION" "./p$ODD"
	prints "l$SHOWN.so library_hot" report -l event:LEAKED_BYTES
	grep -q '^bytes  *% ' <<<"$output"
	optrace -d "$SESSION" --timeline "./p$ODD"
	prints "l$SHOWN.so library_hot" report -l
	optrace -d "$SESSION" --format=text -o "t$ODD"
	optrace -d "i$ODD" --import="t$ODD" --binary="./p$ODD"
	prints " main" opreport --session-dir="i$ODD" -l
}

@test "odd paths in the daemon's settings" {
	enter_odd
	need_cgroup
	# The kernel allows no newline there.
	local inner=$CGROUP/${ODD//$'\n'/}
	mkdir "$inner"
	control --start --cgroup="$inner" --image="./p$ODD"
	CGROUP=$inner watched "./p$ODD"
	control --save="v$ODD"
	prints "l$SHOWN.so library_hot" report -l "session:v${ODD//,/\\,}"
}

@test "a daemonrc, aliases, a text trace and patterns from another editor" {
	retype ~/.oprofile/daemonrc 'CALLGRAPH = 7  # Not so deep.' 'Separate_CPU="1"'
	prints "Call-graph depth: 7" control --status
	retype ~/.oprofile/events/mine.events $'MINE\t=\tpage-faults : faults of mine # Not shown.'
	prints "faults of mine" ophelp
	lacks "$output" "Not shown"
	retype trace 'e outer 0 1.0 # call 1' $'e\tstep 2 #1\t0\t1.5' 'x step 2 #1 0 2' 'x outer 0 3'
	optrace --import=trace
	prints "step 2 #1" opreport -l
	build_tiler
	record_tiler tiled
	retype patterns $'"s(h)"\t=\t"a#\\1"  # "Quoted".' '"load" ="read"' $'ade\t=\tADE'
	prints "a#hADE" opreport -l --demangle-patterns=patterns session:tiled
	contains "$output" read_map
}

@test "a perf map from another editor" {
	need nm
	retype map '1000 20 first' $'0x2000\t0x8\tsecond'
	opjitconv -o code.elf map
	[ "$(nm code.elf | cut -c 13-)" = $'1000 T first\n2000 T second' ]
	printf '3000 10 thi' >>map
	run -0 opjitconv -o code.elf map
	contains "$output" "the last line is left out"
}

@test "a file past its limit is refused without being read" {
	truncate -s 5G huge
	refuses "limit of 4.0 GB" optrace --import=huge
	refuses "limit of 1.0 MB" opreport --demangle-patterns=huge
	refuses "limit of 1.0 MB" opreport --demangle-patterns=/dev/zero
	mkdir -p ~/.oprofile/events
	ln -s "$PWD/huge" ~/.oprofile/events/huge.events
	refuses "limit of 4.0 MB" ophelp
	ln -s "$PWD/huge" ~/.oprofile/daemonrc
	refuses "limit of 1.0 MB" control --status
}

@test "an option past its limit is refused, and the limit named" {
	refuses "to 100000," operf -F 100001 true
	refuses "to 63.0 KB," operf --stack-size=64K true
	refuses "to 1.0 GB," operf --ring-size=2G true
	refuses "at most 24 events" operf -e "$(seq -s, -f 'cpu-clock:%.0f' 1000001 1000025)" true
	refuses "longer than 512 bytes" operf -e "$(printf 'e%.0s' {1..513})" true
	[ ! -e oprofile_data/samples/current ]
	run -0 operf --callgraph=4097 true
	contains "$output" "limit of 4096 frames"
	need_root
	refuses "at most 255 bytes" opcontrol --session-dir=oprofile_data --save="$(printf 'n%.0s' {1..256})"
}
