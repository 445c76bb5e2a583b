#!/usr/bin/env bats
# opreport --history, on epochs with known contents.
# shellcheck disable=SC2154,SC1083

load helpers
load reports

setup() {
	enter_scratch_with_tiler
	export TZ=UTC
	record_night
}

@test "the history has the load and the top consumers of each epoch, and the gaps" {
	report --history
	output_is <<-EOF
		start                length   samples  load                 top consumers
		2026-03-14 03:00:00  1m       600      1.00   ######        100% tiler
		2026-03-14 03:01:00  1m       1200     2.00   ############  75% libmix.so, 25% tiler
		2026-03-14 03:02:00  8m       -        -                    (not recorded)
		2026-03-14 03:10:00  10m      3000     0.50   ###           100% tiler
	EOF
}

@test "a history goes by a step, by symbol or cgroup, and takes a specification" {
	report --history=1h -l -n
	contains "$output" "12m      4800     0.67   ############  62% load_map, 19% blend, 19% shade"
	report --history --separate=cgroup -n since:2026-03-14T03:01 until:03:02
	contains "$output" '75% /a\x1b, 25% /web'
	[ "${#lines[@]}" -eq 1 ]
	report --history -n -i shade
	contains "$output" "300      0.50"
}

@test "a history as CSV and JSON" {
	report --history --format=csv until:2026-03-14T03:02
	output_is <<-EOF
		start,end,seconds,samples,load,rank,percent,consumer
		1773457200.000,1773457260.000,60.000,600,1.0000,1,100.0000,tiler
		1773457260.000,1773457320.000,60.000,1200,2.0000,1,75.0000,libmix.so
		1773457260.000,1773457320.000,60.000,1200,2.0000,2,25.0000,tiler
	EOF
	report --history -o history.json
	python3 -c 'import json
row = json.load(open("history.json"))["rows"][1]
assert (row["start"], row["load"], row["top"][0]["name"]) == (1773457260, 2, "libmix.so"), row'
}

@test "what cannot go with a history is refused" {
	refused "leave out the braces" --history { since:1h } { }
	refused "text, json, csv or html" --history --format=folded
	refused "a view of its own" --history -c
	refused "must be a duration" --history=often
}
