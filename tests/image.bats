#!/usr/bin/env bats
# libimage against its peers (nm, objdump, llvm-symbolizer), through tests/tools/symbolize.
# shellcheck disable=SC2154 # bats sets $stderr.

load helpers
load symbols

# A version manager's wrapper takes longer to start than the peer takes to answer.
setup_file() {
	PYTHON=$(python3 -c 'import sys; print(sys.executable)')
	export PYTHON
}

symbolize() {
	"${beside_server[@]}" "$OPSCOPE_BUILD/tests/tools/symbolize" "$@"
}

need_x86() {
	[ "$(uname -m)" = x86_64 ] || skip "needs x86-64"
}

arm64_cc() {
	clang --target=aarch64-linux-gnu "$@"
}

address_of() {
	nm "$1" | awk -v name="$2" '$3 == name { print $1; exit }'
}

# addresses_in BINARY [PATTERN]: every third byte of the matching functions.
addresses_in() {
	nm -S --defined-only --radix=d "$1" | awk -v pattern="${2:-hot|main|elsewhere}" '
		NF == 4 && $3 ~ /[TtWw]/ && $4 ~ pattern {
			for (at = $1 + 0; at < $1 + $2; at += 3) printf "0x%x\n", at
		}'
}

# expect BINARY: remembers its addresses, and what the peer says of them.
expect() {
	addresses_in "$@" >addresses
	"$PYTHON" "$TESTS/tools/peer_lines.py" "$1" <addresses >expected
	grep -q scramble expected || fail "the peer finds no inlined function in $1"
}

# agrees [OPTION...] BINARY: with what was remembered, and without a warning.
agrees() {
	symbolize inlines "$@" <addresses >actual 2>notices
	sed '/^progress/d' notices >>actual
	diff expected actual | head -20
	cmp -s expected actual || fail "wrong for $*"
}

# name_at ADDRESS [OPTION...] BINARY
name_at() {
	symbolize names "${@:2}" <<<"$1" | cut -d' ' -f3-
}

@test "a binary is known by its build ID, or else by XXH64 and its size" {
	need xxhsum
	compile gcc prog -Wl,--build-id
	[ "$(symbolize id prog)" = "$(build_id prog)" ]
	compile gcc prog -Wl,--build-id=none
	for _ in $(seq 12); do
		printf 'odd' >>prog
		[ "$(symbolize id prog)" = "h$(xxhsum -H1 <prog | cut -c-16)$(printf %016x "$(wc -c <prog)")" ]
	done
	truncate -s 128K prog
	[ "$(symbolize id prog | cut -c2-17)" = "$(xxhsum -H1 <prog | cut -c-16)" ]
}

@test "every function has the start and size that nm gives, with each linker" {
	need ld.gold ld.lld mold
	for flags in -fuse-ld={bfd,gold,lld,mold} -no-pie -static; do
		compile gcc prog "$flags"
		nm -S prog | awk 'NF == 4 && $3 ~ /[Tt]/ && $4 !~ /[$]plt/ {
			sub(/^0+/, "", $1); sub(/^0+/, "", $2); print $1, $2, $4 }' >listed
		symbolize names prog <listed >named
		[ "$(wc -l <named)" -ge 3 ]
		diff <(cut -d' ' -f1 listed) <(cut -d' ' -f1 named)
		run -1 grep -vxFf <(nm -S prog | sed -E 's/^0*(\S+) 0*(\S+) . /\1 \2 /') named
	done
}

@test "lines and inlined functions agree with llvm-symbolizer for each compiler and format" {
	need clang clang++ g++ llvm-symbolizer
	for row in {gcc,clang}:-gdwarf-{4,5} g++:-gdwarf-5 clang++:-gdwarf-4; do
		compile "${row%:*}" prog "${row#*:}"
		expect prog
		agrees prog
		# The code is the same, and the peer loses functions in split units.
		compile "${row%:*}" prog "${row#*:}" -gsplit-dwarf
		agrees prog
	done
	for flags in "gcc -gdwarf64" "clang -flto -fuse-ld=lld" "gcc -gdwarf-2"; do
		# shellcheck disable=SC2086
		compile ${flags%% *} prog ${flags#* }
		expect prog
		agrees prog
	done
}

@test "inlined functions are followed into the other units of GCC's LTO" {
	compile gcc prog -flto
	addresses_in prog hot | symbolize inlines prog >actual
	grep -qE '/mix.h:1[0-9] scramble \S*/mix.h:22 mix \S*/inlined.c:17$' actual
}

@test "lines and inlined functions agree for Rust" {
	need rustc llvm-symbolizer
	for flags in -Csplit-debuginfo={off,packed}; do
		compile rustc prog "$flags"
		expect prog 'hot|main|lang_start'
		agrees prog
	done
}

@test "an inlined Fortran procedure has the name of its symbol" {
	need gfortran
	cat >m.f90 <<-'END'
		module m
		contains
		integer function inner(n)
		inner = n * n + 7
		end function
		integer function outer(n)
		outer = inner(n) / 3
		end function
		end module
	END
	gfortran -O2 -g -fPIC -fno-semantic-interposition -shared -o lib.so m.f90
	contains "$(addresses_in lib.so outer | symbolize inlines lib.so)" "m.f90:4 __m_MOD_inner "
}

@test "lines agree for other architectures" {
	need clang ld.lld llvm-symbolizer
	for target in aarch64 i386 x86_64 riscv64; do
		clang --target=$target-linux-gnu -O2 -g -gdwarf-4 -fPIC -shared -nostdlib -fuse-ld=lld \
			-mno-relax -Qunused-arguments -o lib.so "$SOURCES/elsewhere.c"
		expect lib.so
		agrees lib.so
		[ "$(name_at "$(tail -1 addresses)" lib.so)" = elsewhere ]
	done
}

@test "compression, dwz and packages change no answer" {
	need clang dwz llvm-dwp llvm-symbolizer
	compile gcc plain
	expect plain
	for method in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$method plain prog
		agrees prog
	done
	for option in --relative --dwarf-5; do
		cp plain prog
		share_with_dwz prog "$PWD/common.dwz" $option
		agrees prog
	done
	rm common.dwz
	run --separate-stderr -0 symbolize inlines prog <addresses
	contains "$stderr" "common.dwz is missing"
	contains "$output" "elsewhere.c:"
	for version in 4 5; do
		compile clang prog -gdwarf-$version
		expect prog
		compile clang prog -gdwarf-$version -gsplit-dwarf
		llvm-dwp -o prog.dwp ./*.dwo
		rm ./*.dwo
		agrees prog
	done
}

@test "the lines of a discarded function are not given to those that the linker kept" {
	need clang ld.gold ld.lld llvm-symbolizer
	for flags in {"gcc -gdwarf-4","clang -gdwarf-5"}" "-fuse-ld={bfd,gold,lld} \
		"gcc -gdwarf-5 -fuse-ld=gold" "clang -gdwarf-4 -fuse-ld=bfd"; do
		# shellcheck disable=SC2086
		compile ${flags%% *} prog ${flags#* } -ffunction-sections -Wl,--gc-sections
		addresses_in prog 'hot|main' | symbolize inlines prog >actual
		grep -q 'scramble .* mix .*inlined.c' actual
		run -1 grep -E 'elsewhere.c|[?][?]' actual
	done
}

@test "a split unit of another build is not used" {
	compile gcc prog -gsplit-dwarf
	mv prog old
	compile gcc prog -gsplit-dwarf -DHOT=other
	run --separate-stderr -0 symbolize inlines old < <(addresses_in old hot)
	contains "$stderr" "inlined.dwo is missing or from another build"
	contains "$output" "mix.h:"
	lacks "$output" scramble
}

@test "a debug file is found by link or build ID, and only if it matches" {
	need llvm-symbolizer
	for id in sha1 none; do
		compile gcc prog -Wl,--build-id=$id
		expect prog
		split_debug prog prog.debug
		agrees prog
		mkdir -p .debug "root$PWD" "root/usr/lib/debug$PWD" tree/deep
		mv prog.debug .debug/
		agrees prog
		cp prog "root$PWD/"
		mv .debug/prog.debug "root/usr/lib/debug$PWD/"
		agrees -r root prog
		mv "root/usr/lib/debug$PWD/prog.debug" tree/deep/
		agrees -p tree prog
		if [ $id != none ]; then
			place=root/usr/lib/debug/.build-id/$(build_id prog | sed 's|..|&/|').debug
			install -D tree/deep/prog.debug "$place"
			agrees -r root prog
		fi
		compile gcc other -Wl,--build-id=$id -DHOT=other
		objcopy --only-keep-debug other prog.debug
		[ "$(symbolize inlines prog <addresses | sort -u)" = "??:0" ]
		lacks "$(symbolize names prog <addresses)" other
		rm prog.debug
	done
}

@test "of several files with one ID, the one that has the answer is used" {
	compile gcc prog
	hot=$(address_of prog hot)
	mkdir -p tree/a tree/b
	compile gcc tree/a/prog -DHOT=other
	cp prog tree/b/
	strip prog
	[ "$(name_at "$hot" prog)" = "??" ]
	[ "$(name_at "$hot" -p tree prog)" = hot ]
}

# stubs_are_named COMPILER [FLAG...]: what main calls is what the source says, also from kept names.
stubs_are_named() {
	local start size
	echo "$*"
	printf '.globl %s\n.type %s, %%function\n%s: ret\n' getenv{,,} getppid{,,} puts{,,} >libc.s
	"$@" -nostdlib -shared -o libc.so libc.s 2>/dev/null
	"$@" -nostdlib -O2 -Wl,-e,main -o prog "$SOURCES/stubs.c" ./libc.so 2>/dev/null
	"${objdump:-objdump}" -d --no-show-raw-insn prog |
		awk '/<main>:/, /^$/ { if ($2 ~ /^(call|bl)$/ && $3 !~ /^[*]/) print $3 }' >calls
	symbolize names prog <calls >named
	[ "$(awk '!/pc_thunk/ { print $3 }' named | sort | xargs)" = \
		"chosen@plt getenv@plt getppid@plt puts@plt" ]
	diff calls <(cut -d' ' -f1 named)
	while read -r start size _; do
		printf '%x\n' $((16#$start + 16#$size - 1))
	done <named >ends
	symbolize names prog <ends | diff named -
	mkdir -p kept
	symbolize keep prog >"kept/$(symbolize id prog).names"
	symbolize names -k kept -n /gone prog <calls | diff named -
}

x86_stubs_are_named() {
	need_x86
	need ld.gold ld.lld mold
	for linker in bfd gold lld mold; do
		stubs_are_named gcc "$1" -fuse-ld=$linker
	done
	stubs_are_named gcc "$1" -no-pie -fno-pie
	stubs_are_named gcc "$1" -Wl,-z,now
	stubs_are_named gcc "$1" -fcf-protection -Wl,-z,ibtplt
	stubs_are_named gcc "$1" -fuse-ld=lld -Wl,-z,force-ibt
}

@test "x86-64 PLT stubs are named, with each linker" {
	x86_stubs_are_named -m64
}

@test "i386 PLT stubs are named, with each linker" {
	x86_stubs_are_named -m32
}

@test "ARM64 PLT stubs are named" {
	need clang ld.lld aarch64-linux-gnu-ld
	local objdump=aarch64-linux-gnu-objdump
	for linker in bfd lld; do
		stubs_are_named arm64_cc -fuse-ld=$linker
		stubs_are_named arm64_cc -fuse-ld=$linker -no-pie -Wl,-z,force-bti,-z,pac-plt
	done
}

@test "the ifunc stubs of a static program are named" {
	need_x86
	gcc -O2 -static -o prog "$SOURCES/stubs.c"
	objdump -d -j .plt prog | awk '$0 ~ /jmp/ { print $1 }' | symbolize names prog >named
	grep -q ' chosen@plt$' named
	grep -q ' strlen@plt$' named
	run -1 grep -v '@plt$' named
}

@test "labels, aliases and versions give the right name or none" {
	need_x86
	echo 'V1 { global: *; }; V2 { } V1;' >versions
	gcc -shared -nostdlib -Wl,--version-script=versions -o lib.so "$SOURCES/labels.s"
	first=$((16#$(address_of lib.so first)))
	names() {
		for offset in 08 18 28 38 48 58 68 78 88 98 a2 a6 aa b0; do
			printf '%x\n' $((first + 16#$offset))
		done | symbolize names lib.so | awk '{ print (NF == 1 ? "-" : $3) }' | xargs
	}
	[ "$(names)" = "first sized - framed - bare ?? weak_plain strong_one versioned outer nested outer -" ]
	strip lib.so
	[ "$(names)" = "- sized - framed - - ?? weak_plain strong_one versioned outer outer outer -" ]
}

@test "ARM64 mapping symbols are not names" {
	need clang ld.lld
	printf '.globl f\nf: nop\n.word 1\nnop\nret\n' >f.s
	arm64_cc -fuse-ld=lld -shared -nostdlib -o lib.so f.s
	[ "$(name_at "$(printf %x $((16#$(address_of lib.so f) + 8)))" lib.so)" = f ]
}

@test "a stripped function has the range of its unwind entry, also from kept names" {
	gcc -O2 -fPIC -shared -fno-toplevel-reorder -o lib.so "$SOURCES/library.c"
	read -r start size _ < <(nm -S lib.so | grep ' hidden')
	expected=$(printf '%x %x ??' $((16#$start)) $((16#$size)))
	strip lib.so
	[ "$(symbolize names lib.so <<<"$start")" = "$expected" ]
	mkdir kept
	symbolize keep lib.so >"kept/$(symbolize id lib.so).names"
	[ "$(symbolize names -k kept -n /gone lib.so <<<"$start")" = "$expected" ]
}

@test "a library without section headers has its exported names, with either hash table" {
	need_x86
	seq 40 | sed 's/.*/int f&(void) { return &; }/' >many.c
	for flags in {-m64,-m32}" "-Wl,--hash-style={gnu,sysv}; do
		# shellcheck disable=SC2086
		gcc $flags -fPIC -shared -nostdlib -o lib.so many.c
		nm -D lib.so | grep ' f[0-9]' >listed
		# e_shoff, in either class.
		head -c 4 /dev/zero |
			dd of=lib.so bs=1 seek="$([[ $flags == -m64* ]] && echo 40 || echo 32)" conv=notrunc
		diff <(cut -d' ' -f3 listed) <(symbolize names lib.so <listed | cut -d' ' -f3)
	done
}

@test "a stripped Go program has names, also from kept names" {
	need go
	printf 'package main\n//go:noinline\nfunc hot() { println() }\nfunc main() { hot() }\n' >main.go
	GOCACHE=$XDG_CACHE_HOME/go go build -o prog main.go
	hot=$(address_of prog main.hot)
	contains "$(symbolize lines prog <<<"$hot")" main.go:3
	strip prog
	[ "$(name_at "$hot" prog)" = main.hot ]
	mkdir kept
	symbolize keep prog >"kept/$(symbolize id prog).names"
	[ "$(name_at "$hot" -k kept -n /gone prog)" = main.hot ]
}

@test "so has one that a C linker made, where Go's code does not begin the text" {
	need go ld.lld
	printf 'package main\nimport "C"\n//go:noinline\nfunc hot() { println() }\nfunc main() { hot() }\n' >main.go
	mkdir kept
	for how in pie:bfd pie:lld exe:bfd; do
		GOCACHE=$XDG_CACHE_HOME/go go build -buildmode="${how%:*}" \
			-ldflags="-extldflags=-fuse-ld=${how#*:}" -o prog main.go
		hot=$(address_of prog main.hot) text=$(address_of prog runtime.text)
		strip prog
		[ "$(name_at "$hot" prog)" = main.hot ]
		symbolize keep prog >"kept/$(symbolize id prog).names"
		[ "$(name_at "$hot" -k kept -n /gone prog)" = main.hot ]
	done

	# Go 1.26 moved that address from the table to a section of its own.
	objcopy --remove-section=.go.module --dump-section .gopclntab=table prog
	dd if=/dev/zero of=table bs=8 seek=3 count=1 conv=notrunc status=none
	objcopy --update-section .gopclntab=table prog
	lacks "$(symbolize names prog <<<"$hot")" main.
	python3 -c "open('module', 'wb').write(bytes(8 * 22) + (0x$text).to_bytes(8, 'little'))"
	objcopy --add-section .go.module=module prog
	[ "$(name_at "$hot" prog)" = main.hot ]
}

@test "strict DWARF 2 gives lines outside .text" {
	printf 'int other(void) { return 1; }\nint main(void) { return 0; }\n' >main.c
	gcc -O2 -gdwarf-2 -gstrict-dwarf -o prog main.c
	contains "$(symbolize lines prog <<<"$(address_of prog main)")" main.c:2
}

@test "kept names give the same names, and say once how to keep lines" {
	need xz
	seq 1500 | sed 's/.*/static void f&(void) {} void (*p&)(void) = f&;/' >many.c
	mkdir kept
	for flags in -Wl,--build-id=none "many.c -O0 -rdynamic" -DMINI; do
		# shellcheck disable=SC2086
		compile gcc prog $flags
		{ addresses_in prog && objdump -d -j .plt prog | awk '/@plt>:/ { print $1 }'; } >addresses
		symbolize names prog <addresses >expected
		grep -q ' strtod@plt' expected
		[ "$flags" != -DMINI ] || add_mini_debug_info prog
		symbolize keep prog >"kept/$(symbolize id prog).names"
		symbolize names -k kept -n /gone prog <addresses 2>&1 | diff expected -
		[ "$flags" != -DMINI ] || continue
		run --separate-stderr -0 symbolize lines -k kept -n /gone prog <addresses
		[ "$(grep -c -- --keep-images=whole <<<"$stderr")" -eq 1 ]
	done
}

@test "a kept copy finds its debug file through the original's path" {
	need llvm-symbolizer
	compile gcc prog
	expect prog
	split_debug prog bin/.debug/prog.debug
	install -D prog "kept/$(symbolize id prog)"
	agrees -k kept -n "$PWD/bin/prog" prog
}

@test "a missing, changed or damaged binary gives one warning, and a deleted one none" {
	compile gcc prog
	compile gcc rebuilt -DHOT=other
	head -c 5000 prog >short
	mkfifo pipe
	addresses_in prog >addresses
	for row in "rebuilt:not the build" "short:cut short" "addresses:not an ELF" \
		"pipe:not a regular file" "absent:cannot find" "absent (deleted):"; do
		run --separate-stderr -0 symbolize names -n "$PWD/${row%:*}" prog <addresses
		[ "$(sort -u <<<"$output")" = "??" ]
		contains "$stderr" "${row#*:}"
		[ "${#stderr_lines[@]}" -eq "$([ -n "${row#*:}" ] && echo 1 || echo 0)" ]
	done
}

@test "without an ID the path is trusted, and a different time or an ambiguous name warns" {
	compile gcc prog -no-pie
	offset=$(objdump -dF prog | sed -n 's/.*<hot> (File Offset: \(.*\)):/\1/p')
	touch -d @1000 prog
	run --separate-stderr -0 symbolize offsets -m 1000 prog <<<"$offset"
	[[ $output == *" hot" && -z $stderr ]]
	run --separate-stderr -0 symbolize offsets -m 2000 prog <<<"$offset"
	[[ $output == *" hot" && $stderr == *"has been modified"* ]]
	install -D prog tree/a/prog
	install -D prog tree/b/prog
	run --separate-stderr -0 symbolize offsets -m 1000 -p tree -n /gone/prog prog <<<"$offset"
	[[ $output == "??" && $stderr == *"could be either"* ]]
	touch -d @1000 tree/b/prog
	contains "$(symbolize offsets -m 1000 -p tree -n /gone/prog prog <<<"$offset")" " hot"
}

@test "a module's sections are laid out as the kernel does, and its DWARF is relocated" {
	need xz zstd
	gcc -O2 -g -c -o module.o "$SOURCES/module.c"
	mkdir tree
	ld -r --build-id -o my.ko module.o
	size=$(nm -S my.ko | awk '/in_text/ { print $2 }')
	unlikely=$(printf %x $(((16#$size + 63) / 64 * 64 + 16)))
	for pack in cat:ko xz:ko.xz zstd:ko.zst gzip:ko.gz; do
		rm -f tree/*
		${pack%:*} <my.ko >"tree/my-module.${pack#*:}"
		[ "$(name_at 10 -t module -n my_module -p tree my.ko)" = in_text ]
		[ "$(name_at "$unlikely" -t module -n my_module -p tree my.ko)" = in_unlikely ]
		run -0 symbolize inlines -t module -n my_module -p tree my.ko <<<"$unlikely"
		[[ $output == *"mix.h:"*" scramble "*"module.c:21" ]]
	done
	[ "$(symbolize names -t module -n my_module my.ko <<<10 2>&1)" = "??" ]
}

@test "vmlinux is counted from _stext, and refused if it is another build" {
	echo 'void _stext(void) {}' >start.c
	for name in vmlinux other; do
		gcc -O2 -g -nostdlib -static -Wl,--build-id,-e,_stext,-Ttext=0x40000000 -o $name \
			"$SOURCES/module.c" start.c "$SOURCES/elsewhere.c" "-Delsewhere=in_$name"
	done
	address=$(address_of vmlinux in_vmlinux)
	offset=$(printf %x $((16#$address - 16#$(address_of vmlinux _stext))))
	run -0 symbolize offsets -t kernel -n vmlinux -d vmlinux vmlinux <<<"$offset"
	[[ $output == "${address:8} "*" in_vmlinux" ]]
	install -D vmlinux "root/usr/lib/debug/.build-id/$(build_id vmlinux | sed 's|..|&/|').debug"
	contains "$(symbolize offsets -t kernel -n vmlinux -r root vmlinux <<<"$offset")" in_vmlinux
	run -0 symbolize offsets -t kernel -n vmlinux -d other vmlinux <<<"$offset"
	[[ $output == *"not the build that was sampled"*"??" ]]
	[ "$(symbolize offsets -t kernel -n vmlinux -m 0 vmlinux <<<"$offset" 2>&1)" = "??" ]
	[ "$(symbolize offsets -t kernel -n vmlinux -m 0 -d vmlinux vmlinux <<<0 2>&1)" = "??" ]
}

@test "a function that the vDSO's exported one only jumps to has its name" {
	need clang ld.lld llvm-strip
	cat >vdso.c <<-'END'
		static __attribute__((noinline)) int body(int clock) { return clock * 7; }
		int __vdso_clock_gettime(int clock) { return body(clock); }
		int clock_gettime(int) __attribute__((weak, alias("__vdso_clock_gettime")));
		static __attribute__((noinline)) int shared(int clock) { return clock * 9; }
		int __vdso_time(void) { return shared(1); }
		int __vdso_getcpu(void) { return shared(2); }
	END
	mkdir kept
	for compiler in clang arm64_cc; do
		$compiler -fuse-ld=lld -Wl,--build-id -O2 -fPIC -shared -nostdlib -o vdso.so vdso.c
		llvm-strip -o "kept/$(build_id vdso.so)" vdso.so
		[ "$(name_at "$(address_of vdso.so body)" -t vdso -k kept vdso.so)" = __vdso_clock_gettime ]
		[ "$(name_at "$(address_of vdso.so shared)" -t vdso -k kept vdso.so)" = "??" ]
	done
}

@test "the files that an image lists are enough inside an archive" {
	need dwz dwp llvm-symbolizer
	for format in dwz dwo dwp; do
		mkdir built && cd built
		compile gcc prog -gdwarf-4
		expect prog
		[ $format != dwz ] || share_with_dwz prog "$PWD/common.dwz"
		[ $format = dwz ] || compile gcc prog -gdwarf-4 -gsplit-dwarf
		[ $format != dwp ] || { dwp -o prog.dwp ./*.dwo && rm ./*.dwo; }
		split_debug prog prog.debug
		symbolize files prog | while read -r path mirror kept; do
			install -D "$path" "../by-name/images/$kept"
			[ "$mirror" != - ] || mirror=/images/$kept
			install -D "$path" "../mirror$mirror"
		done
		mv prog addresses expected .. && cd .. && rm -r built
		agrees -a mirror -k mirror/images -n "$PWD/built/prog" prog
		agrees -a by-name -k by-name/images -n "$PWD/built/prog" prog
		rm -r mirror by-name
	done
}

@test "no name or link inside an archive leads out of it" {
	compile gcc prog -gsplit-dwarf
	hot=$(address_of prog hot)
	mkdir -p archive/{bin,images,real}
	ln -s "$PWD/prog" archive/bin/absolute
	ln -s ../../prog archive/bin/relative
	ln -s "$PWD/prog" "archive/images/$(symbolize id prog)"
	for path in /bin/absolute /bin/relative /../prog "$PWD/prog"; do
		[ "$(name_at "$hot" -a archive -k archive/images -n "$path" prog)" = "??" ]
	done
	cp prog archive/real/
	ln -s /real/prog archive/bin/inner
	[ "$(name_at "$hot" -a archive -n /bin/inner prog)" = hot ]
	lacks "$(addresses_in prog | symbolize inlines -a archive -n /bin/inner prog)" scramble
}

@test "debuginfod supplies the debug file, its dwz file, the binary and the source" {
	need debuginfod dwz llvm-symbolizer
	mkdir served
	compile gcc prog
	expect prog
	share_with_dwz prog "$PWD/served/common.dwz"
	split_debug prog served/prog.debug
	cp prog served/
	mv served/common.dwz served/moved.dwz
	start_debuginfod served
	agrees prog
	run --separate-stderr -0 symbolize files -n /gone prog
	contains "$output" "cache/$(build_id prog)/executable"
	cmp "$(addresses_in served/prog.debug elsewhere | symbolize source prog | head -1)" "$SOURCES/elsewhere.c"
}

@test "a debuginfod server that hangs is asked once" {
	compile gcc prog
	start_silent_server
	DEBUGINFOD_TIMEOUT=1 run --separate-stderr -0 symbolize files -n /gone prog
	[ "$(grep -c 'timed out' <<<"$stderr")" -eq 1 ]
	contains "$stderr" "progress: debuginfod: gone"
	# The cache must not take the time-out for the server's word that it has no such file.
	[ ! -e "cache/$(build_id prog)/debuginfo" ]
}
