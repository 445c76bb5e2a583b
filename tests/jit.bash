# What the tests of JIT code share.
# shellcheck shell=bash

export AGENTS=$OPSCOPE_PREFIX/lib/oprofile

# Runtimes leave their dumps in /tmp, so each test has its own where it can.
# isolated COMMAND...: runs it with ./tmp as /tmp. The test's own directory stays where it is.
isolated() {
	if [ "$(id -u)" -ne 0 ] || ! unshare -m true 2>/dev/null; then
		"$@"
		return
	fi
	mkdir -p tmp
	# shellcheck disable=SC2016
	unshare -m bash -c '
		for dir in "$PWD" "$OPSCOPE_PREFIX" "$0"; do
			[[ $dir == /tmp/* ]] || continue
			mkdir -p "tmp/${dir#/tmp/}" && mount --bind "$dir" "tmp/${dir#/tmp/}" || exit
		done
		mount --rbind tmp /tmp && cd "$PWD" && exec "$@"' "$TESTS" "$@"
}

# rows_with TEXT N [SPEC...]: the sum of column N over the rows of "opreport -l" that have TEXT.
rows_with() {
	opreport -l "${@:3}" 2>/dev/null | awk -v text="$1" -v n="$2" \
		'$1 ~ /^[0-9]+$/ && index($0, text) { sum += $n } END { print sum + 0 }'
}

# stacks_with PATTERN: the samples in the folded stacks that match.
stacks_with() {
	opreport --format=folded 2>/dev/null | grep -aE -- "$1" | awk '{ sum += $NF } END { print sum + 0 }'
}

# percent PART WHOLE
percent() {
	awk -v part="$1" -v whole="$2" 'BEGIN { print whole ? 100 * part / whole : "" }'
}

# The kept objects that hold JIT code.
objects() {
	grep -l '\.opscope\.spans' "${1:-oprofile_data}"/images/* | while read -r file; do
		if readelf -SW "$file" | grep -q '\] \.opscope\.spans'; then echo "$file"; fi
	done
}
