#!/usr/bin/env bats
# Annotated assembly.
# shellcheck disable=SC2154

load helpers
load reports
load annotate

# The instructions in a listing, with or without our prefix.
instructions() {
	sed -n 's/^\(.\{15\}:\)\? *\([0-9a-f]*:\t\)/\2/p'
}

# same_as_objdump OBJDUMP FILE SYMBOL [OPTION...]
same_as_objdump() {
	annotate -a -i "$3" --objdump-params="${*:4}"
	contains "$output" "<$3>: /* $3 total:"
	diff <(instructions <<<"$output") \
		<("$1" --disassemble="$3" --no-show-raw-insn "${@:4}" "$2" | instructions)
}

@test "instructions are objdump's, for sampled functions only" {
	record_lines
	annotate -a
	[ "$(grep -o '<[a-z_]*>: ' <<<"$output" | tr -d '\n')" = "<shade>: <load_map>: <blend>: " ]
	[ "$(grep -c 'Output annotated assembly listing' <<<"$output")" -eq 2 ]
	[ "$(annotated_sum)" -eq 1000 ]
	contains "$output" "   450 45.0000 :$(printf '%8x' "$(at_line tiler 'In scatter' | cut -d= -f2)"):"
	same_as_objdump objdump tiler shade
	same_as_objdump objdump tiler shade --show-raw-insn --insn-width=16
	annotate -a -t 20
	lacks "$output" load_map
	annotate -a --exclude-file=tiler.c
	[ -z "$output" ]
	annotate -a -o out
	grep -q "shade total" "out$PWD/tiler.asm"
}

@test "source and locations go between instructions" {
	record_lines
	annotate -a -s -i shade
	contains "$output" $':static unsigned shade(unsigned seed)\n               :{\n'
	contains "$output" $'In scatter. */\n   450 75.0000 :'
	annotate -a --objdump-params=-l -i shade
	contains "$output" ":$PWD/src/tiler.c:18"$'\n   450 75.0000 :'
	rm src/tiler.c
	annotate -a -s -i shade
	contains "$output" ":$PWD/src/tiler.c:18"$'\n   450 75.0000 :'
	contains "$stderr" "source is missing"
}

@test "operands name variables and slots, and never a stripped function's neighbour" {
	[ "$(uname -m)" = x86_64 ] || skip "operands differ on this architecture"
	cat >names.c <<-'END'
		#include <stdio.h>
		int counter[4];
		int first(void) { return 1; }
		static int hidden(void) { return 2; }
		int main(void) { counter[1] = hidden(); return puts("x"); }
	END
	"${CC:-cc}" -o names names.c -fno-plt -rdynamic
	hidden=$(printf %x "0x$(address_of names hidden)")
	stack 3 names:main
	stack 2 names:hidden
	strip names
	record
	annotate -a --objdump-params="-M intel"
	contains "$output" "<counter+0x4>"
	contains "$output" "QWORD PTR"
	contains "$output" "<puts@got>"
	contains "$output" "$hidden <names+0x$hidden>"
	contains "$output" "/* names+0x$hidden total:      2 40.0000 */"
	lacks "$output" "<first"
}

@test "thousands of functions take few runs, without a shell" {
	program=$'-odd $(touch hit) `touch hit`; \e[2J'
	for ((i = 0; i < 2500; i++)); do
		printf '.globl f%d\n.type f%d,%%function\nf%d: nop\nret\n.size f%d,.-f%d\n' $i $i $i $i $i
	done >many.s
	"${CC:-cc}" -shared -nostdlib -o "./$program" many.s
	mapfile -t words < <(nm "./$program" | awk '$2 == "T" { print "at=0x" $1; print "add=1" }')
	given "file=./$program" "${words[@]}"
	record
	printf '#!/bin/sh\necho run >>runs\nexec objdump "$@"\n' >"counting objdump"
	chmod +x "counting objdump"
	OBJDUMP="./counting objdump" opannotate -a >listing
	[ "$(grep -c 'total:' listing)" -eq 2500 ]
	[ "$(grep -c '^     1 .*nop' listing)" -eq 2500 ]
	[ "$(wc -l <runs)" -eq 2 ]
	grep 'total:' listing | sort -c
	[ "$(grep -c 'file format' listing)" -eq 1 ]
	grep -qF '; \x1b[2J:' listing
	[ ! -e hit ]
}

@test "32-bit code, and another architecture" {
	need clang ld.lld aarch64-linux-gnu-objdump
	echo 'int leaf(int n) { return n * 77; } int _start(int n) { return leaf(n) + 1; }' >small.c
	for target in aarch64 i386; do
		clang --target="$target-linux-gnu" -fuse-ld=lld -nostdlib -static -o "$target" small.c
		rm -rf oprofile_data
		stack 9 "$target:_start"
		record
		if [ "$target" != i386 ]; then
			same_as_objdump aarch64-linux-gnu-objdump "$target" _start
		elif [ "$(uname -m)" = x86_64 ]; then
			same_as_objdump objdump "$target" _start
		fi
		[ "$(annotated_sum)" -eq 9 ]
	done
}

@test "a big-endian binary in OProfile's archive, also for gprof" {
	need clang ld.lld aarch64-linux-gnu-objdump aarch64-linux-gnu-gprof
	[ -d "$TESTS/../../shared/oprofile" ] || skip "no reference data"
	tar xzf "$TESTS/../../shared/oprofile/archive.tar.gz"
	printf '.globl _start\n.type _start,%%function\n_start: .rept 2048\nnop\n.endr\n.size _start,8192\n' >big.s
	# gprof gives the last symbol no extent.
	printf '.globl last\nlast: ret\n' >>big.s
	clang --target=aarch64_be-linux-gnu -fuse-ld=lld -nostdlib -static -o archive/opt/demo/bin/tiler big.s
	annotate -a -x archive:archive event:CPU_CLK_UNHALTED
	contains "$output" elf64-bigaarch64
	[ "$(grep -c $'\tnop' <<<"$output")" -eq 2048 ]
	[ "$(annotated_sum)" -eq 891 ]
	opgprof archive:archive event:CPU_CLK_UNHALTED
	aarch64-linux-gnu-gprof -b -p archive/opt/demo/bin/tiler | grep '891.00 .* _start'
}

@test "llvm-objdump serves too" {
	need llvm-objdump
	record_lines
	OBJDUMP=llvm-objdump annotate -a
	contains "$output" "<blend@plt>"
	[ "$(annotated_sum)" -eq 1000 ]
}

@test "a missing or failing objdump is explained" {
	record_lines
	run -1 env PATH=/nonexistent "$(command -v opannotate)" -a
	contains "$output" "install binutils"
	OBJDUMP=absent declined "cannot run absent" -a
	OBJDUMP=true declined "gave no listing" -a
	declined "no-such-flag" -a --objdump-params=--no-such-flag
	declined "hide addresses" -a --objdump-params=--prefix-addresses
}

@test "a kept copy and the vDSO are disassembled, and kept names are explained" {
	"${CC:-cc}" -O1 -o clock "$WORKLOADS/symbols/clock.c"
	build split
	operf sh -c './clock; ./split 100' 2>/dev/null
	operf -d names --keep-images=names ./split 100 2>/dev/null
	rm split
	annotate -a
	contains "$output" ":[vdso]:     file format"
	contains "$output" "/split:     file format"
	annotate -a --session-dir=names
	contains "$stderr" "--keep-images=whole"
}
