#!/usr/bin/env bats
# opreport -X. Every report here is validated against the installed schema.
# shellcheck disable=SC2154

load helpers
load reports

setup_file() {
	cd "$BATS_FILE_TMPDIR" && build_tiler
}

setup() {
	need xmllint python3
	enter_scratch
	cp "$BATS_FILE_TMPDIR"/{tiler,libmix.so} .
}

valid() {
	xmllint --noout --quiet --schema "$OPSCOPE_PREFIX/share/opscope/opreport.xsd" "$@"
}

# xml ARGUMENT...: sets $xml to the report, and $output to its counts.
xml() {
	report -X "$@"
	xml=$output
	valid - <<<"$xml"
	output=$(PYTHONIOENCODING=utf-8 python3 "$TESTS/tools/xml_rows.py" <<<"$xml")
}

record_threads() {
	given app=tiler tgid=7 tid=7 cpu=0 comm=one
	stack 10 main shade
	given cpu=1
	stack 20 main shade+8
	given tid=8 comm=two
	stack 30 main shade+8
	stack 40 main shade libmix.so:blend
	given tgid=9 tid=9 event=MISSES mask=2
	stack 50 main load_map
	record
}

@test "binaries hold their symbols and modules, with details" {
	record_tiler
	xml -d
	output_is <<-END
		tiler - 700
		tiler/shade - 600
		tiler/shade/vmaoffset=$(address_of tiler shade 4) - 450
		tiler/shade/vmaoffset=$(address_of tiler shade 8) - 150
		tiler/load_map - 100
		tiler/load_map/vmaoffset=$(address_of tiler load_map 4) - 100
		tiler/libmix.so - 300
		tiler/libmix.so/blend - 300
		tiler/libmix.so/blend/vmaoffset=$(address_of libmix.so blend 4) - 300
	END
	contains "$xml" '<eventsetup  id="0" eventname="CYCLES" unitmask="0" setupcount="100000"/>'
	lacks "$xml" "<classes>"
	xml -t 20
	contains "$output" "tiler - 700"
	lacks "$output" load_map
	xml -i blend
	output_is <<-END
		tiler - 0
		tiler/libmix.so - 300
		tiler/libmix.so/blend - 300
	END
}

@test "the call graph" {
	record_tiler
	xml -c -i shade,blend
	output_is <<-END
		tiler - 600
		tiler/shade/callers/main - 900
		tiler/shade/callees/shade[self] - 600
		tiler/shade/callees/blend - 300
		tiler/shade - 600
		tiler/libmix.so - 300
		tiler/libmix.so/blend/callers/tiler/shade - 300
		tiler/libmix.so/blend/callees/libmix.so/blend[self] - 300
		tiler/libmix.so/blend - 300
	END
}

@test "threads are elements, and CPUs and events classes" {
	record_threads
	xml -d
	contains "$xml" 'separatedcpus="2"'
	contains "$xml" '<class  name="c2" cpu="1" event="1" mask="2"/>'
	contains "$xml" "<process  pid=\"7\" name=\"$PWD/tiler\">"
	output=$(grep -v 'tiler c\|shade c\|blend\|load_map' <<<"$output")
	output_is <<-END
		pid=7 c0 10
		pid=7 c1 90
		pid=7/tid=7 c0 10
		pid=7/tid=7 c1 20
		pid=7/tid=7/tiler/shade/vmaoffset=$(address_of tiler shade 4) c0 10
		pid=7/tid=7/tiler/shade/vmaoffset=$(address_of tiler shade 8) c1 20
		pid=7/tid=8 c1 70
		pid=7/tid=8/libmix.so c1 40
		pid=7/tid=8/tiler/shade/vmaoffset=$(address_of tiler shade 8) c1 30
		pid=9 c2 50
		pid=9/tid=9 c2 50
	END
	xml -c --merge=cpu event:CYCLES
	contains "$output" "pid=7/tid=7/tiler/main/callees/tiler/shade - 30"
	contains "$output" "pid=7/tid=8/tiler/main/callees/tiler/shade - 70"
}

@test "every combination of options and classes is valid" {
	record_threads
	record_tiler
	given event=TIMER count=0 period=1000
	stack 1 kernel=vmlinux at=0
	stack 2 anon=anon at=0xffff7f00a010
	stack 3 truncated= unknown=/gone at=0
	record
	n=0
	for view in -l -d -dg -c -cg -cdg "-dg --inline" --by-image "-c -t 30" "-d -i none"; do
		for classes in "" -mtid -mtgid -mcpu -mall -x --separate=comm event:TIMER tid:8; do
			# shellcheck disable=SC2086
			opreport $view $classes -o "$((n++)).xml" 2>/dev/null
		done
	done
	valid ./*.xml
	xml event:TIMER
	contains "$xml" '<timersetup  rtcinterrupts="0"/>'
	run ! valid - <<<"${xml/idref=\"0\"/idref=\"99\"}"
}

@test "hostile names stay text" {
	odd=$'<&"\']]>\e\x01\n\xff\xef\xbf\xbf\xc3\xa9'
	cp tiler "./$odd"
	given "app=./$odd" "event=$odd" tgid=1 tid=1 "comm=$odd" "cgroup=$odd"
	stack 1 "script=$odd" "name=$odd"
	given comm=other
	stack 1 "file=./$odd" "at=0x$(address_of tiler shade)"
	record
	for view in -dg -cdg "-dg -mall"; do
		# shellcheck disable=SC2086
		xml $view --separate=comm,cgroup -e "x$odd" -p "$odd"
		contains "$output" $'<&"\']]>\\x1b\\x01\n\\xff\\xef\\xbf\\xbf\xc3\xa9'
	done
}

@test "a recording by thread and CPU is valid" {
	build split
	operf -t -c ./split 100 2>/dev/null
	xml -dg
	contains "$output" /split/sixty
	xml -c
	contains "$output" /split/sixty/callers/split/main
}

@test "what XML has no place for is refused or ignored" {
	record_tiler
	for option in -a -% --tree --inclusive; do
		refused "--format=json" -X "$option"
	done
	refused "--format=json" -X '{' session:current '}' '{' session:current '}'
	xml --sort=symbol
	contains "$stderr" "--sort is ignored"
}

@test "OProfile's archive gives OProfile's XML" {
	reference=$TESTS/../../shared/oprofile
	[ -d "$reference" ] || skip "no reference data"
	tar xzf "$reference/archive.tar.gz"
	xml archive:archive event:CPU_CLK_UNHALTED -X -d -g
	diff <(grep -v title= <<<"$xml") <(grep -v title= "$reference/expected/X-d-g.xml")
	valid "$reference/expected/X-d-g.xml"
}
