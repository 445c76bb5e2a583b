#!/usr/bin/env bats
# Profile specifications, classes and merging.
# shellcheck disable=SC2154

load helpers
load reports

# Each stack has a power of two, so a total says exactly which were selected.
setup_file() {
	cd "$BATS_FILE_TMPDIR" && build_tiler
	cp tiler other
	ln -s tiler link
	given app=tiler tgid=10 tid=10 cpu=0 comm=tiler cgroup=/system.slice/web.service
	stack 1 shade
	stack 2 libmix.so:blend
	given tid=11 cpu=1 "comm=[NET 0]"
	stack 4 shade
	given app=other tgid=20 tid=20 comm=a-very-long-nam cgroup=/user.slice
	stack 8 other:load_map
	given app= program=other
	stack 16 libmix.so:blend
	given event=MISSES count=500 mask=0x41
	stack 32 other:shade
	record
	given app=tiler
	stack 64 shade
	record saved
}

setup() {
	enter_scratch
	cd "$BATS_FILE_TMPDIR" || return
}

selects() {
	report --format=csv "${@:2}"
	[ "$(awk -F, '$2 == "application" { sum += $12 } END { print sum }' <<<"$output")" = "$1" ] ||
		fail "${*:2} did not select $1: $output"
}

@test "images are selected alike whatever separation was recorded" {
	selects 63
	selects 7 image:tiler
	selects 7 image:./link
	selects 56 "image:*/oth?r"
	selects 63 image:tiler,other
	selects 18 lib-image:libmix.so
	selects 16 image:other "lib-image:*.so"
	selects 23 tiler "$PWD/libmix.so"
	selects 40 image-exclude:tiler,libmix.so
	selects 58 lib-image-exclude:tiler
	selects 56 image:tiler image:other
	selects 61 -x
	cd / && selects 7 --session-dir "$BATS_FILE_TMPDIR/oprofile_data" tiler
}

@test "events and labels select samples" {
	selects 32 event:misses
	selects 63 Event:ALL
	selects 31 count:100000
	selects 32 unit-mask:0x41
	selects 3 cpu:0
	selects 7 tgid:010
	selects 60 "tid:11, 20"
	selects 4 "comm:[NET 0]"
	selects 3 "comm:t*"
	selects 56 comm:a-very-long-name-indeed
	selects 7 cgroup:/system.slice
	selects 7 cgroup:web.service
	selects 56 cgroup:/sys/fs/cgroup/user.slice/
	selects 63 cgroup:/
	selects 63 "host:ex*"
	refused "no samples match cgroup:/system" cgroup:/system
}

@test "sessions are chosen and pooled" {
	selects 64 session:saved
	selects 127 session:saved,current,saved
	selects 63 session:saved,current session-exclude:saved
	selects 64 session:./oprofile_data/samples/saved
	HOME=$PWD selects 63 "--session-dir=~/oprofile_data"
}

@test "mistakes in a specification get a suggestion, or a list of what there is" {
	refused "did you mean lib-image:x?" libimgae:x
	refused "did you mean tgid:3?" pid:3
	refused "cpu:0 is given twice" cpu:0 cpu:0
	refused "cpu" cpu:first
	refused "needs a value" event:
	refused "no samples match event:CYCELS" event:CYCELS
	contains "$stderr" "event: CYCLES, MISSES"
	contains "$stderr" "$(pwd -P)/libmix.so"
	refused "record with --separate=thread" session:saved tid:10
	refused "record with --wall" state:blocked
	refused "give --session-dir=oprofile_data" oprofile_data
	mkdir -p before/var/lib/oprofile
	touch run.tar.zst
	refused "give archive:before" before
	refused "give archive:run.tar.zst" --session-dir=nowhere run.tar.zst
}

@test "classes are columns along one axis" {
	report event:CYCLES -m tgid,lib
	output_is <<EOF
CPU: Example Chip, speed 2400 MHz (estimated)
Counted CYCLES events (Busy core cycles) with a unit mask of 0x00 (No unit mask) count 100000
Samples on CPU 0
Samples on CPU 1
            cpu:0|            cpu:1|
  samples|      %|  samples|      %|
------------------------------------
        2 66.6667        16 57.1429 libmix.so
        1 33.3333         4 14.2857 tiler
        0       0         8 28.5714 other
EOF
	report -l event:CYCLES -m cpu
	contains "$output" "thread ID of 11
Processes with a thread ID of 20
samples  %        samples  %        samples  %        image name               app name                 symbol name
2        66.6667  0              0  0              0  libmix.so                tiler                    blend
1        33.3333  4        100.000  0              0  tiler                    tiler                    shade"
	report event:CYCLES -m cpu,tid
	contains "$output" "          tgid:10|          tgid:20|"
	report -m all
	contains "$output" "    CYCLES:100000|       MISSES:500|"
	report -m all event:CYCLES --separate=cgroup
	contains "$output" "Processes in cgroup /user.slice"
	refused "use --merge=cpu" event:CYCLES
	refused "choose one with event:" -m tgid
}

@test "a pid that is used again is two processes, and unit masks merge" {
	given app=tiler tgid=5 started=1
	stack 1 shade
	given started=2
	stack 2 shade
	record pids
	report -ln session:pids
	[ "$output" = "1        100.000  2        100.000  shade" ]
	given app=tiler mask=1
	stack 1 shade
	given mask=2
	stack 2 shade
	record masks
	report -ln session:masks -m unitmask
	[ "$output" = "3        100.000  shade" ]
}
