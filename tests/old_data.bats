#!/usr/bin/env bats
# Reading the sessions and archives that OProfile wrote, and converting them with opimport.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154
load helpers
load reports
load old_data

setup() {
	enter_scratch
	need_python
	build_tiler -Wl,-z,separate-code
}

unpack_specimen() {
	SPECIMEN=$TESTS/../../shared/oprofile
	[ -d "$SPECIMEN" ] || skip "no archive that OProfile made is at hand"
	tar xf "$SPECIMEN/archive.tar.gz"
}

data_rows() {
	sed -e '/^Counted /d' -e 's,/opt/demo/archive,,' "$@" | tr -s ' '
}

# A kernel and a module, each with two functions of 32 bytes.
build_kernel() {
	printf '%s\n' .text '.type F1,@function; F1: .skip 32; .size F1,32' \
		'.globl _stext; _stext:' '.type F2,@function; F2: .skip 32; .size F2,32' >code.s
	mkdir -p modules
	sed 's/F1/start_kernel/g; s/F2/schedule/g' code.s | as -o kernel.o
	ld -e _stext -Ttext=0x81000000 -o vmlinux kernel.o
	sed 's/F1/disk_read/g; s/F2/disk_write/g' code.s | as -o modules/fast-disk.ko
}

@test "OProfile's own archive gives OProfile's reports, also from the tar file and converted" {
	local archive name flags event
	unpack_specimen
	opimport -o converted archive
	for archive in archive "$SPECIMEN/archive.tar.gz" converted; do
		while read -r name event flags; do
			# shellcheck disable=SC2086
			report "archive:$archive" "event:$event" $flags
			diff -u <(data_rows "$SPECIMEN/expected/$name.txt") <(data_rows <<<"$output")
			[ -z "$stderr" ]
		done <<-EOF
			summary all
			l all -l
			l-w-a CPU_CLK_UNHALTED -l -w -a
			gdf CPU_CLK_UNHALTED -gdf
			c CPU_CLK_UNHALTED -c
			cgf CPU_CLK_UNHALTED -cgf
		EOF
	done
	views archive:archive event:CPU_CLK_UNHALTED >before
	views archive:converted event:CPU_CLK_UNHALTED | diff -u before -
}

@test "every format of every machine is read, with its abi file and without" {
	for MACHINE in x86-64 i386 arm ppc ppc64; do
		for FORMAT in 0x11 0x12 0x13; do
			echo "$MACHINE $FORMAT"
			rm -rf oprofile_data
			record_old_tiler
			report -l --session-dir=oprofile_data
			rows_are 600:shade 300:blend 100:load_map
			contains "$output" "speed 2400 MHz"
			[ -z "$stderr" ]
			old abi oprofile_data/abi
			opreport -l --session-dir=oprofile_data 2>&1 | output_is
		done
	done
}

@test "arcs make a call graph, and views that need stacks say that there are none" {
	record_old_tiler
	report -c
	grep -A1 '^  300 .* shade$' <<<"$output" | grep '^300 .* blend$'
	report --format=folded
	contains "$stderr" "only arcs"
}

@test "the CPU goes by the numbers of the file's release, and the timer has its own line" {
	FORMAT=0x12 old cpu_type=69 "$(in_tiler tiler)" "$(key tiler shade):1"
	report
	contains "$output" "CPU: Intel Sandy Bridge"
	old cpu_type=69 "$(in_tiler tiler)" "$(key tiler shade):1"
	report
	contains "$output" "CPU: AMD64 generic"
	LEAF=TIMER.0.0.all.all.all CURRENT=oprofile_data/samples/timer record_old_tiler
	report -l session:timer
	contains "$output" "Profiling through timer interrupt"
	rows_are 600:shade 300:blend 100:load_map
}

@test "processes, threads and CPUs are kept apart" {
	old "$(LEAF=CYCLES.100000.0.7.8.0 in_tiler tiler)" "$(key tiler shade):5" \
		"$(LEAF=CYCLES.100000.0.7.9.1 in_tiler tiler)" "$(key tiler load_map):3"
	report -l tid:9
	rows_are 3:load_map
	report -l cpu:0
	rows_are 5:shade
	report -l tgid:7 --merge=tid,cpu
	rows_are 5:shade 3:load_map
}

@test "offsets from the start of the mapping, as operf before 1.4 wrote them, are recognized" {
	MAPPED_FROM=$((0x1000)) record_old_tiler
	report -l
	rows_are 600:shade 300:blend 100:load_map
	report -c
	grep -A1 '^  300 .* shade$' <<<"$output" | grep '^300 .* blend$'
}

@test "offsets that fit both readings get no name until something decides" {
	printf '%s\n' .text '.type low,@function; low: .skip 4096; .size low,4096' \
		'.type high,@function; high: .skip 4096; .size high,4096' | as -o wide.o
	ld -shared -z separate-code -o wide.so wide.o
	old "$(in_tiler wide.so)" "$(key wide.so low):9"
	report -l
	rows_are "9:$PWD/wide.so"
	contains "$stderr" "opimport --offsets=file"
	opimport --offsets=file -o new oprofile_data
	report -l --session-dir=new
	rows_are 9:low
	opimport --offsets=mapping -o early oprofile_data
	report -l --session-dir=early
	rows_are 9:high

	FORMAT=0x12 old "$(in_tiler wide.so)" "$(key wide.so low):9"
	touch oprofile_data/samples/operf.log
	report -l
	rows_are 9:high
	old "$(in_tiler wide.so)" "$(key wide.so low):9" "$(in_tiler tiler)" "$(key tiler shade):1"
	report -l
	rows_are 9:low 1:shade
}

@test "offsets that would fall inside instructions or between functions rule a reading out" {
	local from
	printf '%s\n' .text '.type low,@function; low: .skip 4096,0x90; .size low,2048' \
		'.type high,@function; high: .skip 2048; .skip 2048,0x90; .size high,4096' | as -o wide.o
	ld -shared -z separate-code -o wide.so wide.o
	[ "$(uname -m)" = x86_64 ] || skip "needs x86 code"
	from=$(key wide.so low 0)
	old "$(in_tiler wide.so)" $((from + 4)):5 $((from + 8)):4
	report -l
	rows_are 9:low
	old "$(in_tiler wide.so)" $((from + 3000)):5 $((from + 3004)):4
	report -l
	rows_are 9:high
}

@test "a vmlinux, modules and no-vmlinux are read, and survive conversion and archiving" {
	local dir
	build_kernel
	old is_kernel=1 "$(in_tiler vmlinux)" 4:60 36:40 "$(in_tiler '{kern}/fast_disk')" 4:30 36:20 \
		"$(in_tiler '{kern}/no-vmlinux')" 0xffffffff81000010:10 \
		is_kernel=0 cg_to_is_kernel=1 "$(in_tiler tiler '{root}/fast_disk')" \
		"$(key tiler shade),4:30"
	report -l
	rows_are 60:start_kernel 50:/fast_disk 40:schedule 10:/no-vmlinux
	contains "$stderr" "cannot find fast_disk"
	report -c -p modules
	grep -A1 '^  30 .* shade$' <<<"$output" | grep '^30 .* disk_read$'
	opimport -p modules -o new oprofile_data
	oparchive -p modules -o archive
	rm -r vmlinux modules
	for dir in --session-dir=new archive:archive; do
		report -l "$dir"
		rows_are 60:start_kernel 40:schedule 30:disk_read 20:disk_write 10:/no-vmlinux
	done
}

@test "/proc/kallsyms has names only from a copy that the user points to" {
	old is_kernel=1 "$(in_tiler '{root}/proc/kallsyms')" 4:5 0x24:3 0x64:1
	report -l
	rows_are 9:/proc/kallsyms
	contains "$stderr" '"kallsyms"'
	mkdir saved
	printf 'ffffffff810000%s\n' '00 T _stext' '00 T startup' '20 t schedule' '40 T _etext' \
		'50 D data' $'60 t in_module\t[disk]' '90 D _end' >saved/kallsyms
	oparchive -p saved -o archive
	report -l archive:archive
	rows_are 5:startup 3:schedule 1:/proc/kallsyms
	sed -i 's/^[0-9a-f]*/0000000000000000/' saved/kallsyms
	report -l -p saved
	rows_are 9:/proc/kallsyms
}

@test "anonymous code is named by its .jo file, and otherwise by its range" {
	local range='{anon:anon}/71.0x7f0000a000.0x7f0000c000' source
	old anon_start=0xa000 "$(in_tiler "$range")" 4:5 36:3
	report -l
	contains "$output" "anon (tgid:71 range:0x7f0000a000-0x7f0000c000)"
	build_kernel
	objcopy --change-section-address .text=0x7f0000a000 modules/fast-disk.ko \
		"$CURRENT/{root}$PWD/tiler/{dep}/{anon:anon}/71.jo"
	cp -a oprofile_data copy
	opimport -o new oprofile_data
	oparchive -o archive
	rm -r oprofile_data
	for source in --session-dir=copy --session-dir=new archive:archive; do
		report -l "$source"
		rows_are 5:disk_read 3:disk_write
		report "$source"
		contains "$output" " 71.jo"
	done
}

@test "a binary that has changed gets a warning" {
	record_old_tiler
	touch -d 2001-01-01 libmix.so
	report -l
	contains "$stderr" "libmix.so has been modified"
}

@test "losses and throttling are reported, also after conversion" {
	record_old_tiler
	mkdir -p "$CURRENT"/stats/{cpu0,cpu1,throttled}
	echo 1000 | tee "$CURRENT"/stats/cpu{0,1}/sample_received
	echo 10 | tee "$CURRENT"/stats/cpu{0,1}/sample_lost_overflow
	echo 0 >"$CURRENT/stats/event_lost_overflow"
	touch "$CURRENT/stats/throttled/CYCLES"
	opimport -o new oprofile_data
	for dir in oprofile_data new; do
		report --session-dir=$dir
		contains "$stderr" "20 samples were dropped (1% of 2000): sample_lost_overflow"
		contains "$stderr" throttled
		lacks "$stderr" event_lost_overflow
	done
}

@test "archives of both layouts are read, with the statistics wherever they are" {
	record_old_tiler
	mkdir -p "$CURRENT/stats" "archive$PWD" archive/var/lib/oprofile/samples
	echo 7 >"$CURRENT/stats/lost_no_mapping"
	mv tiler libmix.so oprofile_data "archive$PWD"
	rmdir archive/var/lib/oprofile/samples
	report -l archive:archive --session-dir="$PWD/oprofile_data"
	rows_are 600:shade 300:blend 100:load_map
	(cd home && opreport -l archive:../archive) | output_is

	mkdir -p archive/var/lib/oprofile/samples/current
	mv "archive$PWD/$CURRENT/{root}" archive/var/lib/oprofile/samples/current
	report -l archive:archive --session-dir="$PWD/oprofile_data"
	rows_are 600:shade 300:blend 100:load_map
	contains "$stderr" "7 samples were dropped"
}

@test "a damaged file is named and skipped, and a copy remembers" {
	local damage file
	file=$(in_tiler libmix.so)
	for damage in 'truncate -s 1000' 'truncate -s 0' 'truncate -s 2G' 'cp tiler' \
		'ln -sf /dev/zero' mkfifo; do
		rm -f "$file"
		record_old_tiler
		[ "$damage" != mkfifo ] || rm "$file"
		$damage "$file"
		report -l
		rows_are 600:shade 100:load_map
		contains "$stderr" "$file: "
	done
	opimport -o new oprofile_data
	report --session-dir=new
	contains "$stderr" "1 damaged"
	find oprofile_data -type f -exec truncate -s 9 {} +
	refused "no sample file"
}

@test "opimport converts every session, and reports are the same" {
	MACHINE=ppc FORMAT=0x11 record_old_tiler
	CURRENT=oprofile_data/samples/previous MAPPED_FROM=$((0x1000)) record_old_tiler
	opimport -o new oprofile_data
	[ -z "$(find new -name '{root}')" ]
	for session in current previous; do
		views session:$session >before
		views session:$session --session-dir=new | diff -u before -
	done
	opimport -o one oprofile_data/samples/previous
	views --session-dir=one | diff -u before -
	run -1 opimport -o new oprofile_data
	contains "$output" "not an empty directory"
}

@test "a tree whose files are converted one by one reads the same, even with the foreign abi file" {
	local file
	build_kernel
	for MACHINE in arm ppc64; do
		FORMAT=0x11
		rm -rf oprofile_data native
		record_old_tiler
		old anon_start=0x7f0000a000 "$(in_tiler '{anon:anon}/71.0x7f0000a000.0x7f0000c000')" 4:5 \
			anon_start=0 cg_to_is_kernel=1 "$(in_tiler tiler vmlinux)" "$(key tiler shade),36:9"
		old abi oprofile_data/abi
		while read -r file; do
			opimport -a oprofile_data/abi -o "native/${file#*/}" "$file"
		done < <(find "$CURRENT" -type f)
		cp oprofile_data/abi native
		report -c --session-dir=native
		contains "$output" schedule
		opreport -c | sed '1s/,.*//' | output_is
	done
	file=$(find native -path '*{anon*' -type f)
	[ "$(od -An -tx8 -j64 -N8 --endian=little "$file")" = " 0000007f0000a000" ]
}

@test "opimport's one-file form has OProfile's exit statuses" {
	old ./in 4:1
	old abi abi
	run -1 opimport -a abi -o out in
	contains "$output" --force
	run -1 opimport -a missing -o out in
	contains "$output" "abi file missing"
	run -1 opimport -a abi -f -o out in in
	run -1 opimport -a abi -f -o out tiler
	run -0 opimport -a abi -o out 71.jo
	[ ! -e out ]
	chmod 600 in
	opimport -V -f -a abi -o out in
	[ "$(stat -c '%a %s' out)" = "600 $(stat -c %s in)" ]
}
