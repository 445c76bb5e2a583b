#!/usr/bin/env bats
# since: and until:, on epochs with known contents.
# shellcheck disable=SC2154,SC1083,SC2030,SC2031

load helpers
load reports

# 2026-03-14 03:00:00 UTC
T0=1773457200

setup() {
	enter_scratch_with_tiler
	export TZ=UTC
}

# epoch START LENGTH NUMBERS COUNT [FUNCTION]: START counts from T0; NUMBERS is SERIES:FIRST[:LAST].
epoch() {
	given "epoch=$((T0 + $1)):$2:$3" app=tiler
	stack "$4" main "${5:-shade}"
	record
}

# Each minute has a bit of its own, so a total tells which were taken.
record_minutes() {
	local minute
	for minute in 0 1 2 3; do
		epoch $((minute * 60)) 60 "7:$((minute + 1))" $((1 << minute))
	done
}

# takes TOTAL WORD...
takes() {
	report -l "${@:2}"
	[ "$(samples_of "$output" shade)" = "$1" ] || fail "expected $1 from ${*:2}:"$'\n'"$output"
}

@test "a range takes the epochs that it overlaps, and says what they cover" {
	record_minutes
	takes 15
	lacks "$stderr" cover
	takes 2 since:2026-03-14T03:01 until:03:02
	contains "$stderr" "the samples cover 2026-03-14 03:01:00 to 2026-03-14 03:02:00 (1m)"
	lacks "$stderr" "cannot be cut"
	takes 6 "since:2026-03-14 03:01:30" until:03:02:10
	contains "$stderr" "cover 2026-03-14 03:01:00 to 2026-03-14 03:03:00 (2m), because an epoch cannot be cut"
	takes 12 since:@$((T0 + 120))
	takes 3 until:2026-03-14T04:02+01:00
	takes 4 since:@$((T0 + 130)) until:@$((T0 + 130))
	takes 4 since:@$((T0 + 119)).99 until:@$((T0 + 119)).99
	takes 2 since:@$((T0 + 59)).5 until:@$((T0 + 120)).5
	TZ=EST5 takes 8 since:2026-03-13T22:03
}

@test "a duration counts back from now, also in a session without epochs" {
	T0=$(date +%s)
	epoch -7000 600 0:0 1
	epoch -3000 600 0:0 2
	takes 2 since:1h
	takes 1 since:2h until:1h
	takes 3 "SINCE:1 Day ago" until:now
}

@test "a gap, a step of the clock and a second series are each taken by their own times" {
	epoch 0 60 7:1 1
	epoch 600 60 7:3 2
	epoch 30 60 9:1 4
	takes 5 since:@$((T0 + 40)) until:@$((T0 + 50))
	takes 6 since:@$((T0 + 70))
	contains "$stderr" "nothing was recorded for 8m30s of that time"
	refused "no samples from 2026-03-14 03:03:00 to 2026-03-14 03:04:00; earlier ones end at 2026-03-14 03:01:30; later ones start at 2026-03-14 03:10:00" \
		since:2026-03-14T03:03 until:03:04
}

@test "a merged epoch stands for its parts, which are not counted beside it" {
	record_minutes
	epoch 60 120 7:2:3 6
	takes 15
	takes 6 since:@$((T0 + 60)) until:@$((T0 + 120))
}

@test "an epoch that is cut by a differential goes to the later side only" {
	epoch 0 60 7:1 10 shade
	epoch 60 60 7:2 10 load_map
	report -l --format=folded { until:@$((T0 + 90)) } { since:@$((T0 + 90)) }
	output_is <<-EOF
		tiler;main;load_map 0 10
		tiler;main;shade 10 0
	EOF
	refused "is on the other side" -l { until:@$((T0 + 20)) } { since:@$((T0 + 20)) }
}

@test "opannotate, opgprof and oparchive take a range too" {
	record_minutes
	run -0 opannotate --assembly since:@$((T0 + 120))
	contains "$output" "total:     12"
	run -1 opgprof tiler since:@$((T0 + 999))
	contains "$output" "earlier ones end at"
	oparchive -o cut since:@$((T0 + 60)) until:@$((T0 + 180))
	takes 6 archive:cut
	takes 4 archive:cut since:@$((T0 + 120))
}

@test "a time that makes no sense is refused" {
	record_minutes
	refused 'since: must be a time such as 10m, 03:15' since:15
	refused 'not "2026-02-30"' until:2026-02-30
	refused "the hour before the last is since:2h until:1h" since:1h until:2h
	refused "did you mean since:1h" sinse:1h
}
