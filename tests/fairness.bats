#!/usr/bin/env bats
# A workload in step with the sampler. Each test first shows that a fixed count is fooled by it.
load helpers

setup() {
	enter_scratch
	build lockstep
	mkdir session
}

teardown() {
	[ "$(id -u)" -ne 0 ] || opcontrol --session-dir=session --shutdown >/dev/null 2>&1 || true
}

# The largest of the ten functions' shares, which are all 10% in truth, and their samples.
largest_share() {
	opreport --session-dir=session -l | awk '$NF ~ /^slot_/ { sum += $1; if ($1 > top) top = $1 }
		END { print 100 * top / sum, sum }'
}

is_unfair() {
	local share samples
	read -r share samples < <(largest_share)
	echo "with a fixed count, one function has $share% of $samples samples"
	between "$samples" 50 1e9 && between "$share" 30 100
}

# Within five standard deviations. The sampler's phase only drifts through a function, and a context
# switch may push it back, so ten samples in a row are worth one independent one.
is_fair() {
	local share samples
	read -r share samples < <(largest_share)
	between "$samples" 1000 1e9
	between "$share" 10 "$(awk -v n="$samples" 'BEGIN { print 10 + 5 * 30 / sqrt(n / 10) }')"
}

# shellcheck disable=SC2317
fool() {
	operf -d session --no-callgraph -e TIMER:1000000 ./lockstep cpu 1000000 100 && is_unfair
}

@test "operf is fair to a workload that repeats every millisecond" {
	# Every context switch moves the task's timer a little, so a busy machine may spoil a try.
	wait_until fool

	operf -d session --no-callgraph ./lockstep cpu 1000000 2000
	is_fair
}

@test "the daemon is fair to a workload that repeats at the default rate itself" {
	need_root
	period_ns=$((1000000000 / 997))
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	# sample EVENT MILLISECONDS
	sample() {
		opcontrol --session-dir=session --reset
		opcontrol --session-dir=session --start --image="$PWD/lockstep" --no-callgraph \
			--frequency=997 --event="$1"
		taskset -c "$cpu" ./lockstep wall $period_ns "$2"
		opcontrol --session-dir=session --shutdown
	}
	fool() {
		sample TIMER:$period_ns 300 && is_unfair
	}
	wait_until fool

	sample TIMER 1500
	is_fair
}
