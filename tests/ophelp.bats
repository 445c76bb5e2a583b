#!/usr/bin/env bats
load helpers

need_counting() {
	ophelp --check >abilities 2>&1 || skip "this user may not count events"
}

need_x86_tables() {
	ophelp -c skl -r >/dev/null 2>&1 || skip "libpfm4's x86 tables are missing"
}

names_in() {
	sed -n 's/: (counter: all)$//p' <<<"$1"
}

@test "the list has OProfile's layout" {
	run -0 --separate-stderr ophelp
	[ "${lines[0]}" = "oprofile: available events for CPU type \"$(ophelp -r)\"" ]
	contains "$output" $'\npage-faults: (counter: all)\n\tPage faults; also called faults (min count: 1)\n'
}

@test "unit masks are listed with their names and the default" {
	need_x86_tables
	run -0 ophelp --cpu-type=skl --search=UOPS_ISSUED
	contains "${lines[0]}" '"Intel Skylake"'
	contains "$output" $'\n\tUnit masks (default 0x1)\n\t----------\n\t0x01: (name=ANY) '
}

@test "OProfile's CPU types name libpfm4's models" {
	need_x86_tables
	[ "$(ophelp -r -c i386/core_2)" = "$(ophelp -r -c core)" ]
	run -0 ophelp -r -c x86-64/family15h
	contains "$output" Fam15h
}

@test "ocount can count every event in the list" {
	need_counting
	for name in $(names_in "$(ophelp)" | grep -v '/\|::' | head -n 60); do
		ocount -e "$name" true >/dev/null
	done
	contains "$(names_in "$(ophelp --all)")" $'\nbranch-misses\n'
}

@test "it lists the generic events that perf stat can count, and no others" {
	need perf
	need_counting
	events=cycles,instructions,branches,cache-misses,LLC-loads,dTLB-loads,task-clock,page-faults
	perf stat -x, -o theirs -e $events true || skip "perf does not work here"
	names_in "$(ophelp)" >ours
	for event in ${events//,/ }; do
		if grep -E "[,/]${event}[,/:]" theirs | grep -qv '^<not supported>'; then
			grep -qx "$event" ours
		else
			run -1 grep -qx "$event" ours
			run -1 ophelp -e "$event"
			[[ $output =~ hypervisor|CPU ]]
		fi
	done
}

@test "a search needs every word, in any letter case" {
	run -0 ophelp -s 'FAULTS storage'
	contains "$output" major-faults:
	lacks "$output" minor-faults:
	run -1 ophelp -s zzzzzz
	contains "$output" "no event matches"
}

@test "tracepoints are listed and searched on request" {
	need_counting
	grep -q '^Tracepoints: *yes' abilities || skip "tracefs is out of reach"
	lacks "$(ophelp)" sched:sched_switch
	contains "$(ophelp -t)" $'\nsched:sched_switch: (counter'
	contains "$(ophelp -s sched_switch)" $'\nsched:sched_switch: (counter'
	run -1 ophelp sched:sched_swich
	contains "$output" sched:sched_switch
}

@test "the XML holds the same events, and users' text stays text" {
	need_x86_tables
	need python3
	mkdir mine
	printf 'ODD = cs : <b> & "q" \001\377\n' >mine/odd.events
	export OPROFILE_EVENTS_DIR=$PWD/mine
	ophelp -c skl -X >list.xml
	python3 - >names <<-'END'
		import xml.etree.ElementTree as tree
		root = tree.parse("list.xml").getroot()
		assert (root.tag, root.get("schemaversion")) == ("help_events", "2.0")
		assert "Skylake" in root.find("header").get("title")
		events = {event.get("event_name"): event for event in root.iter("event")}
		assert events["ODD"].get("desc") == r'<b> & "q" \x01\xff'
		assert events["cycles"].get("min_count") == "6000"
		masks = events["UOPS_ISSUED"].find("unit_masks")
		assert masks.get("default") == "1" and masks.get("category") in ("exclusive", "bitmask")
		assert {mask.get("name"): mask.get("mask") for mask in masks}["SLOW_LEA"] == "32"
		print("\n".join(events))
	END
	diff names <(names_in "$(ophelp -c skl | LC_ALL=C tr -d '\377')")
}

@test "codes and masks" {
	need_x86_tables
	[ "$(ophelp -c core CPU_CLK_UNHALTED)" = 60 ]
	[ "$(ophelp -c skl mem_load_retired)" = 209 ]
	[ "$(ophelp -c skl -u UOPS_ISSUED:100000)" = 1 ]
	[ "$(ophelp -c skl -u UOPS_ISSUED:100000:0x20)" = 32 ]
	[ "$(ophelp -c skl -u -i UOPS_ISSUED:stall_cycles)" = STALL_CYCLES ]
	[ "$(ophelp -c skl -E UOPS_ISSUED:100000:stall_cycles)" = $((1 << 24 | 1 << 23)) ]
	[ "$(ophelp -c skl -E UOPS_ISSUED:100000:slow_lea)" = 32 ]
	[ "$(ophelp -c skl -d)" = CPU_CLK_UNHALTED:0:0:1:1 ]
}

@test "--check-events validates, and numbers the counters" {
	[ "$(ophelp -e page-faults:1 cs:10:0:1:1)" = "0 1 " ]
	[ "$(ophelp --check-events --ignore-count page-faults:0:0:1)" = "0 " ]
	[ "$(ophelp -e "$(ophelp -d)")" = "0 " ]
	run -1 ophelp -e TIMER:100
	contains "$output" "at least 10000"
	need_x86_tables
	ophelp -c skl -e --callgraph=0 CPU_CLK_UNHALTED:6000
	run -1 ophelp -c skl -e --callgraph=8 CPU_CLK_UNHALTED:6000
	contains "$output" 90000
}

@test "--check agrees with what works" {
	need_counting
	if ocount -e cycles true; then
		grep -q '^Hardware events: *yes' abilities
	else
		grep -qE '^Hardware events: *no; .*(hypervisor|driver|CPU)' abilities
		grep -q '^Default event: *TIMER' abilities
	fi
	if ocount -s -e cs -i 100:1; then
		grep -q '^Whole system: *yes' abilities
	else
		grep -q '^Whole system: *no; .*perf_event_paranoid=0' abilities
	fi
}

@test "a seccomp filter is named as the cause" {
	build without_perf_events
	./without_perf_events true || skip "seccomp filters are not available"
	run -1 ./without_perf_events ophelp --check
	contains "$output" "seccomp"
	contains "$output" "--cap-add PERFMON"
}

@test "a moved installation finds its tables" {
	mkdir -p moved/bin moved/share/opscope
	cp "$(command -v ophelp)" moved/bin
	cp -r "$OPSCOPE_PREFIX/share/opscope/events" moved/share/opscope
	echo 'MOVED = cs' >>moved/share/opscope/events/aliases.events
	[ "$(moved/bin/ophelp -e MOVED FAULT_RATE)" = "0 1 2 " ]
}

@test "users' definitions replace the installed ones, and their errors name the line" {
	mkdir -p ~/.oprofile/events
	printf 'ipc = cs / faults : Mine\r\n' | iconv -t UTF-16 >~/.oprofile/events/a.events
	contains "$(ophelp -s mine)" $'ipc: (counter: all)\n\tMine; derived from cs and faults'
	printf '# Note\nbroken\n' >~/.oprofile/events/b.events
	run -1 ophelp
	contains "$output" "b.events:2: expected NAME = EVENT"
}

@test "bad requests" {
	while IFS='|' read -r message options; do
		# shellcheck disable=SC2086
		run -1 ophelp $options
		contains "$output" "$message"
	done <<-'END'
		context-switches|context-swiches
		CPU type|-c z80
		no event was given|-e
		one thing at a time|-r -d
		only one event|cs faults
		--search=cs|-X cs
		did you mean --xml|--xlm
	END
}
