#!/usr/bin/env bats
# What the real gprof makes of opgprof's files.
# shellcheck disable=SC2154

load helpers
load reports

setup() {
	need gprof
	enter_scratch
}

# flat BINARY [FILE]: "name=self/calls" for each function with samples of its own.
flat() {
	gprof -b -p "$@" | awk '$1 ~ /^[0-9.]+$/ && $3 > 0 {
		printf "%s%s=%d/%s", n++ ? " " : "", $NF, $3, NF == 7 ? $4 : "" }'
}

convert() {
	run -0 --separate-stderr opgprof "$@"
}

check_tiler() {
	build_tiler "$@"
	record_tiler
	convert
	[ "$(flat tiler)" = "shade=600/900 load_map=100/100" ]
	gprof -b -q tiler | grep -E '600.00 +0.00 +900/900 +shade'
	convert -o library.out ./libmix.so
	contains "$stderr" "gprof -p"
	[ "$(flat libmix.so library.out)" = "blend=300/" ]
}

@test "a position-independent program and its library" {
	check_tiler
	convert -t 20
	[ "$(flat tiler)" = "shade=600/900" ]
}

@test "a program at a fixed address" {
	build_tiler
	"${CC:-cc}" -no-pie -o tiler "$WORKLOADS/tiler.c" -L. -lmix
	record_tiler
	convert ./tiler
	[ "$(flat tiler)" = "shade=600/900 load_map=100/100" ]
}

@test "32-bit code" {
	build_tiler -m32 2>/dev/null || skip "cannot build 32-bit programs"
	check_tiler -m32
}

@test "counts above 16 and 32 bits are kept, over threads and CPUs" {
	build_tiler
	given app=tiler tgid=1 tid=1 cpu=0
	stack 200000 main shade
	stack 7 main shade+8
	given tid=2 cpu=1
	stack 65536 main load_map
	stack 65535 main
	record
	convert
	[ "$(flat tiler)" = "shade=200007/200007 load_map=65536/65536 main=65535/" ]
	stack 9000000000 main shade
	record large
	convert session:large
	contains "$stderr" "in units of 1000"
	[ "$(flat tiler)" = "shade=9000000/9000000" ]
}

@test "neighbours that share a bin, and functions far apart" {
	[ "$(uname -m)" = x86_64 ] || skip "needs instructions of one byte"
	for name in odd next far; do
		[ "$name" != far ] || echo ".skip 3000000"
		printf '.globl %s\n.type %s,@function\n%s: nop;nop;ret\n.size %s,3\n' $name $name $name $name
	done >tight.s
	"${CC:-cc}" -nostdlib -static -Wl,-e,odd -o tight tight.s
	stack 30 tight:odd+2
	stack 20 tight:next+0
	stack 10 tight:far+1
	record
	convert
	[ "$(flat tight)" = "odd=30/ next=20/ far=10/" ]
	[ "$(stat -c %s gmon.out)" -lt 200 ]
}

@test "names that gprof passes over get a warning and a remedy" {
	build_tiler
	objcopy --redefine-sym load_map=load_map.isra.0 --redefine-sym shade=shade.constprop.0 tiler
	stack 4 shade.constprop.0
	stack 3 load_map.isra.0
	record
	convert
	contains "$stderr" "3 samples to the wrong function"
	nm --defined-only tiler | sed 's/ W / T /' >symbols
	[ "$(flat tiler -S symbols)" = "shade.constprop.0=4/ load_map.isra.0=3/" ]
}

@test "a recording agrees with opreport" {
	build split
	operf ./split 300 2>/dev/null
	convert
	report -l
	contains "$(flat split)" "sixty=$(samples_of "$output" sixty)/"
}

@test "a kernel sample that has no program does not count as a second binary" {
	build_tiler
	record_tiler
	stack 1 kernel=vmlinux at=0
	record
	convert
	contains "$(flat tiler)" "shade=600/"
}

@test "it needs one event and one binary, which must be at hand" {
	build_tiler
	record_tiler
	stack 5 libmix.so:blend
	record
	run -1 opgprof
	contains "$output" "one binary, but 2"
	contains "$output" "$PWD/libmix.so"
	given event=MISSES
	stack 1 shade
	record
	run -1 opgprof ./tiler
	contains "$output" "event:CYCLES, event:MISSES"
	rm tiler
	run -1 opgprof event:MISSES
	contains "$output" "needs the binary"
	[ ! -e gmon.out ]
}

@test "a traced session gives seconds and exact calls" {
	build_tiler
	printf '%s 0x%s 0 %s\n' e "$(address_of tiler main)" 0 \
		e "$(address_of tiler shade)" 1 x "$(address_of tiler shade)" 3 \
		e "$(address_of tiler shade)" 3 x "$(address_of tiler shade)" 6 \
		x "$(address_of tiler main)" 7 >trace
	optrace --import=trace --binary=tiler --base=0
	convert
	[ "$(flat tiler)" = "shade=5/2 main=2/" ]
}
