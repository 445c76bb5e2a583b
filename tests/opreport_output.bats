#!/usr/bin/env bats
# JSON, CSV, output files and the terminal.
# shellcheck disable=SC2154

load helpers
load reports

ODD_NAME=$'=a,"b";\e[2J\\ \xff\xc3\xa9'

setup() {
	enter_scratch_with_tiler
	record_tiler
}

record_odd_name() {
	given app=tiler tgid=1 tid=2 "comm=[NET 0]"
	stack 1 script= "name=$ODD_NAME"
	record odd
}

# holds EXPRESSION: of the JSON in $output, as "report", and its "rows".
holds() {
	python3 -c 'import json, sys
report = json.load(sys.stdin)
rows = report["rows"]
sys.exit(not eval(sys.argv[1]))' "$1" <<<"$output" || fail "not $1 in: $output"
}

# on_terminal COLUMNS ARGUMENT...
on_terminal() {
	need script
	run -0 script -qec "stty cols $1; opreport --session-dir=oprofile_data ${*:2}" /dev/null
	output=${output//$'\r'/}
}

@test "JSON has every view" {
	need python3
	report --format=json
	holds '[i["self"][0]["samples"] for i in rows[0]["images"]] == [700, 300]'
	holds 'report["classes"][0]["event"] == "CYCLES" and report["classes"][0]["samples"] == 1000'
	report --format=JSON -dg
	holds 'rows[0]["symbol"] == "shade" and rows[0]["details"][1]["self"][0]["percent"] == 25'
	holds 'rows[0]["file"].endswith("/tiler.c")'
	report --format=json -cd --inclusive
	holds '[(c["symbol"], c["total"][0]["samples"]) for c in rows[1]["callees"]] == [("blend", 300)]'
	report --format=json --tree --no-inline
	holds '[row["depth"] for row in rows] == [0, 1, 2, 3, 2]'
	report --format=json "{" -x lib-image:tiler "}" "{}"
	holds 'rows[0]["self"][0]["old"]["samples"] == 600 and rows[0]["self"][0]["within_noise"]'
	report --format=json -i nothing
	holds 'rows == []'
}

@test "CSV has a record for each line and class" {
	report --format=csv -cn -i shade
	output=$(cut -d, -f1-4,8,12- <<<"$output")
	output_is <<EOF
1,symbol,0,CYCLES:100000,shade,600,100.0000,60000000
1,caller,0,CYCLES:100000,main,900,100.0000,90000000
1,callee,0,CYCLES:100000,blend,300,33.3333,30000000
EOF
	for view in "" -d --tree "-c --inclusive" "-cd --inclusive { } { }"; do
		# shellcheck disable=SC2086
		report --format=csv $view
		[ "$(awk -F, '{ print NF }' <<<"$output" | sort -u | wc -l)" = 1 ]
	done
}

@test "names stay text in every format" {
	need python3
	record_odd_name
	report session:odd -ln
	contains "$output" '  =a,"b";\x1b[2J\ \xffé'
	report session:odd -l --format=json
	holds 'rows[0]["symbol"] == "=a,\"b\";\x1b[2J\\ \ufffd\xe9"'
	holds 'report["classes"][0]["comm"] == "[NET 0]"'
	opreport session:odd -l -o odd.csv
	python3 -c 'import csv
row = next(csv.DictReader(open("odd.csv", encoding="utf-8")))
assert row["symbol"] == "\x27=a,\"b\";\\x1b[2J\\ \\xff\xe9" and row["comm"] == "[NET 0]", row'
}

@test "the extension chooses the format, unless one is named" {
	for name in a.JSON b.csv c.folded d.prof; do
		report -l -o "$name"
		[ -z "$output" ]
	done
	[ "$(head -qc 5 a.JSON b.csv c.folded d.prof)" = '{"verentrytilerCPU: ' ]
	report --format=text "--output-file=~/e.json"
	grep -q ^CPU: "$HOME/e.json"
}

@test "an extension that no format can honour is refused" {
	for name in out.PNG out.pdf out.json.gz; do
		run -1 opreport -l -o "$name"
		contains "$output" "no format writes .${name##*.} files"
		[ ! -e "$name" ]
	done
	opreport -l --format=text -o out.png
	opreport -l -o out.log
	cmp out.png out.log
}

@test "a file is written whole or not at all" {
	echo before >out.txt
	chmod 600 out.txt
	refused "no samples" -o out.txt cpu:9
	run -1 bash -c "trap '' XFSZ; ulimit -f 1; opreport -c -o out.txt"
	contains "$output" "cannot write out.txt"
	[ "$(cat out.txt)" = before ]
	[ -z "$(find . -name '.draft*')" ]
	report -o out.txt
	[ "$(stat -c %a out.txt)" = 600 ]
	refused "missing/out.txt" -o missing/out.txt
}

@test "links, FIFOs and descriptors are written through" {
	mkdir kept
	ln -s kept/target link
	report -o link
	[ -L link ]
	grep -q tiler kept/target
	mkfifo fifo
	cat fifo >piped 3>&- &
	report -o fifo
	wait $!
	cmp piped kept/target
	echo first >log
	opreport -o /dev/stdout >>log
	opreport -o /dev/fd/5 5>>log
	[ "$(head -1 log)" = first ]
	[ "$(grep -c ^CPU: log)" = 2 ]
}

@test "a full disk is an error, and a closed pipe is silent" {
	refused "No space left" -o /dev/full
	run -1 bash -c 'opreport >/dev/full'
	contains "$output" "No space left"
	run -0 python3 -c 'import os, subprocess
closed, pipe = os.pipe()
os.close(closed)
subprocess.run(["opreport", "--session-dir=oprofile_data"], stdout=pipe, restore_signals=False, check=True)'
	[ -z "$output" ]
}

@test "on a terminal the columns fit, and colour can be turned off" {
	given app=tiler
	stack 1000 script= "name=std::vector<int> outer::inner::Grid<long, long>::rebuild<true>(int, char const*)"
	stack 500 script= name=a_plain_name_that_is_far_too_long_for_a_narrow_window
	record
	unset COLUMNS NO_COLOR
	export TERM=xterm LC_ALL=C.UTF-8
	NO_COLOR=1 on_terminal 60 -l
	output_is <<EOF
CPU: Example Chip, speed 2400 MHz (estimated)
Counted CYCLES events (Busy core cycles) with a unit mask o…
samples      %  image      symbol
   1000  40.00  [script]   …inner::Grid<…>::rebuild<…>(…)
    600  24.00  tiler      shade
    500  20.00  [script]   a_plain_name_that_is_far_too_lon…
    300  12.00  libmix.so  blend
    100   4.00  tiler      load_map
EOF
	on_terminal 60 -l
	contains "$output" $'\e[31m40.00\e[0m'
	for view in "" -c -gdf --tree "{ } { }"; do
		LC_ALL=C TERM=dumb on_terminal 64 "$view" "2>/dev/null"
		[ "$(LC_ALL=C wc -L <<<"$output")" -le 64 ]
		[ -z "$(LC_ALL=C tr -d '\n -~' <<<"$output")" ]
	done
	on_terminal 60 -l -o out.txt
	grep -q "^500      20.0000  .*_narrow_window$" out.txt
}

@test "long work shows its progress on a terminal only" {
	for _ in {1..64}; do
		cp "$(find oprofile_data -name '[0-9]*.odb')" "$(mktemp -u oprofile_data/samples/current/copyXXXXXX.odb)"
	done
	on_terminal 80 -n
	contains "$output" $'reading sample file 64 of 65\e[K'
	report -n --session-dir=oprofile_data
	contains "$output" "65000 100.000 tiler"
	[ -z "$stderr" ]
}
