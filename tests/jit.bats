#!/usr/bin/env bats
# JIT code from a scripted compiler, in each format. At 997 Hz, a millisecond is a sample.
# shellcheck disable=SC2016
load helpers
load jit

setup_file() {
	"${CC:-cc}" -O2 -g -D_GNU_SOURCE -o "$BATS_FILE_TMPDIR/emitter" "$WORKLOADS/jit/emitter.c" \
		-I"$OPSCOPE_PREFIX/include" -L"$AGENTS" -Wl,-rpath,"$AGENTS" -lopagent
}

setup() {
	[ "$(uname -m)" = x86_64 ] || skip "the scripted compiler emits x86-64"
	enter_scratch
	cp "$BATS_FILE_TMPDIR/emitter" .
	mkdir dumps
}

teardown() {
	rm -f gate
	if [ -d daemon ]; then opcontrol --session-dir=daemon --shutdown; fi
}

need_namespaces() {
	need_root
	unshare -mpf true || skip "needs namespaces"
}

# has NAME MS [SPEC...]: the symbol has about that many samples. Interrupts take some of its time.
has() {
	between "$(samples_of "$(opreport -l "${@:3}")" "$1")" $(($2 * 7 / 10)) $(($2 * 12 / 10 + 3))
}

record() {
	run -0 isolated operf "$@"
}

@test "an address that is used again goes to the method that was there" {
	for format in agent jitdump buffered; do
		record ./emitter "$format" load:f run:150 load:g run:40 load:h run:80 load:f run:30
		lacks "$output" warning
		has f 180
		has g 40
		has h 80
	done
	run -0 opreport -l
	contains "$output" "emitter [jit]"
	[ "$(grep -c ' f$' <<<"$output")" -eq 1 ]
}

@test "code that is replaced every few milliseconds is still told apart" {
	local steps=()
	for _ in $(seq 40); do steps+=(load:f run:9 load:g run:3); done
	record ./emitter agent "${steps[@]}"
	between "$(percent "$(rows_with ' f' 1 'lib-image:emitter [jit]')" \
		"$(rows_with ' ' 1 'lib-image:emitter [jit]')")" 66 82
}

@test "a dump from OProfile's library is split by the second" {
	record ./emitter oprofile load:f run:1100 load:g run:300
	between "$(samples_of "$(opreport -l)" f)" 800 1150
	between "$(samples_of "$(opreport -l)" g)" 210 550
}

@test "in a map the later entry wins" {
	record ./emitter map load:f run:50 load:g run:50 at:256 load:other run:50
	has g 100
	has other 50
	has f 0
}

@test "moved code keeps its name, and unloaded code loses it" {
	record ./emitter jitdump load:f run:50 move:512 run:50 at:0 load:g run:50
	has f 100
	has g 50
	record ./emitter agent load:f run:50 unload:now run:100
	has f 50
	run -0 opreport -l
	contains "$output" "some JIT code of emitter has no names"
}

@test "stacks pass through JIT frames, which are named as of the sample" {
	record ./emitter buffered load:f native:100 load:g native:50
	between "$(stacks_with '^emitter;_start;.*;main;.*;f;native_callee')" 70 123
	between "$(stacks_with '^emitter;_start;.*;main;.*;g;native_callee')" 35 63
}

@test "stacks do not multiply while other code keeps being compiled" {
	record ./emitter agent load:hot churn:400
	has hot 800
	between "$("$OPSCOPE_BUILD/tests/tools/jit_rows" oprofile_data/samples/current/*.odb)" 1 20
}

@test "code in a memfd, or in a region that splits and joins, keeps its names" {
	record ./emitter agent load:f run:40 protect:now run:40 memfd:code load:g run:60
	has f 80
	has g 60
	run -0 opreport
	[ "$(grep -c 'emitter \[jit\]' <<<"$output")" -eq 1 ]
}

@test "code in a region that grows has its names at once" {
	record ./emitter agent load:f run:20 grow:now load:g run:60 grow:now load:h run:60
	has g 60
	has h 60
}

@test "code in a buffer in the program's data has its name" {
	record ./emitter agent data:now load:f run:60
	has f 60
}

@test "an empty entry and a half-written record cost no complete one" {
	for format in jitdump map; do
		record ./emitter "$format" load:f empty:nothing run:60 half:cut
		has f 60
	done
}

@test "binutils accept the object" {
	record ./emitter jitdump load:f run:30 load:g run:30
	run -0 --separate-stderr readelf -aW --debug-dump=info,decodedline "$(objects)"
	[ -z "$stderr" ]
	run -0 objdump -d "$(objects)"
	[ "$(grep -c 'dec  *%rdi' <<<"$output")" -eq 2 ]
	run -0 addr2line -f -e "$(objects)" 0x70000004 0x70000000
	[ "$(xargs <<<"$output")" = "g script.txt:7 g script.txt:5" ]
}

@test "two processes merge, separate and compare" {
	record -t sh -c './emitter agent load:f run:100; ./emitter map at:64 load:f run:50'
	run -0 opreport -l --merge=all 'lib-image:emitter [jit]'
	[ "$(grep -c ' f$' <<<"$output")" -eq 1 ]
	has f 150 --merge=all
	record -t sh -c 'echo $$ >pid; exec ./emitter agent load:f run:50 at:64 load:new run:50'
	has f 50 "tgid:$(cat pid)"
	run -0 opreport -l --merge=all '{' session:previous '}' '{' '}'
	grep -E ' -[0-9.]+.* f$' <<<"$output"
	grep -E '\+\+\+.* new$' <<<"$output"
}

@test "an archive has the names and the code" {
	need oparchive
	record ./emitter agent load:f run:50 load:g run:100
	oparchive -o kept
	oparchive -o narrow lib-image:'*jit]'
	diff <(opreport -l lib-image:'*jit]') <(opreport -l archive:narrow)
	rm -r oprofile_data
	has g 100 archive:./kept
	run -0 opannotate -a -i f archive:./kept
	contains "$output" "%rdi"
}

@test "an object goes when its last session does" {
	record ./emitter agent load:f run:30
	record true
	has f 30 session:previous
	record true
	[ -z "$(objects)" ]
}

@test "code without a dump gets a hint" {
	record ./emitter none load:f run:50
	run -0 opreport -l
	contains "$output" "anon (tgid:"
	contains "$output" "the JIT code of emitter has no names"
}

@test "an object that cannot be used gets a warning, and no hint to make one" {
	record ./emitter agent load:f run:100
	truncate -s 10 "$(objects)"
	run -0 opreport -l
	contains "$output" "the JIT code of process"
	lacks "$output" "has no names"
}

@test "code that a forked child has inherited gets a hint that says so" {
	record ./emitter agent load:f fork:now run:30
	contains "$(opreport -l 2>&1)" "after fork(), a child has names only"
	record ./emitter agent load:f fork:now run:30 at:64 load:g
	contains "$(opreport -l 2>&1)" "a forked child ran its parent's code"
}

@test "a forked child of libopagent's caller, and bad arguments" {
	"${CC:-cc}" -o forker "$WORKLOADS/jit/forker.c" -I"$OPSCOPE_PREFIX/include" -L"$AGENTS" \
		-Wl,-rpath,"$AGENTS" -lopagent
	run -0 isolated sh -c 'for pid in $(./forker); do
		opjitconv -o "$pid.elf" "/tmp/.oprofile/jitdump/$pid.dump" && nm "$pid.elf" | cut -c20- | xargs
	done'
	[ "$output" = $'child\nafter_close parent' ]
}

@test "all of a program's handles write one dump, and an exec starts it afresh" {
	run -0 isolated sh -c 'sh -c "echo \$\$ >pid; exec ./emitter agent load:stale exec:agent \
		load:f open:also at:64 load:g open:close at:128 load:h" &&
		opjitconv -o code.elf "/tmp/.oprofile/jitdump/$(cat pid).dump" && nm code.elf | cut -c20- | xargs'
	[ "$output" = "f g h" ]
}

@test "the code from before an exec keeps its names" {
	record ./emitter agent load:before run:400 exec:agent load:after run:100
	lacks "$output" warning
	has before 400
	has after 100
}

@test "names that differ only by a class's address or a line pair in a differential" {
	record ./emitter agent 'load:A$$Lambda$1.0x00007f1000000a08.f()' run:30 \
		at:64 'load:hot a.js:1:13' run:30
	record ./emitter agent 'load:A$$Lambda$1.0x00007f2000000a08.f()' run:30 \
		at:64 'load:hot a.js:2:13' run:30
	run -0 opreport -l '{' session:previous '}' '{' '}'
	[ "$(grep -cE 'Lambda|a\.js' <<<"$output")" -eq 2 ]
	lacks "$(grep -E 'Lambda|a\.js' <<<"$output")" +++
}

@test "JIT code is listed where nothing matches, and is one word for op2calltree" {
	record ./emitter agent load:f run:50
	run -1 opreport lib-image:nothing
	contains "$output" "emitter [jit]"
	run -0 opreport -gdf
	contains "$output" 'emitter\x20[jit]'
}

@test "libopagent has OProfile's interface and needs only libc" {
	run -0 nm -D --defined-only "$AGENTS/libopagent.so.1"
	[ "$(grep -c ' T op_.*@@OPAGENT_1.0' <<<"$output")" -eq 7 ]
	run -0 readelf -d "$AGENTS/libopagent.so.1"
	contains "$output" "soname: [libopagent.so.1]"
	[ "$(grep NEEDED <<<"$output" | grep -vc 'libc\.so')" -eq 0 ]
}

# planted COMMAND: runs it in the process that then becomes the compiler. $map is its map.
planted() {
	echo '70000000 100 planted' >entries
	record sh -c 'map=/tmp/perf-$$.map; '"$1"'; exec ./emitter none load:f run:40'
}

@test "a map that is a link, a FIFO or another user's is refused" {
	need_namespaces
	planted 'cp entries $map'
	has planted 40
	for command in 'ln -s $PWD/entries $map' 'mkfifo $map' 'cp entries $map; chown 1234 $map' \
		'cp entries $map; ln $map $map.twin'; do
		planted "$command"
		contains "$output" ".map is not used for the JIT code of process"
		has planted 0
	done
}

@test "a map that an earlier process left is not used" {
	need_namespaces
	planted 'cp entries $map; touch -d "2 seconds ago" $map'
	has planted 0
}

@test "a pid that is used again gets nothing from the process before" {
	need_namespaces
	record unshare -pf --mount-proc sh -c 'for script in "map load:first" "map load:second" "none load:x"; do
		echo 49 >/proc/sys/kernel/ns_last_pid && ./emitter $script run:100 && sleep 0.05 || exit
	done'
	has second 100
	between "$(rows_with first 1)" 0 123
	between "$(rows_with 'anon (' 1)" 70 246
}

@test "a dump of an unknown version is refused by name" {
	need_namespaces
	printf 'jItO\007\0\0\0\060\0\0\0' >future
	planted 'mkdir -p /tmp/.oprofile/jitdump; cp future /tmp/.oprofile/jitdump/$$.dump'
	contains "$output" ".dump: it is a JIT dump of version 7"
}

@test "dumps are found in a container that is gone by the end" {
	need_namespaces
	for format in agent map jitdump; do
		cp "$AGENTS/libopagent.so.1" .
		LD_LIBRARY_PATH=. run -0 operf unshare -mpf sh -c 'mount -t tmpfs none /tmp &&
			mkdir /tmp/dumps && cp emitter libopagent.so.1 /tmp && cd /tmp &&
			exec ./emitter "$0" load:inner run:150' "$format"
		has inner 150
	done
}

@test "a map on a container's overlay is still taken once its process has ended" {
	need_namespaces
	mkdir layers root
	cp "$AGENTS/libopagent.so.1" .
	cat >contain <<-'END'
		mount -t tmpfs none layers && mkdir layers/{upper,work} &&
			mount -t overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work none root &&
			cp emitter libopagent.so.1 root/tmp && exec chroot root env -C /tmp "$@"
	END
	unshare -m bash contain true || skip "cannot mount an overlay on /"
	LD_LIBRARY_PATH=. run -0 operf unshare -m bash contain ./emitter map load:inner run:150
	lacks "$output" warning
	has inner 150
}

@test "a root with few capabilities gets JIT names, and keeps its session" {
	local rights
	need_root
	need setpriv
	umask 077
	for rights in +perfmon,+sys_admin +perfmon,+sys_admin,+chown,+setuid,+setgid; do
		run -0 isolated setpriv --bounding-set="-all,$rights" operf ./emitter agent load:f run:100
		has f 100
		[ -z "$(find oprofile_data ! -uid 0)" ]
	done
}

@test "a process in another time namespace is split at the right moment" {
	need_namespaces
	unshare -T true || skip "needs time namespaces"
	record unshare -Tf --monotonic 5000 ./emitter agent load:f run:100 load:g run:50
	has f 100
	has g 50
}

@test "conversion runs without root's rights" {
	need_root
	need strace
	printf '1000 10 f\n' >some.map
	strace -o trace true || skip "strace does not work here"
	strace -o trace -e trace=setresuid,pread64 opjitconv -o some.elf some.map
	run -0 grep -oE 'setresuid\(([1-9][0-9]*), \1, \1\) += 0|1000 10 f' trace
	[[ ${lines[0]} == setresuid* && ${lines[1]} == 1000* ]]
}

@test "the daemon converts on a dump and a save, and only what has changed" {
	need_namespaces
	opcontrol --session-dir=daemon --image="$PWD/emitter" --start
	isolated ./emitter jitdump load:f run:100 gate:gate load:g run:60 gate:gate &
	wait_until test -e gate
	opcontrol --session-dir=daemon --dump
	has f 100 --session-dir=daemon
	before=$(stat -c %i "$(objects daemon)")
	opcontrol --session-dir=daemon --dump
	[ "$(stat -c %i "$(objects daemon)")" = "$before" ]
	rm gate
	wait_until test -e gate
	opcontrol --session-dir=daemon --save=both
	has f 100 --session-dir=daemon session:both
	has g 60 --session-dir=daemon session:both
	rm gate
	wait $!
}

@test "a process that was running already has its dump found" {
	isolated sh -c 'echo $$ >pid; exec ./emitter jitdump load:old load:f gate:gate run:100' &
	wait_until test -e gate
	operf --pid="$(cat pid)" 2>log &
	wait_until grep -q started log
	rm gate
	wait $!
	has f 100
}

@test "opjitconv makes a session's objects again, and deletes the dumps" {
	run -0 isolated sh -c 'start=$(date +%s)
		operf sh -c "echo \$\$ >pid; exec ./emitter agent load:f run:50" || exit
		rm $(grep -l "script.txt" oprofile_data/images/* | xargs grep -L emitter.c)
		opreport -l | grep -q "anon (" &&
		opjitconv --non-root --delete-jitdumps oprofile_data "$start" "$(date +%s)" &&
		test ! -e "/tmp/.oprofile/jitdump/$(cat pid).dump"'
	has f 50
	run -1 opjitconv --session-dir=missing 0 1
	contains "$output" "cannot open the session directory missing"
}
