# What the suites of opmem share.
# shellcheck shell=bash disable=SC2154

HEAP=$WORKLOADS/heap

setup_file() {
	local name
	PYTHON=$(python3 -c 'import sys; print(sys.executable)') || PYTHON=
	export PYTHON
	for name in counts handlers hard; do
		"${CC:-cc}" -O2 -g -fomit-frame-pointer -pthread -D_GNU_SOURCE -w \
			-I"$OPSCOPE_PREFIX/include" -o "$BATS_FILE_TMPDIR/$name" "$HEAP/$name.c" -ldl -lutil
	done
}

setup() {
	enter_scratch
	cp "$BATS_FILE_TMPDIR"/{counts,handlers,hard} .
}

# report ARGUMENT...: opreport's results, in $output.
report() {
	run -0 --separate-stderr opreport "$@"
}

# allocator_is NAME "COLUMN..." "VALUE...": in the first row of --allocators that ends in NAME.
allocator_is() {
	local found
	found=$(awk -v name="$1" -v wanted="$2" '
		$NF == "allocator" { for (i = 1; i <= NF; i++) at[$i] = i }
		$NF == name {
			for (i = 1; i <= split(wanted, columns); i++)
				printf "%s%s", (i > 1 ? " " : ""), $at[columns[i]]
			exit
		}' <<<"$output")
	[ "$found" = "$3" ] || fail "$1 has $2 of \"$found\", not \"$3\", in:"$'\n'"$output"
}

# total FIELD...: of the heap, as JSON has them.
total() {
	local json field values=()
	json=$(opreport --allocators --resource=heap --format=json 2>/dev/null | head -n 1)
	for field; do
		[[ $json =~ \"$field\":([0-9]+) ]] && values+=("${BASH_REMATCH[1]}")
	done
	echo "${values[*]}"
}

# same ACTUAL EXPECTED
same() {
	[ "$1" = "$2" ] || fail "expected \"$2\", not \"$1\""
}

# start_holes OPTION...: records the scene that waits, until end_holes.
start_holes() {
	mkfifo input
	opmem "$@" ./counts holes <input 2>launcher.log 3>&- &
	LAUNCHER=$!
	exec {INPUT}>input
	wait_until test -e ready
}

end_holes() {
	exec {INPUT}>&-
	wait "$LAUNCHER"
}
