#!/usr/bin/env bats
# The real binaries on a real PMU driver, in QEMU's ARM64 machine; also whatever changes a whole
# machine. doc/development.md says how to add a scenario.
load helpers

GUEST=$TESTS/guest
PATH=$PATH:/usr/sbin
OUT=${OPSCOPE_GUEST_RESULTS:-$BATS_FILE_TMPDIR/out}

why_no_guest() {
	local tool
	[ -z "${OPSCOPE_SANITIZED:-}" ] || { echo "the guest has a build of its own" && return; }
	[ ! -f "$TESTS/../config.status" ] || { echo "needs a separate build directory" && return; }
	for tool in qemu-system-aarch64 aarch64-linux-gnu-gcc apt-get cpio dpkg-deb fdtput mkfs.ext4; do
		command -v $tool >/dev/null || { echo "$tool is not installed" && return; }
	done
}

# A machine whose PMU counts but never interrupts, as under some hypervisors: its device tree names
# the wrong interrupt.
make_deaf_tree() {
	qemu-system-aarch64 -M virt,dumpdtb="$1" -cpu cortex-a57 -smp 1 -m 1024 -nodefaults \
		-display none 2>/dev/null
	fdtput -t x "$1" /pmu interrupts 1 5 104
}

# Sets DISKS to QEMU's options for an empty ext4 under each of these serial numbers.
make_disks() {
	local name file
	DISKS=()
	for name; do
		file=$BATS_FILE_TMPDIR/$name.ext4
		mkfs.ext4 -q -b 4096 "$file" 64M >/dev/null
		DISKS+=(-drive "if=none,id=$name,format=raw,cache=unsafe,file=${file//,/,,}"
			-device "virtio-blk-device,drive=$name,serial=$name")
	done
}

setup_file() {
	local work=$OPSCOPE_BUILD/guest packages exact
	NO_GUEST=$(why_no_guest)
	export NO_GUEST
	# Results that were kept are judged again, without a boot.
	[ -z "$NO_GUEST" ] && [ ! -d "$OUT" ] || return 0
	if ! packages=$("$GUEST/fetch" "${XDG_CACHE_HOME:-$HOME/.cache}/opscope/guest"); then
		NO_GUEST="Debian's ARM64 packages cannot be downloaded"
		return
	fi
	"$GUEST/build" "$packages" "$work"

	make_disks operf save dump
	"$GUEST/boot" "$work" "$GUEST/smp" "$OUT" "${DISKS[@]}"
	# Instructions are counted only with -icount, under which several CPUs miss overflows.
	"$GUEST/boot" "$work" "$GUEST/exact" "$BATS_FILE_TMPDIR/exact" -smp 1 -icount shift=0 3>&- &
	exact=$!
	make_deaf_tree "$BATS_FILE_TMPDIR/deaf.dtb"
	"$GUEST/boot" "$work" "$GUEST/deaf" "$OUT" -smp 1 -dtb "$BATS_FILE_TMPDIR/deaf.dtb" "${DISKS[@]}"
	wait $exact
	cp -r "$BATS_FILE_TMPDIR/exact/." "$OUT"
}

setup() {
	[ -z "$NO_GUEST" ] || skip "$NO_GUEST"
	enter_scratch
}

# results_of SCENARIO: goes to what it left, if it ran to its end.
results_of() {
	cd "$OUT/$1" || fail "$(cat "$OUT"/*.console)"
	[ "$(cat status)" -eq 0 ] || fail "the scenario failed:"$'\n'"$(tail -n 20 log)"
}

report() {
	opreport --session-dir=session "$@"
}

# count_of FILE EVENT, in the output of "ocount -b".
count_of() {
	awk -F, -v event="$2" '$1 == event { print $2 }' "$1"
}

# is_split LISTING: 60, 30 and 10%, each within five standard deviations.
is_split() {
	local name share total
	total=$(($(samples_of "$1" sixty) + $(samples_of "$1" thirty) + $(samples_of "$1" ten)))
	between $total 50 1e9 || fail "in:"$'\n'"$1"
	for name in sixty:0.6 thirty:0.3 ten:0.1; do
		share=${name#*:}
		# Periods vary, so the samples are worth about half as many equal ones.
		between "$(awk -v n="$(samples_of "$1" "${name%:*}")" -v total=$total -v p="$share" \
			'BEGIN { print (n - p * total) / sqrt(2 * total * p * (1 - p)) }')" -5 5 ||
			fail "deviations for ${name%:*} in:"$'\n'"$1"
	done
}

# ran_on CPU PROGRAM
ran_on() {
	between "$(samples_of "$(report -l "cpu:$1" "image:*/$2")" sixty)" 3 1e9 ||
		fail "no samples of $2 on CPU $1"
}

# are_complete FOLDED END WHOLE: there are stacks through END, and nearly all match WHOLE. The kernel
# copies no stack whose top page is absent.
are_complete() {
	local some all
	some=$(grep -E "$2" <<<"$1" | awk '{ sum += $NF } END { print sum + 0 }')
	all=$(grep -E "$3" <<<"$1" | awk '{ sum += $NF } END { print sum + 0 }')
	((some >= 3 && (some - all) * 50 <= some + 50)) ||
		fail "$all of $some samples match $3:"$'\n'"$(grep -E "$2" <<<"$1" | cut -c -300)"
}

MAIN='^[^;]+;_start;([^;]+;){1,2}main'

@test "ophelp finds the PMU, and lists only what it has" {
	results_of abilities
	grep -q '^Hardware events: *yes' check
	[ "$(cat default)" = CPU_CYCLES:0:0:1:1 ]
	grep -q '^CPU_CYCLES: ' list
	grep -q '^L1D_READ_ACCESS: ' list
	grep -q '^armv8_pmuv3/cpu_cycles/: ' list
	lacks "$(cat list)" $'\ncache-misses: '
	lacks "$(cat list)" $'\nL2D_CACHE_REFILL: '
	contains "$(cat unsupported)" "this CPU does not support it"
	contains "$(cat unimplemented)" "this CPU does not implement it"
}

@test "the daemon samples hardware cycles on every CPU" {
	results_of daemon
	contains "$(cat symbols)" "Counted CPU_CYCLES events"
	for cpu in 0 1 2 3; do
		ran_on $cpu interleaved
	done
}

@test "a known split between functions" {
	results_of daemon
	is_split "$(cat symbols)"
}

@test "the daemon's stacks are complete" {
	results_of daemon
	are_complete "$(report --merge=all --format=folded --no-inline)" ';(sixty|thirty|ten)[; ]' \
		"$MAIN;take_turns;(sixty|thirty|ten)[; ]"
}

@test "stacks through alloca, signals, the vDSO, a PLT and threads" {
	results_of stacks
	folded=$(report --format=folded --no-inline)
	are_complete "$folded" ';with_alloca;burn' "$MAIN;outer;with_alloca;burn"
	are_complete "$folded" ';handler;burn' "$MAIN;outer;interrupted;([^;]+;){1,3}handler;burn"
	are_complete "$folded" ';reads_clock;.*__kernel_clock_gettime' \
		"$MAIN;outer;reads_clock;.*__kernel_clock_gettime"
	are_complete "$folded" ';calls_stub;' "$MAIN;outer;calls_stub;"
	are_complete "$folded" ';thread_main;plain' '^shapes;[^[;]+;[^;]+;thread_main;plain'
}

@test "waits have their stacks, and wake-ups are told" {
	results_of wall
	folded=$(report --format=folded --no-inline event:OFF_CPU_TIME)
	are_complete "$folded" ';sleeps;' "$MAIN;mix;sleeps;"
	grep -q ';sleeps;.*nanosleep.*;\[runnable\] ' <<<"$folded"
}

@test "a session reports the same on the host" {
	results_of daemon
	diff symbols <(report -l --merge=all image:/workloads/interleaved)
}

@test "with a gap in the list of online CPUs, the online ones are sampled" {
	results_of hotplug
	for cpu in 0 2 3; do
		ran_on $cpu before
	done
}

@test "a CPU that comes back, or comes for the first time, is sampled" {
	results_of hotplug
	for cpu in 0 1 2 3; do
		ran_on $cpu after
	done
}

@test "ocount multiplexes ten events on seven counters, and scales them" {
	results_of multiplex
	contains "$(cat counts)" "Event counts (scaled)"
	time_ns=$(awk '$1 == "task-clock" { gsub(",", ""); print $2 }' counts)
	rows=0
	# QEMU's cycle counter runs at 1 GHz.
	while read -r _ count percent; do
		between "$percent" 40 90
		between $((${count//,/} * 100 / time_ns)) 85 110
		rows=$((rows + 1))
	done < <(grep -P '^\t(?!Event|task-clock|CPU_GHZ)' counts)
	[ "$rows" -eq 10 ]
	between "$(awk '$1 == "CPU_GHZ" { print $2 }' counts)" 0.85 1.1
}

@test "operf multiplexes them too, and the report shows their shares of the time" {
	results_of multiplex
	for n in 0 9; do
		run -0 --separate-stderr report -l "event:C$n"
		percent=$(sed -n 's/^Counted .*counted \([0-9.]*\)% of the time.*/\1/p' <<<"$output")
		between "$percent" 30 90
		is_split "$output"
	done
}

@test "multiplexed samples are scaled to the whole time" {
	results_of scaling
	# The loop takes 300 million cycles; unscaled, it would have about 210 samples.
	for n in 0 1 2 3 4 5 6 7 8 9; do
		between "$(samples_of "$(report -l "event:C$n")" loop)" 270 330
	done
}

@test "ocount counts instructions" {
	results_of instructions
	more=$(($(count_of long INST_RETIRED:0:0:1) - $(count_of short INST_RETIRED:0:0:1)))
	between $more 19990000 20010000
	# QEMU takes a cycle for each instruction.
	between "$(count_of ipc IPC)" 0.99 1.01
}

@test "a derived metric is recorded, and reported for each symbol" {
	results_of ratio
	run -0 --separate-stderr report -l
	contains "$output" IPC
	between "$(awk '$NF == "loop" { print $5 }' <<<"$output")" 0.8 1.25
}

@test "a module's samples are under its name" {
	results_of module
	between "$(awk '$3 ~ /^sha3_generic/ && $NF ~ /keccakf|sha3/ { sum += $1 } END { print sum }' \
		symbols)" 10 1e9
	diff symbols <(report -l)
}

@test "kernel samples resolve after a reboot to another base" {
	results_of reboot
	[ "$(cat base)" != "$(cat ../module/base)" ] || skip "the kernel has the same base again"
	diff symbols ../module/symbols
	grep -qE ' vmlinux .* chacha_' symbols
}

@test "hidden kernel addresses give one unnamed row, and the remedy" {
	results_of hidden_symbols
	[ "$(awk '$1 ~ /^[0-9]+$/ && $3 == "vmlinux" { print $NF }' symbols | sort -u)" = vmlinux ]
	contains "$(cat said)" kernel.kptr_restrict
	grep -q '^Kernel symbols: *no; kernel.kptr_restrict is 2' check
}

@test "an ordinary user can profile and count at perf_event_paranoid 2" {
	results_of ordinary_user
	contains "$(cat said)" perf_event_paranoid=1
	run -0 --separate-stderr report -l
	contains "$output" "Counted CPU_CYCLES events"
	is_split "$output"
	between "$(count_of counts CPU_CYCLES)" 1e7 1e12
	grep -q '^Own programs: *yes' check
	grep -q '^Kernel mode: *no; .*perf_event_paranoid=1' check
}

@test "refusals name the setting, and the command that changes it" {
	results_of ordinary_user
	contains "$(cat forbidden)" "kernel.perf_event_paranoid is 3"
	contains "$(cat forbidden)" '"sudo sysctl kernel.perf_event_paranoid=2"'
	contains "$(cat system-wide)" '"sudo sysctl kernel.perf_event_paranoid=0"'
	contains "$(cat other-user)" "task 1 is another user's"
}

@test "throttling is reported, and the default rate keeps within the limit" {
	results_of throttle
	contains "$(cat said)" kernel.perf_event_max_sample_rate
	run -0 opreport --session-dir=throttled -l
	contains "$output" throttled
	is_split "$output"
	run -0 report -l
	contains "$output" "at 250 Hz"
	between "$(samples_of "$output" sixty)" 3 1e9
}

@test "a counter that opens but never fires gives way to the timer" {
	results_of fallback
	between "$(count_of counts CPU_CYCLES)" 1e7 1e12
	contains "$(cat said)" "never fires"
	run -0 --separate-stderr report -l
	contains "$output" "Profiling through timer interrupt"
	is_split "$output"
}

@test "what operf, a save or a dump has acknowledged outlives a power loss on ext4" {
	local name
	results_of without_power
	results_of power_restored
	[ "$(cat recoveries)" -eq 3 ]
	for name in operf save dump; do
		diff "../without_power/$name.stacks" $name.stacks
		grep -Eq '^gone;(.*;)?(sixty|work)[ ;]' $name.stacks
	done
	diff dump.stacks restarted
	contains "$(cat added)" sixty
}
