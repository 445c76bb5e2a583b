#!/usr/bin/env bats
# opreport's summary and symbol listings, and what it says about samples that are missing.
# shellcheck disable=SC2154

load helpers
load reports

setup() {
	enter_scratch_with_tiler
}

@test "the image summary has the classic layout" {
	record_tiler
	given app=
	stack 50 kernel=vmlinux at=0
	record
	report
	output_is <<EOF
CPU: Example Chip, speed 2400 MHz (estimated)
Counted CYCLES events (Busy core cycles) with a unit mask of 0x00 (No unit mask) count 100000
    CYCLES:100000|
  samples|      %|
------------------
     1000 95.2381 tiler
	    CYCLES:100000|
	  samples|      %|
	------------------
	      700 70.0000 tiler
	      300 30.0000 libmix.so
       50  4.7619 vmlinux
EOF
	contains "$stderr" "Using $(pwd -P)/oprofile_data/samples/ for samples directory."
	report -n -% -f -t 5
	output_is <<EOF
     1000 95.2381 $(pwd -P)/tiler
	      700 66.6667 $(pwd -P)/tiler
	      300 28.5714 $(pwd -P)/libmix.so
EOF
}

@test "symbols have the classic layout, in any locale" {
	record_tiler
	LC_ALL=de_DE.UTF-8 COLUMNS=30 report -lwa --session-dir oprofile_data
	output_is <<EOF
CPU: Example Chip, speed 2400 MHz (estimated)
Counted CYCLES events (Busy core cycles) with a unit mask of 0x00 (No unit mask) count 100000
vma      samples  cum. samples  %        cum. %     image name               symbol name
$(address_of tiler shade) 600      600           60.0000  60.0000    tiler                    shade
$(address_of libmix.so blend) 300      900           30.0000  90.0000    libmix.so                blend
$(address_of tiler load_map) 100      1000          10.0000  100.000    tiler                    load_map
EOF
	[ -z "$stderr" ]
}

@test "details are shares of their symbol, with the lines that addr2line gives" {
	line_of() {
		printf '%-28s' "$(addr2line -s -e tiler "0x$(address_of tiler shade "$1")" | cut -d' ' -f1)"
	}
	record_tiler
	report -n -dg -i shade
	output_is <<EOF
$(address_of tiler shade) 600      100.000  $(line_of 0)shade
  $(address_of tiler shade 4) 450      75.0000  $(line_of 4 | xargs)
  $(address_of tiler shade 8) 150      25.0000  $(line_of 8 | xargs)
EOF
}

@test "sorting, thresholds and filters" {
	names() {
		report -n "${@:2}"
		[ "$(awk '{ print $NF }' <<<"$output" | xargs)" = "$1" ] || fail "${*:2} gave: $output"
	}
	record_tiler
	names "load_map blend shade" -lr
	names "blend load_map shade" -l --sort=symbol
	names "blend shade load_map" -l -s image
	names "blend shade load_map" --sort=VMA
	names "blend shade load_map" -l --sort=debug
	names "shade blend" -l -t 30%
	contains "$output" 60.0000
	names "blend load_map" -e shade
	contains "$output" 75.0000
	names "blend" -i "shade, blend" -e shade
	names "shade load_map" -lx
	names "" -i nothing
	contains "$stderr" "no row is left"
	names "" -i shaed
	contains "$stderr" "did you mean shade?"
}

@test "percentages go by weight, and counts in mean periods still add up" {
	given app=tiler count=0 period=1000
	stack 2 shade
	given period=250
	stack 2 load_map
	stack 2 main
	stack 2 libmix.so:blend
	record
	report -l
	contains "$output" "count 438"
	[ "$(share_of "$output" shade)" = 57.1429 ]
	[ "$(samples_of "$output" shade)" = 5 ]
	[ "$(awk '/^[0-9]/ { sum += $1 } END { print sum }' <<<"$output")" = 8 ]
}

@test "no sample leaves the totals for want of a name" {
	stir=$(address_of libmix.so stir)
	strip libmix.so
	touch libmix.so.nm
	given app=tiler
	stack 40 libmix.so:stir
	stack 30 file=tiler at=0x10000000
	stack 20 anon=anon at=0x7f00a010
	stack 6 kernel=vmlinux at=0
	stack 4 "unknown=[unknown]" at=0
	record
	report -ln
	output_is <<EOF
40       40.0000  libmix.so                libmix.so+$(printf '0x%x' "0x$stir")
30       30.0000  tiler                    $(pwd -P)/tiler
20       20.0000  anon (tgid:71 range:0x7f00a000-0x7f00c000) anon (tgid:71 range:0x7f00a000-0x7f00c000)
6         6.0000  vmlinux                  vmlinux
4         4.0000  [unknown]                [unknown]
EOF
	contains "$stderr" kernel.kptr_restrict
}

@test "two builds that ran under one path stay apart, and each can be chosen" {
	mkdir old
	record_tiler
	cp tiler old/
	build_tiler -Dshade=tint
	given app=tiler
	stack 1000 main tint
	record
	report -l -p old
	[ "$(samples_of "$output" shade)" = 600 ]
	[ "$(samples_of "$output" tint)" = 1000 ]
	new=tiler@$(readelf -n tiler | awk '/Build ID/ { print substr($3, 1, 8) }')
	report -n -x
	[ "${#lines[@]}" = 2 ]
	[ "${lines[0]}" = "     1000 58.8235 $new" ]
	report -ln "$new"
	[ "$output" = "1000     100.000  tint" ]
}

@test "--inline gives inlined functions their own rows" {
	given app=tiler
	for offset in {0..44}; do
		stack 1 "shade+$offset"
	done
	record
	report -l
	plain=$(samples_of "$output" shade)
	lacks "$output" scatter
	report --inline
	between "$(samples_of "$output" scatter)" 1 44
	[ $(($(samples_of "$output" shade) + $(samples_of "$output" scatter))) = "$plain" ]
}

@test "losses and throttling come with numbers and remedies" {
	given counter=received:1250 counter=dropped.ring_full:125 counter=dropped.idle:100 \
		counter=dropped.new_cause:25 counter=throttled:3 counter=no_mapping:7
	record_tiler
	report -l
	contains "$stderr" "125 samples were lost because the kernel's buffer was full (10% of 1250); lower"
	contains "$stderr" "25 samples were dropped (2% of 1250): new_cause"
	contains "$stderr" "3 times the kernel throttled"
	contains "$stderr" "7 samples are under [unknown]"
	lacks "$stderr" idle
	report --verbose=stats
	contains "$stderr" idle
}

@test "a multiplexed event is scaled, and a derived metric is shown for each symbol" {
	given app=tiler
	stack 400 shade
	stack 100 load_map
	given event=INSTRUCTIONS counter=time_enabled_ns:1000 counter=time_running_ns:250
	stack 200 shade
	stack 5 main
	given ratio=IPC
	record
	report -l
	output_is <<EOF
CPU: Example Chip, speed 2400 MHz (estimated)
Counted CYCLES events (Busy core cycles) with a unit mask of 0x00 (No unit mask) count 100000
Counted INSTRUCTIONS events (Busy core cycles) with a unit mask of 0x00 (No unit mask) count 100000 (scaled: counted 25.0% of the time)
samples  %        samples  %        IPC      symbol name
400      80.0000  800      97.5610  2.0000   shade
100      20.0000  0              0  0.0000   load_map
0              0  20        2.4390  -        main
EOF
	contains "$stderr" "INSTRUCTIONS had a counter 25.0% of the time"
	report -n
	contains "$output" " 1.6400 tiler"
}

@test "the ratio of an event that never happened is 0" {
	given app=tiler
	stack 10 shade
	given event=MISSES counter=received:0 ratio=MISS_RATE
	record
	report -ln
	[ "$output" = "10       100.000  0              0  0.0000     shade" ]
}

@test "each column of a metric follows its own merge rule" {
	for values in 5,70,100 6,40,30; do
		given event=HEAP count=0 column=blocks:count:0 column=largest:bytes:1 column=live:bytes:2 \
			app=tiler
		stack "$values" main shade
		[ "$values" != 5,70,100 ] || stack 1,9,8 load_map shade
		record
	done
	report -l
	contains "$output" "count 1 (in count)
blocks   %        largest       live          symbol name
12       100.000  70            38            shade"
}

@test "a damaged file is named and skipped" {
	record_tiler
	head -c 100 oprofile_data/samples/current/*.odb >cut.odb
	mv cut.odb oprofile_data/samples/current/
	report -l
	contains "$stderr" "current/cut.odb"
	[ "$(samples_of "$output" shade)" = 600 ]
	rm oprofile_data/samples/current/[0-9]*
	refused "no sample file in"
}

@test "with no samples it says what to run" {
	refused "operf COMMAND" --session-dir=nowhere
	mkdir -p oprofile_data/samples/current
	refused "opcontrol --dump"
	record_tiler saved
	refused "session:saved" session:svaed
}

@test "an unreadable session says who may read it" {
	need_root
	need setpriv
	record_tiler
	chmod 750 oprofile_data/samples
	chown 1:1 oprofile_data/samples
	run -1 setpriv --bounding-set=-dac_override,-dac_read_search opreport
	contains "$output" "only $(id -nu 1) and members of the group $(getent group 1 | cut -d: -f1) may"
}

@test "bad options name their cause" {
	record_tiler
	refused "did you mean --symbols" --symbol
	refused "from 0 to 100" -t 101
	refused "choose from sample" --sort=size
	refused "choose from cpu" --merge=everything
	refused "choose from text" --format=yaml
	refused "choose from callees, callers" --tree=up
	refused "need two profiles" --fail-above=5
	report --help
	contains "$output" Examples:
	report -v
	contains "$output" "opreport: oprofile "
}

@test "smart demangling shortens the standard library, and takes a user's patterns" {
	need g++
	printf '%s\n' '#include <map>' '#include <string>' \
		'namespace app { void fill(std::map<std::string, int> &) {} }' 'int main() {}' >prog.cc
	g++ -o prog prog.cc
	mangled=$(nm prog | awk '/3app4fill/ { print $3 }')
	export PROGRAM=prog
	given app=prog
	stack 1 "$mangled+1"
	record
	report -ln -D none
	contains "$output" "  $mangled"
	report -n -i app::fill
	contains "$output" "std::allocator"
	report -n -i "$mangled" -D smart
	contains "$output" "  app::fill(std::map<std::string, int>&)"
	mkdir "$HOME/.oprofile"
	printf '# Ours.\r\n"std::map<std::string, ([a-z]+)>" = "dict<\\1>"\r\n' >"$HOME/.oprofile/stl.pat"
	report -ln --demangle=smart
	contains "$output" "  app::fill(dict<int>&)"
	echo '"(" = ""' >bad.pat
	refused "bad.pat:1: bad regular expression" --demangle-patterns=bad.pat
}

@test "a real recording adds up in every view, while it runs and afterwards" {
	has_sixty() {
		opreport -l 2>/dev/null | grep -q sixty
	}
	build split
	mkfifo hold
	operf sh -c './split 400; read -r _ <hold' 2>/dev/null 3>&- &
	wait_until has_sixty
	echo >hold
	wait $!
	report -n -x split
	total=$(awk '{ print $1 }' <<<"$output")
	for view in -l -c -d --inclusive; do
		report -n -x split "$view"
		[ "$(awk -v n="$([ "$view" = -d ] && echo 2 || echo 1)" \
			'/^[0-9]/ { sum += $n } END { print sum }' <<<"$output")" = "$total" ]
	done
	report -x split --format=folded
	[ "$(awk '{ sum += $NF } END { print sum }' <<<"$output")" = "$total" ]
	contains "$output" ";main;sixty;spin_ms "
}

@test "a derived metric of a real recording is shown for each symbol" {
	build split
	operf -e FAULT_RATE ./split 100 2>/dev/null
	report -l
	contains "$output" FAULT_RATE
	[[ $(awk '$NF == "sixty" { print $5 }' <<<"$output") == [0-9]*.[0-9]* ]]
}
