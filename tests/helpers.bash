# What every bats file loads. Each test runs in an empty directory, with a home of its own.
# shellcheck shell=bash
bats_require_minimum_version 1.5.0

TESTS=$BATS_TEST_DIRNAME
WORKLOADS=$TESTS/workloads

# Compilers that were installed for the user must still be found under the test's home.
export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} PYENV_ROOT=${PYENV_ROOT:-$HOME/.pyenv}

enter_scratch() {
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR/home XDG_CACHE_HOME=$BATS_RUN_TMPDIR/cache
	mkdir -p "$HOME"
}

setup() {
	enter_scratch
}

fail() {
	echo "$*" >&2
	return 1
}

need() {
	local command
	for command; do
		command -v "$command" >/dev/null || skip "$command is not installed"
	done
}

need_toolchain() {
	if ! "$@" -x c -o probe - <<<'int main(void) { return 0; }' || ! ./probe; then
		skip "$* gives no program that runs"
	fi
}

# The kernel looks at a CPU timer only at a tick that finds its thread running. One that shares a CPU
# and keeps reading its clock can miss them for a second. Only root may raise its priority.
hold_cpu() {
	renice -n -10 -p $BASHPID &>/dev/null || true
}

need_root() {
	[ "$(id -u)" -eq 0 ] || skip "needs root"
}

# build NAME [FLAG...]: compiles workloads/NAME.c to ./NAME, as distributions do.
build() {
	"${CC:-cc}" -O2 -g -fomit-frame-pointer -pthread -D_GNU_SOURCE -o "$1" "$WORKLOADS/$1.c" "${@:2}"
}

# contains TEXT PART, lacks TEXT PART
contains() {
	[[ $1 == *"$2"* ]] || fail "expected \"$2\" in:"$'\n'"$1"
}

lacks() {
	[[ $1 != *"$2"* ]] || fail "did not expect \"$2\" in:"$'\n'"$1"
}

# between VALUE LOW HIGH
between() {
	awk -v value="$1" -v low="$2" -v high="$3" \
		'BEGIN { exit !(value != "" && value + 0 >= low && value + 0 <= high) }' ||
		fail "expected a value from $2 to $3, not \"$1\""
}

# column_of LISTING SYMBOL N: the sum of column N over the rows of an "opreport -l" that end in SYMBOL.
column_of() {
	awk -v symbol="$2" -v n="$3" '$1 ~ /^[0-9]+$/ && $NF == symbol { sum += $n }
		END { print sum + 0 }' <<<"$1"
}

samples_of() {
	column_of "$1" "$2" 1
}

share_of() {
	column_of "$1" "$2" 2
}

# wait_until COMMAND...: polls for up to 30 seconds.
wait_until() {
	local deadline=$((SECONDS + 30))
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || fail "gave up waiting for: $*" || return
		sleep 0.02
	done
}

# near_share LISTING SYMBOL PERCENT: within 4.5 standard errors for the listing's samples.
near_share() {
	local margin
	margin=$(awk -v p="$3" '$1 ~ /^[0-9]+$/ { n += $1 }
		END { print int(1 + 4.5 * sqrt(p * (100 - p) / n)) }' <<<"$1")
	between "$(share_of "$1" "$2")" $(($3 - margin)) $(($3 + margin))
}
