#!/usr/bin/env bats
# Differential reports.
# shellcheck disable=SC2154

load helpers
load reports

setup() {
	enter_scratch_with_tiler
	given app=tiler
	stack 500 main shade
	stack 450 main shade+20 libmix.so:blend
	stack 50 main
	record old
}

compare() {
	report -n "{" session:old "}" "{" "}" "$@"
}

the_classic_diff() {
	cat <<EOF
600      60.0000  +20.0000  shade
300      30.0000  -33.3333  blend
100      10.0000  +++       load_map
50       ---      ---       main
EOF
}

without_images() {
	output=$(sed -E 's/^(.{28}).* /\1/' <<<"$output")
}

@test "a differential has the classic layout" {
	record_tiler
	report -l "{" session:old "}" "{}"
	contains "$output" "
samples  %        diff %    image name               symbol name
600      60.0000  +20.0000  tiler                    shade
300      30.0000  -33.3333  libmix.so                blend
100      10.0000  +++       tiler                    load_map
50       ---      ---       tiler                    main"
	compare -t 25 --sort=diff
	[ "$(awk '{ print $NF }' <<<"$output" | xargs)" = "load_map main blend" ]
	compare -a
	contains "$output" "50       ---           ---      ---        ---       tiler"
}

@test "symbols pair across builds, and each side has its own search path" {
	mkdir before
	mv tiler libmix.so before/
	build_tiler -O0 -fno-omit-frame-pointer -fstack-protector-all
	record_tiler
	for path in image-path:before "-p before"; do
		# shellcheck disable=SC2086
		report -n "{" session:old $path "}" "{" "}"
		without_images
		the_classic_diff | output_is
	done
}

@test "symbols pair across paths, programs and versions of a library" {
	mkdir v2
	cp tiler v2/painter
	cp libmix.so v2/libmix.so.2
	export PROGRAM=v2/painter
	given app=v2/painter
	stack 600 shade
	stack 300 v2/libmix.so.2:blend
	stack 100 load_map
	record
	compare
	without_images
	the_classic_diff | output_is
}

@test "static functions of one name pair by their source or size, in any order of linking" {
	local order flag address size
	echo 'static void spin(void) {} void a(void) { spin(); }' >a.c
	echo 'static void spin(void) { volatile int x = 1; x++; } void b(void) { spin(); }' >b.c
	echo 'int main(void) { return 0; }' >main.c
	for flag in -g -g0; do
		rm -r oprofile_data
		for order in "old a.c b.c" "current b.c a.c"; do
			mkdir -p "${order%% *}"
			# shellcheck disable=SC2086
			"${CC:-cc}" "$flag" -o "${order%% *}/twins" main.c ${order#* }
			given "app=${order%% *}/twins"
			while read -r address size _; do
				given "file=${order%% *}/twins" "at=0x$address" "add=$((0x$size > 16 ? 900 : 100))"
			done < <(nm -S "${order%% *}/twins" | grep ' spin$')
			record "${order%% *}"
		done
		compare -l --fail-above=10
		[ "$(grep -cE ' 0 +spin$' <<<"$output")" -eq 2 ]
	done
}

@test "a change within sampling noise is marked, and is no regression" {
	given app=tiler
	stack 510 main shade
	stack 450 main shade+20 libmix.so:blend
	stack 40 main
	record
	compare --fail-above=0
	without_images
	output_is <<EOF
510      51.0000  +2.0000~  shade
450      45.0000        0   blend
40        4.0000  -20.0000~ main
EOF
}

@test "--fail-above gives scripts a status" {
	given app=tiler
	stack 700 main shade
	stack 300 main shade+20 libmix.so:blend
	record
	compare --fail-above=41
	run -2 --separate-stderr opreport "{" session:old "}" "{}" --fail-above=39 -t 99 -o diff.json
	contains "$stderr" "the share of shade grew by 40.0%"
	[ -s diff.json ]
	record_tiler
	run -2 opreport "{" session:old "}" "{}" --fail-above=1000
	contains "$output" "load_map is new"
}

@test "call graphs, details, totals, images and folded stacks are compared too" {
	record_tiler
	compare -c -i shade,blend
	contains "$output" "
  900      100.000        0   tiler                    main
600      66.6667  +26.6667  tiler                    shade
  600      66.6667  +26.6667  tiler                    shade [self]
  300      33.3333  -29.6296  libmix.so                blend
"
	compare -c
	contains "$output" "  100      10.0000  +++       tiler                    load_map"
	compare -d
	contains "$output" "
  $(address_of tiler shade 4) 450      75.0000  -25.0000
  $(address_of tiler shade 8) 150      25.0000  +++
"
	compare --inclusive
	contains "$output" "600      60.0000  900      90.0000  -5.2632   tiler                    shade"
	compare --by-image
	contains "$output" "700      70.0000  +27.2727  tiler"
	compare --format=folded --no-inline
	output_is <<EOF
tiler;main 50 0
tiler;main;load_map 0 100
tiler;main;shade 500 600
tiler;main;shade;blend 450 300
EOF
}

@test "sides that cannot be compared are refused" {
	given event=MISSES
	record_tiler
	refused "counted CYCLES and the new side MISSES" "{" session:old "}" "{}"
	refused "the old one has 1 and the new one 2" "{" session:old "}" "{" session:old,current "}"
	refused "the old side: no samples" "{" session:older "}" "{}"
	refused "two pairs" "{" session:old "}"
	refused "do not pair up" "{" "{" "}" "}"
	refused "word of its own" "{session:old}" "{}"
}
