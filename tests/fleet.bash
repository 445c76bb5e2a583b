# Two ClickHouse shards on loopback, at $FIRST and $SECOND, and a fleet on them for each test.
# shellcheck shell=bash disable=SC2154

# 2026-03-14 03:00:00 UTC
T0=1773457200
SERVERS=$BATS_FILE_TMPDIR/servers
PATH=$PATH:/usr/sbin
started=()

export no_proxy=127.0.0.1,localhost
unset "${!OPFLEET_@}"

# sql URL STATEMENT
sql() {
	curl --silent --show-error --fail-with-body --data-binary "$2" "$1"
}

start_shard() {
	clickhouse-server --config-file="$SERVERS/$1/config.xml" >>"$SERVERS/$1/log" 2>&1 3>&- &
	echo $! >"$SERVERS/$1/pid"
	disown
}

has_ended() {
	local state
	! { read -r _ _ state _ <"/proc/$1/stat"; } 2>/dev/null || [ "$state" = Z ]
}

kill_shard() {
	local pid
	pid=$(<"$SERVERS/$1/pid")
	kill -KILL "$pid"
	wait_until has_ended "$pid"
}

answers() {
	sql "$1" "SELECT 1" >/dev/null 2>&1
}

start_shards() {
	local first second secure
	need clickhouse-server curl openssl python3
	grep -q "define HAVE_LIBCURL" "$OPSCOPE_BUILD/config.h" || skip "built without libcurl"
	mkdir "$SERVERS"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
		-subj /CN=shard -addext subjectAltName=IP:127.0.0.1 \
		-keyout "$SERVERS/key.pem" -out "$SERVERS/cert.pem" 2>/dev/null
	read -r first second secure < <(python3 "$TESTS/tools/clickhouse.py" "$SERVERS")
	export FIRST=http://127.0.0.1:$first SECOND=http://127.0.0.1:$second
	export SECURE=https://127.0.0.1:$secure
	start_shard 0
	start_shard 1
	wait_until answers "$FIRST"
	wait_until answers "$SECOND"
}

stop_shards() {
	[ ! -e "$SERVERS/0/pid" ] || kill_shard 0
	[ ! -e "$SERVERS/1/pid" ] || kill_shard 1
}

# Sets $FLEET, and $DB for the ends of other URLs.
make_fleet() {
	DB="?database=test$BATS_TEST_NUMBER" FLEET=$FIRST$DB
	opfleet init --cluster=pair "$FLEET" "$SECOND$DB" 2>/dev/null
}

# in_background COMMAND...: it is ended with the test.
in_background() {
	"$@" 3>&- &
	started+=($!)
	disown
}

end_background() {
	[ ${#started[@]} -eq 0 ] || kill -KILL "${started[@]}" 2>/dev/null || true
}

# Sets $RELAYED, a URL of the fleet. tools/relay.py explains the files in relay/.
start_relay() {
	mkdir relay
	in_background python3 "$TESTS/tools/relay.py" "${FIRST##*:}" relay
	wait_until test -s relay/port
	RELAYED=http://127.0.0.1:$(<relay/port)$DB
	export RELAYED
}

# epoch DIR START LENGTH NUMBERS COUNT [FUNCTION]: START counts from T0, in seconds, and NUMBERS is
# SERIES:FIRST[:LAST]. Odd series go to one shard, and even ones to the other.
epoch() {
	given "epoch=$((T0 + $2)):$3:$4" app=tiler
	stack "$5" main "${6:-shade}"
	record current "$1"
}

# push DIR [ARGUMENT...]
push() {
	run -0 opfleet push "$FLEET" --session-dir="$1" "${@:2}"
}

# has TOTAL [WORD...]: the fleet has that many samples in shade().
has() {
	local listing
	listing=$(opreport --fleet="$FLEET" -l "${@:2}" 2>&1) || true
	[ "$(samples_of "$listing" shade)" = "$1" ] || fail "expected $1 from ${*:2}:"$'\n'"$listing"
}

# agrees ARGUMENT...: the fleet's report is that of ./oprofile_data.
agrees() {
	opreport "$@" >local.txt 2>errors.txt || fail "$(<errors.txt)"
	opreport --fleet="$FLEET" "$@" >fleet.txt 2>errors.txt || fail "$(<errors.txt)"
	[ -s local.txt ]
	diff -u local.txt fleet.txt >&2 || fail "the reports differ with: $*"
}
