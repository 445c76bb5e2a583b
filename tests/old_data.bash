# Sessions as OProfile wrote them. Load it after "reports". tools/old_samples.py explains the words.
# shellcheck shell=bash

CURRENT=oprofile_data/samples/current
LEAF=CYCLES.100000.0.all.all.all

# A version manager's stand-in for python3 is slow, and these tests start it often.
setup_file() {
	PYTHON=$(python3 -c 'import sys; print(sys.executable)') || PYTHON=
	export PYTHON
}

need_python() {
	[ -n "$PYTHON" ] || skip "python3 is not installed"
}

# old WORD...: writes sample files as $MACHINE does in the format $FORMAT.
old() {
	"$PYTHON" -S "$TESTS/tools/old_samples.py" "${MACHINE:-x86-64}" "${FORMAT:-0x13}" "$@"
}

# in_tiler PLACE [CALLEE'S PLACE]: the path of a sample file of ./tiler. A bare name is a file here.
in_tiler() {
	local place path="$CURRENT/{root}$PWD/tiler" marker='{dep}'
	for place; do
		[[ $place == '{'* ]] || place="{root}$PWD/$place"
		path+="/$marker/$place" marker='{cg}'
	done
	echo "$path/$LEAF"
}

# key FILE SYMBOL [OFFSET]: less $MAPPED_FROM, as operf before 1.4 had it.
key() {
	echo $((0x$(address_of "$1" "$2" "${3:-4}") - ${MAPPED_FROM:-0}))
}

# 60% in shade, 30% in blend, which shade calls, and 10% in load_map.
record_old_tiler() {
	old "mtime=$(stat -c %Y tiler)" \
		"$(in_tiler tiler)" "$(key tiler shade):450" "$(key tiler load_map):100" \
		"$(key tiler shade):150" \
		"$(in_tiler tiler libmix.so)" "$(key tiler shade 20),$(key libmix.so blend):300" \
		"mtime=$(stat -c %Y libmix.so)" "$(in_tiler libmix.so)" "$(key libmix.so blend):300"
}

# rows_are COUNT:SYMBOL...: the rows of the listing in $output, in order.
# shellcheck disable=SC2154
rows_are() {
	local rows
	rows=$(awk '/^[0-9]/ { printf "%s%s:%s", n++ ? " " : "", $1, $NF }' <<<"$output")
	[ "$rows" = "$*" ] || fail "expected the rows $* in:"$'\n'"$output"$'\n'"$stderr"
}

# views ARGUMENT...: what the reports and annotations print, without the line that quotes the command.
views() {
	local flags
	for flags in '' -l -gdf -cg; do
		opreport 2>>notices ${flags:+"$flags"} "$@" || return
	done
	for flags in --source --assembly; do
		opannotate 2>>notices "$flags" "$@" >view || return
		grep -v 'Command line: ' view
	done
}
