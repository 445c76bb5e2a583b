#!/usr/bin/env bats
# What must hold for an installation that lacks any optional part. scripts/check-install runs it.
load ../helpers

@test "there are manual pages and completions for the installed commands, and for no others" {
	local commands
	commands=$(ls "$OPSCOPE_PREFIX/bin")
	diff <(echo "$commands") <(basename -s .1 "$OPSCOPE_PREFIX"/share/man/man1/*)
	diff <(echo "$commands") <(find "$OPSCOPE_PREFIX/share/bash-completion" -type l -printf '%f\n' | sort)
}

@test "a program is profiled, and an event is found" {
	operf awk 'BEGIN { for (i = 0; i < 1e6; i++) sum += i }'
	run -0 opreport -l
	contains "$output" awk
	ophelp --check-events page-faults:100
}
