#!/usr/bin/env bats
# opfleet and opreport --fleet, on two real shards of ClickHouse.
# shellcheck disable=SC2154,SC1083,SC2030,SC2031

load helpers
load reports
load fleet

CHDB_VERSION=3.4.0
REAL_HOME=$HOME

setup_file() {
	start_shards
}

teardown_file() {
	stop_shards
}

setup() {
	enter_scratch_with_tiler
	export TZ=UTC
	make_fleet
}

teardown() {
	end_background
}

# A session with a little of everything that a segment can hold, and epochs on both shards.
record_variety() {
	local recursion
	given "epoch=$T0:60:1:1" counter=received:1200 counter=dropped.ring_full:200
	record_tiler
	given "epoch=$((T0 + 60)):60:2:1" app=tiler comm=worker cgroup=/system.slice/a.service
	given counter=received:300
	stack 70 main shade+8
	stack 11 truncated= shade libmix.so:blend
	stack 13 main script=game.lua name=update name=draw
	stack 17 main anon=anon at=0x7f00a010
	stack 19 main kernel=vmlinux at=0
	given comm=other
	mapfile -t recursion < <(yes "at=0x$(address_of tiler shade 4)" | head -n 150)
	given file=tiler "${recursion[@]}"
	stack 23 load_map
	record
}

check_variety() {
	agrees
	agrees -l -g -w
	agrees -d -g
	agrees -c
	agrees --tree=callers --focus=blend
	agrees --format=folded
	agrees --format=csv --inclusive
	agrees -l --separate=comm
	agrees -l comm:work* lib-image:tiler
	agrees -l cgroup:a.service
	agrees -l { until:@$((T0 + 60)) } { since:@$((T0 + 60)) }
	report --fleet="$FLEET" host:exa*
	contains "$stderr" "200 samples were lost because the kernel's buffer was full (13.3% of 1500)"
}

@test "a fleet's reports are those of the session, from either shard" {
	record_variety
	push oprofile_data
	contains "$output" "pushed 2 epochs; the fleet had 0 already"
	[ "$(sql "$FIRST" "SELECT count() FROM ${DB#*=}.epochs_local")" = 1 ]
	[ "$(sql "$SECOND" "SELECT count() FROM ${DB#*=}.epochs_local")" = 1 ]
	check_variety
	FLEET=$SECOND$DB agrees -c
}

@test "the SQL runs on a current ClickHouse" {
	local package=$OPSCOPE_BUILD/chdb-$CHDB_VERSION url
	need node npm
	if [ ! -d "$package" ]; then
		HOME=$REAL_HOME npm install --silent --no-package-lock --ignore-scripts --prefix=npm \
			"chdb@$CHDB_VERSION" || skip "npm cannot fetch chdb"
		mv npm "$package"
	fi
	mkdir engine
	in_background node "$TESTS/tools/chdb_server.js" "$package/node_modules/chdb" "$PWD/engine"
	wait_until test -s engine/port
	url=http://127.0.0.1:$(<engine/port)
	record_variety
	epoch merged 600 60 5:1 1
	epoch whole 600 120 5:1:2 3
	opfleet init "$url?database=single"
	opfleet init --cluster=lone "$url?database=sharded"
	for FLEET in "$url?database=single" "$url?database=sharded"; do
		push oprofile_data --label=env=prod
		if [[ $FLEET == *sharded ]]; then check_variety; else agrees -c host:example; fi
		push merged
		push whole
		has 3 since:@$((T0 + 600))
		refused "earlier ones end at" --fleet="$FLEET" since:1h
	done
}

@test "real recordings add up over hosts, without their binaries" {
	local host expected
	build split
	for host in web1 web2 db1; do
		operf -d "$host" ./split 30 >/dev/null 2>&1
		push "$host" --host="$host"
	done
	expected=$(for host in web1 web2; do opreport --session-dir="$host" --format=folded; done |
		awk '{ count = $NF; $NF = ""; sum[$0] += count } END { for (s in sum) print s sum[s] }')
	contains "$expected" ";main;"
	rm -r split web1 web2 db1
	report --fleet="$FLEET" --format=folded host:'web*' since:1d
	contains "$stderr" "2 epochs of 2 hosts"
	diff -u <(sort <<<"$expected") <(sort <<<"$output")
}

@test "inlined functions and lines come from the host that had them" {
	"${CC:-cc}" -O2 -g -o inlined "$WORKLOADS"/symbols/{inlined,elsewhere}.c
	operf -F 4000 ./inlined >/dev/null 2>&1
	push oprofile_data
	agrees -l --inline -g image:inlined lib-image:inlined
	agrees -d -g lib-image:inlined
	agrees --format=folded
}

@test "every export can be made from a fleet" {
	local name
	record_tiler
	push oprofile_data
	report --fleet="$FLEET" -o out.html
	contains "$stderr" "the page quotes 1 source file"
	for name in out.svg out.json out.xml callgrind.out out.pb.gz; do
		report --fleet="$FLEET" -l -o "$name"
		zcat -f "$name" | grep -aq blend || fail "no blend in $name"
	done
	agrees --format=csv -d
}

@test "metrics keep their columns, merge rules, ratios, scaling and separation" {
	local series
	for series in 1 2; do
		given "epoch=$T0:60:$series:1" app=tiler tgid=7 tid=$((7 + series))
		stack 100 main shade
		given event=MISSES counter=time_enabled_ns:1000 "counter=time_running_ns:$((250 * series))"
		stack 30 main "shade+$((4 * series))"
		given ratio=misses_per_cycle event=SIZES column=bytes:bytes:0 column=blocks:count:0
		given column=largest:bytes:1
		stack "$((4096 * series)),3,$((512 * series))" main load_map
		record
	done
	push oprofile_data
	agrees -l --format=csv --merge=tgid
	agrees -l event:CYCLES
	agrees -l event:SIZES tid:9
}

@test "hosts and labels select, and a miss says what there is" {
	epoch a 0 60 1:1 1
	epoch b 0 60 2:1 2
	epoch c 0 60 3:1 4
	push a --host=web1 --label=env=prod --label=zone=eu-1
	push b --host=web2 --label env=test --label=zone=eu-2
	push c --host=db1 --label=env=prod
	has 7
	has 3 host:'web*'
	has 5 host:web1,db1
	has 5 label:env=prod
	has 7 label:env=prod,env=test
	has 1 label:env=prod,zone='eu-*'
	has 3 label:zone
	report --fleet="$FLEET" -l { host:web1 } { host:db1 }
	report -l { session-dir:a } { fleet:"$FLEET" }
	refused "the fleet has host: db1, web1, web2" --fleet="$FLEET" host:mail
	refused "lib-image: $PWD/tiler" --fleet="$FLEET" image:nginx
	refused "no samples match comm:x" --fleet="$FLEET" comm:x
	refused "only a fleet has labels" --session-dir=a label:env=prod
	refused "a fleet has no sessions" --fleet="$FLEET" session:previous
	run -1 opannotate -s fleet:"$FLEET"
	contains "$output" "only opreport reads one"
}

@test "a range takes the same epochs as on one machine, also across midnight" {
	local minute midnight=$((T0 + 21 * 3600)) range
	for minute in 0 1 2 3; do
		epoch oprofile_data $((midnight - T0 + 60 * minute - 130)) 60 "7:$((minute + 1))" $((1 << minute))
	done
	push oprofile_data
	for range in -130:110 -71:-9 -72:-8 -40:-39 -10:50 50:50000; do
		agrees -l since:@$((midnight + ${range%:*})) until:@$((midnight + ${range#*:}))
	done
	agrees -l { until:@$((midnight + 20)) } { since:@$((midnight + 20)) }
	refused "earlier ones end at 2026-03-15 00:01:50" --fleet="$FLEET" since:1h
}

@test "names are data: any bytes come back, and none is in a statement" {
	local odd=$'x\'); DROP DATABASE d; -- \\ $. \t\n\xff%s"`'
	start_relay
	cp tiler "$odd"
	given "app=$odd" "comm=$odd" "cgroup=/$odd" "event=$odd" "script=$odd" "name=$odd" add=5
	PROGRAM=tiler stack 2 main shade
	record
	FLEET=$RELAYED
	push oprofile_data --host="$odd" --label="$odd=$odd"
	agrees -l -g --separate=comm
	agrees --format=folded "comm:$odd"
	has 2 "host:$odd" "label:$odd=$odd" "cgroup:/$odd" "event:$odd"
	refused "no samples match" --fleet="$FLEET" "host:' OR 1 OR '"
	grep -q INSERT relay/log
	lacks "$(<relay/log)" DROP
	run -1 opfleet init "$FIRST?database=a%60b"
	contains "$output" "the name of a database is"
	run -1 opfleet init --cluster="pair')" "$FIRST"
	contains "$output" "the name of a cluster is"
}

@test "an epoch counts once, whichever request or answer is lost" {
	local table fault number=0 total=0 count
	start_relay
	for table in definitions samples epochs; do
		for fault in refuse forget; do
			count=$((1 << number++))
			given "epoch=$((T0 + 60 * number)):60:1:$number" app=tiler "comm=$number"
			stack "$count" main shade
			record
			echo "$fault $table" >relay/fault
			run -1 opfleet push "$RELAYED"
			contains "$output" "pushing again is safe"
			if [ "$fault $table" = "forget epochs" ]; then
				has $((total + count))
			else
				has "$total"
			fi
			push oprofile_data
			has $((total += count))
		done
	done
	push oprofile_data --host=renamed
	contains "$output" "pushed 0 epochs; the fleet had 6 already"
	agrees -c
}

@test "an epoch counts once if a request arrives after a time-out or a kill, and after the retry" {
	start_relay
	given "epoch=$T0:60:1:1" app=tiler counter=dropped.ring_full:9
	stack 5 main shade
	record
	echo hold epochs >relay/fault
	until [ ! -e relay/fault ]; do
		OPFLEET_TIMEOUT=500ms opfleet push "$RELAYED" 2>>push.log || true
	done
	contains "$(<push.log)" "raise OPFLEET_TIMEOUT"
	push oprofile_data
	touch relay/release
	wait_until test ! -e relay/release

	epoch oprofile_data 60 60 1:2 7
	echo hold epochs >relay/fault
	in_background opfleet push "$RELAYED"
	wait_until test ! -e relay/fault
	kill -KILL "${started[-1]}"
	has 5
	push oprofile_data
	touch relay/release
	wait_until test ! -e relay/release

	[ "$(sql "$FIRST" "SELECT count() FROM ${DB#*=}.epochs")" = 4 ]
	has 12
	report --fleet="$FLEET"
	contains "$stderr" "2 epochs of 1 host"
	contains "$stderr" "opreport: warning: 9 samples were lost"
}

@test "merged epochs count once, whether none, some or all of their parts were pushed" {
	epoch parts 0 60 1:1 1
	epoch parts 60 60 1:2 2
	epoch parts 120 60 1:3 4
	push parts
	epoch merged 0 120 1:1:2 3
	epoch merged 120 120 1:3:4 12
	epoch merged 240 120 1:5:6 48
	push merged
	contains "$output" "pushed 2 epochs; the fleet had 1 already"
	has 63
	has 1 until:@$((T0 + 60))
	epoch late 180 60 1:4 8
	push late
	contains "$output" "pushed 0 epochs"
	epoch coarser 0 420 1:1:7 127
	push coarser
	has 127
	epoch coarser 540 60 1:10 128
	push coarser
	contains "$output" "2 epochs are missing from the session"
}

@test "--follow ships epochs as they come, and outlasts a shard that is down" {
	epoch oprofile_data 0 60 1:1 1
	in_background opfleet push "$FLEET" --follow --interval=20ms 2>follow.log
	wait_until has 1 2>/dev/null
	kill_shard 1
	epoch oprofile_data 60 60 1:2 2
	epoch oprofile_data 60 60 2:1 4
	wait_until grep -q "trying again" follow.log
	refused "answered with status 500" --fleet="$FLEET"
	start_shard 1
	wait_until has 7 2>/dev/null
}

@test "a pusher needs only to read, leaves live segments, and goes on past a damaged one" {
	local before
	epoch oprofile_data 0 60 1:1 5
	echo junk >oprofile_data/samples/current/0-junk.odb
	before=$(find oprofile_data -printf '%p %T@\n')
	run -1 opfleet push "$FLEET"
	contains "$output" "0-junk.odb"
	has 5
	[ "$(find oprofile_data -printf '%p %T@\n')" = "$before" ]
	mkfifo gate
	in_background operf -d live cat gate 2>/dev/null
	wait_until compgen -G 'live/samples/current/*.odb'
	push live
	echo >gate
	contains "$output" "pushed 0 epochs"
	contains "$output" "1 sample file is left until sealed"
	wait_until has_ended "${started[-1]}"
	run -1 opfleet push "$FLEET" image:tiler
	contains "$output" "epochs are pushed whole"
}

@test "TLS is verified" {
	epoch oprofile_data 0 60 1:1 5
	FLEET=$SECURE$DB
	run -1 opfleet push "$FLEET"
	contains "$output" "certificate"
	contains "$output" OPFLEET_CA_FILE
	export OPFLEET_CA_FILE=$SERVERS/cert.pem
	refused "certificate" --fleet="${FLEET/127.0.0.1/localhost}"
	push oprofile_data
	has 5
}

@test "credentials come from the environment or a file, and never from the command line" {
	local url
	epoch oprofile_data 0 60 1:1 5
	for url in "${FIRST/\/\////ann:hunter2@}" "$FLEET&password=hunter2" "ann:hunter2@host"; do
		run -1 opfleet push "$url"
		contains "$output" "the URL holds credentials"
		lacks "$output" hunter2
	done
	OPFLEET_USER=ann OPFLEET_PASSWORD=hunter2 run -1 opfleet push "$FLEET" --follow
	contains "$output" "check OPFLEET_USER and OPFLEET_PASSWORD"
	lacks "$output" hunter2
	OPFLEET_USER=reader run -1 opfleet push "$FLEET"
	OPFLEET_USER=ann OPFLEET_PASSWORD='s3cret: #= x' push oprofile_data
	OPFLEET_USER=reader has 5 host:example

	mkdir ~/.oprofile
	printf '\xef\xbb\xbf# Ours\r\nUser = ann\r\npassword = "s3cret: #= x"\r\n' >~/.oprofile/fleetrc
	chmod 644 ~/.oprofile/fleetrc
	report --fleet="$FLEET"
	contains "$stderr" "every user may read the password"
	OPFLEET_PASSWORD=wrong refused "Wrong password for user ann" --fleet="$FLEET"
	echo hunter2 >other
	OPFLEET_CONFIG=other refused "other:1: expected KEY=VALUE" --fleet="$FLEET"
	lacks "$stderr" hunter2
}

@test "init may be repeated, works on one server, and says what is wrong with a cluster" {
	epoch oprofile_data 0 60 1:1 5
	refused 'send some with "opfleet push"' --fleet="$FLEET"
	push oprofile_data
	make_fleet
	has 5
	run -1 opfleet init "$FLEET"
	contains "$output" "already has a fleet with --cluster"
	run -1 opfleet init --cluster=pear "$FIRST"
	contains "$output" "has mirrored, pair"
	run -1 opfleet init --cluster=mirrored "$FIRST"
	contains "$output" "has replicas"
	run -1 opfleet init --cluster=pair "$FIRST?database=half"
	contains "$output" "give the URL of each shard"

	FLEET=$SECOND
	run -1 opfleet push "$FLEET"
	contains "$output" 'create one with "opfleet init"'
	opfleet init "$FLEET"
	push oprofile_data
	agrees -c
	sql "$FLEET" "ALTER TABLE opscope.definitions DROP PARTITION '2026-03-14'"
	refused "samples without their definition" --fleet="$FLEET"
}

@test "an epoch that is no file, or a broken link, costs only itself" {
	local files
	for minute in 0 1 2 3; do
		epoch oprofile_data $((minute * 60)) 60 "1:$((minute + 1))" $((1 << minute))
	done
	files=(oprofile_data/samples/current/*.odb)
	ln -sf nowhere "${files[1]}"
	rm "${files[2]}"
	mkfifo "${files[2]}"
	run -1 opfleet push "$FLEET"
	contains "$output" "${files[1]##*/} is a broken link"
	contains "$output" "${files[2]##*/}"
	lacks "$output" "--keep"
	has 9
	agrees -l
}

@test "an archive of some samples cannot take the place of its epochs" {
	given "epoch=$T0:60:1:1" app=tiler
	stack 5 main shade
	stack 2 main libmix.so:blend
	record
	oparchive -o some lib-image:'*libmix.so'
	run -1 opfleet push "$FLEET" archive:some
	contains "$output" "has only some of its samples"
	oparchive -o all
	run -0 opfleet push "$FLEET" archive:all
	has 5
}

@test "epochs that are saved before they are pushed still arrive" {
	local samples=oprofile_data/samples
	epoch oprofile_data -600 60 3:1 100
	mv $samples/current $samples/unrelated
	epoch oprofile_data 0 60 1:1 1
	mv $samples/current $samples/before
	epoch oprofile_data 60 60 1:2 2
	in_background opfleet push "$FLEET" --follow --interval=10ms 2>errors
	wait_until has 3

	kill -STOP "${started[-1]}"
	epoch oprofile_data 120 60 1:3 4
	mv $samples/current $samples/after
	kill -CONT "${started[-1]}"
	wait_until has 7
	epoch oprofile_data 180 60 1:4 8
	wait_until has 15
	lacks "$(<errors)" missing
}
