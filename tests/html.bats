#!/usr/bin/env bats
# The HTML report and the SVG flame graph, in Chromium. viewer/visits.py has what is done there.
# shellcheck disable=SC2154
load helpers
load reports
load old_data
load jit

setup() {
	enter_scratch_with_tiler
}

visit() {
	need chromium
	need_python
	PYTHONPATH=$TESTS/../bench "$PYTHON" -B "$TESTS/viewer/visits.py" "$@"
}

# As record_tiler, but shade calls blend from code that is not inlined.
record_plain() {
	given app=tiler
	stack 600 main shade+8
	stack 300 main shade+9 libmix.so:blend
	stack 100 main+8 load_map
	record "$@"
}

# titles_are ARGUMENT... <TEXT: the first lines of the tooltips in that picture, row by row.
titles_are() {
	opreport --format=svg "$@" >titled.svg
	xmllint --noout titled.svg
	output=$(sed -n 's/^<svg x.*<title>\([^&<]*\).*/\1/p' titled.svg)
	output_is
}

@test "by mouse and by keyboard, with the view in the fragment and no other file" {
	record_plain
	report -o report.html
	visit by_mouse,by_keyboard
}

@test "a range on the time strip narrows the other panels, and a differential has no strip" {
	record_night
	report -o report.html
	report -o change.html '{' until:@1773457260 '}' '{' since:@1773457260 '}'
	visit by_time
}

@test "each kind of code has a colour, on which long names too can be read, in light and dark" {
	given app=tiler
	stack 5 main libmix.so:blend script=game.lua name=update anon=anon at=0x7f00a010 \
		kernel=vmlinux at=0
	record
	report -o report.html
	given app=tiler script=a.cc
	local long name
	long=$(printf 'std::pair<int, long>, %.0s' {1..20})int
	for name in "bool std::operator< <$long>(int)" "std::less<$long>::operator()(int) const" \
		"sort<main()::<lambda(int)>, $long>" "run($long)::{lambda()#1}::operator()() const" \
		"Grid<$long>::operator[](std::string&&)" "<Vec<T> as Drop>::drop($long)"; do
		given "name=$name"
	done
	given add=1
	record templates
	report -o templates.html session:templates
	visit kinds_and_themes,long_names
}

@test "names stay text" {
	local name='</script><img src=x onerror=hacked=1>'
	printf '%s\n' {1..6} "$name" >game.lua
	touch -d yesterday game.lua
	given app=tiler "script=$PWD/game.lua" "comm=$name" "name=$name" add=4
	given comm=other 'name=]]></svg><b id="x">&amp;' add=3 $'name=a\n\xff\x01' add=2
	given "name=__proto__" add=1 "counter=dropped.$name:1"
	record
	report -o report.html
	report -o graph.svg
	run -1 grep -F '<img' report.html graph.svg
	visit names "$name" ']]></svg><b id="x">&amp;' 'a\n\xff\x01' __proto__
}

@test "a choice of metric and process, in any unit and under any merge rule" {
	given app=tiler tgid=7 comm=tiler
	stack 30 main shade
	given tgid=8 comm=worker
	stack 10 main load_map
	record
	given app=tiler tgid=7 comm=tiler event=WAIT column=time:ns:0
	stack 2500000000 main shade
	record
	given app=tiler tgid=7 comm=tiler event=TRACED column=time:ns:0 column=calls:count:0 \
		column=duration:ns:0 column=longest:ns:1
	stack 5,1,5,5 main
	record
	local heap=(app=tiler tgid=7 comm=tiler event=HEAP column=bytes:bytes:0 column=peak:bytes:1
		column=live:count:2)
	given "${heap[@]}"
	stack 1048576,600,99 main shade
	stack 1048576,200,5 main load_map
	record
	given "${heap[@]}"
	stack 1048576,300,4 main shade
	stack 1048576,500,3 main shade+8
	record
	report -o report.html
	given app=tiler tgid=7
	stack 400 shade
	stack 100 load_map
	given event=INSTRUCTIONS
	stack 100 shade
	stack 300 load_map
	stack 5 main
	given ratio=IPC
	record derived
	report -o derived.html session:derived
	visit metrics_and_processes,derived_metric
	titles_are event:heap <<-EOF
		all (4194304 bytes, 100.00%)
		tiler (4194304 bytes, 100.00%)
		main (4194304 bytes, 100.00%)
		shade (3145728 bytes, 75.00%)
		load_map (1048576 bytes, 25.00%)
	EOF
}

@test "a differential is red and blue, also between two builds with two names" {
	record_plain old
	"${CC:-cc}" -g -o retiler "$WORKLOADS/tiler.c" -L. -lmix -fstack-protector-all
	given app=retiler
	PROGRAM=retiler stack 1380 main shade
	PROGRAM=retiler stack 620 main shade+9 libmix.so:blend
	record
	report -o report.html '{' session:old '}' '{' '}'
	report -o graph.svg '{' session:old '}' '{' '}'
	visit differential
}

@test "source: beside its figures, left out on request, missed, and found elsewhere" {
	local line
	mkdir src
	cp -p "$WORKLOADS/tiler.c" src
	"${CC:-cc}" -g -o tiler "$PWD/src/tiler.c" -L. -lmix
	record_plain
	line=$(addr2line -e tiler "$(address_of tiler shade 8)" | sed 's/.*://; s/ .*//')
	report -o report.html
	contains "$stderr" "quotes 2 source files"
	report -o bare.html --no-source
	mv src lib
	report -o moved.html
	report -o found.html --base-dirs="$PWD/src" --search-dirs=lib
	visit source "$line" "$(sed -n "${line}p" lib/tiler.c)"
}

@test "a session without stacks says so, and so does one with losses" {
	need_python
	record_old_tiler
	report -o arcs.html
	contains "$stderr" "only arcs"
	given app=tiler shape=1 counter=received:100 counter=dropped.ring_full:25
	stack 75 shade
	record flat
	report -o flat.html session:flat
	report -o flat.svg session:flat
	grep -q "Warning: 25 samples were lost" flat.svg
	grep -q "Warning: this session has no call stacks" flat.svg
	visit without_stacks
}

@test "the last of 5,000 frames can be reached" {
	local deep
	given app=tiler
	stack 90 main shade
	mapfile -t deep < <(yes "at=0x$(address_of tiler load_map 4)" | head -n 5000)
	given "at=0x$(address_of tiler main 4)" "${deep[@]}" add=10
	record
	report -o report.html
	visit deep_stack
}

@test "random recursive stacks give the text report's self, total, callers and callees" {
	local seed=${OPSCOPE_SEED:-$RANDOM} words
	echo "seed $seed"
	mapfile -t words < <(awk -v seed="$seed" 'BEGIN {
		for (srand(seed); stacks++ < 400;) {
			for (depth = 1 + int(9 * rand()); depth--;)
				print "name=f" int(5 * rand())
			print "add=1"
		}
	}')
	given app=tiler script=game.lua "${words[@]}"
	record
	report -o report.html
	report -o totals.json --inclusive
	report -o calls.json -c --global-percent
	visit against_text
}

@test "a real run of JIT code, from an archive, has the text report's total" {
	local total
	need node
	isolated operf node --perf-basic-prof --no-turbo-inlining "$WORKLOADS/jit/hot.js" 400
	oparchive -o run
	rm -r oprofile_data
	report -l archive:run
	total=$(awk '/^[0-9]/ { sum += $1 } END { print sum }' <<<"$output")
	report -o report.html archive:run
	report -o graph.svg archive:run
	grep -qF "<title>all ($total samples, 100.00%)" graph.svg
	sed '/id="numbers"/{n;d}' report.html >cut.html
	visit real "$total"
}

@test "the picture zooms and searches, and follows the view's options" {
	given comm=left
	record_plain
	report -o graph.svg
	titles_are -t 20 --separate=comm <<-EOF
		all (1000 samples, 100.00%)
		tiler (1000 samples, 100.00%)
		left (1000 samples, 100.00%)
		main (1000 samples, 100.00%)
		shade (900 samples, 90.00%)
		blend (300 samples, 30.00%)
	EOF
	titles_are --tree=callers -e shade,load_map <<-EOF
		all (300 samples, 100.00%)
		blend (300 samples, 100.00%)
		shade (300 samples, 100.00%)
		main (300 samples, 100.00%)
		tiler (300 samples, 100.00%)
	EOF
	titles_are --by-image --focus="$PWD/libmix.so" <<-EOF
		all (300 samples, 30.00%)
		tiler (300 samples, 30.00%)
		tiler (300 samples, 30.00%)
		libmix.so (300 samples, 30.00%)
	EOF
	visit picture
}
