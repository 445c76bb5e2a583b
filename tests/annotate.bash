# What the tests of opannotate share. Load it after reports.
# shellcheck shell=bash disable=SC2154

# Builds from a copy, so that a test may move or change the source.
setup() {
	enter_scratch
	mkdir src
	cp "$WORKLOADS/tiler.c" src/
	WORKLOADS=$PWD/src build_tiler
}

annotate() {
	run -0 --separate-stderr opannotate "$@"
}

# declined MESSAGE ARGUMENT...
declined() {
	run -1 --separate-stderr opannotate "${@:2}"
	contains "$stderr" "$1"
}

# at_line FILE TEXT: the word for the first address of the line of src/tiler.c that has TEXT.
at_line() {
	local line
	line=$(grep -n -F "$2" src/tiler.c | cut -d: -f1)
	objdump --dwarf=decodedline "$1" |
		awk -v line="$line" '$2 == line && $3 ~ /^0x/ { print "at=" $3; exit }'
}

# 600 samples in shade, 450 of them in the inlined scatter; 300 in blend; 100 in load_map.
record_lines() {
	given app=tiler
	stack 450 file=tiler "$(at_line tiler 'In scatter')"
	stack 150 file=tiler "$(at_line tiler 'return blend')"
	stack 300 file=libmix.so "$(at_line libmix.so 22695477)"
	stack 100 file=tiler "$(at_line tiler 214013)"
	record "$@"
}

# The sum of the first column over the lines of $output that have samples.
annotated_sum() {
	awk '/^ *[0-9]+ +[0-9.e-]+ +:/ { sum += $1 } /^<credited/ { sum += $5 } END { print sum + 0 }' \
		<<<"$output"
}
