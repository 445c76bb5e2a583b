# Sessions with known contents, for exact tests of reports. tools/mksession.c explains the words.
# shellcheck shell=bash

script=()

# build_tiler [FLAG...]: makes ./tiler and ./libmix.so.
# shellcheck disable=SC2120
build_tiler() {
	"${CC:-cc}" -g -shared -fPIC -DLIBRARY -o libmix.so "$WORKLOADS/tiler.c" "$@"
	"${CC:-cc}" -g -o tiler "$WORKLOADS/tiler.c" -L. -lmix "$@"
}

# The same with the usual flags, from one build for all tests.
enter_scratch_with_tiler() {
	local cache=$BATS_RUN_TMPDIR/tiler
	[ -x "$cache/tiler" ] || (mkdir -p "$cache" && cd "$cache" && build_tiler)
	enter_scratch
	cp "$cache"/{tiler,libmix.so} .
}

# address_of FILE SYMBOL [OFFSET]: in hex, as reports print it. FILE.nm stands in for a stripped one.
address_of() {
	local address
	[ ! "$1" -nt "$1.nm" ] || nm "$1" >"$1.nm"
	while read -r address _ name; do
		[ "$name" != "$2" ] || break
	done <"$1.nm"
	[ -n "$address" ] || fail "no $2 in $1" || return
	printf '%08x' $((0x$address + ${3:-0}))
}

# given WORD...: adds words to the script.
given() {
	script+=("$@")
}

# stack COUNT FRAME...: outermost first. A frame is [FILE:]SYMBOL[+OFFSET], or a word with a "=".
stack() {
	local count=$1 frame file offset
	for frame in "${@:2}"; do
		if [[ $frame == *=* ]]; then
			given "$frame"
			continue
		fi
		file=${PROGRAM:-tiler} offset=4
		[[ $frame != *:* ]] || file=${frame%%:*} frame=${frame#*:}
		[[ $frame != *+* ]] || offset=${frame#*+} frame=${frame%+*}
		given "file=$file" "at=0x$(address_of "$file" "$frame" "$offset")"
	done
	given "add=$count"
}

# record [SESSION [SESSION_DIR]]: writes the script as one more segment, and starts a new script.
record() {
	"$OPSCOPE_BUILD/tests/tools/mksession" "${2:-oprofile_data}/samples/${1:-current}" "${script[@]}"
	script=()
}

# The usual session: 60% in shade, 30% in blend, which shade calls, and 10% in load_map.
record_tiler() {
	given "app=${PROGRAM:-tiler}"
	stack 450 main shade
	stack 150 main shade+8
	stack 300 main shade+20 libmix.so:blend
	stack 100 main+8 load_map
	record "$@"
}

# report ARGUMENT...: runs opreport, which must succeed, and sets $output and $stderr.
report() {
	run -0 --separate-stderr opreport "$@"
}

# refused MESSAGE ARGUMENT...: opreport must fail with that in its message, and print no report.
# shellcheck disable=SC2154
refused() {
	run -1 --separate-stderr opreport "${@:2}"
	contains "$stderr" "$1"
	[ -z "$output" ]
}

# output_is <TEXT
output_is() {
	diff -u - <(printf '%s\n' "$output") >&2
}

# Three epochs from 2026-03-14 03:00 UTC, with loads of 1, 2 and, after a gap, 0.5.
record_night() {
	local timer=(event=TIMER count=100000000 period=100000000 unit=ns)
	given epoch=1773457200:60:7:1 "${timer[@]}" app=tiler cgroup=/web
	stack 600 main shade
	record
	given epoch=1773457260:60:7:2 "${timer[@]}" app=tiler cgroup=/web
	stack 300 main shade
	given app=libmix.so cgroup=$'/a\e'
	stack 900 libmix.so:blend
	record
	given epoch=1773457800:600:8:1:10 "${timer[@]}" app=tiler cgroup=/web
	stack 3000 main load_map
	record
}
