#!/usr/bin/env bats
# The source tree: which folder may include which, and what the tarball holds.
load helpers

TOP=$TESTS/..

@test "a folder includes only what doc/architecture.md lets it" {
	local folders sources
	cd "$TOP"
	mapfile -t folders < <(sed -n 's|^include \(.*\)/Makefile.inc|\1|p' Makefile.am |
		grep -vxE 'bench|doc|tests')
	mapfile -t sources < <(find "${folders[@]}" -name node_modules -prune -o -name '*.[ch]' -print)
	# shellcheck disable=SC2016
	run -0 awk -F '|' '
		FILENAME ~ /\.md$/ {
			if ($2 ~ /^ `[a-z]+\/` $/ && NF == 5)
				may[substr($2, 3, length($2) - 5)] = $4
			next
		}
		/^#include "[a-z]+\// {
			split($0, quoted, "\"")
			split(FILENAME, from, "/")
			split(quoted[2], to, "/")
			checked++
			if (from[1] != to[1] && may[from[1]] !~ "[ ,]" to[1] "[ ,;]" &&
			    !index(may[from[1]], "`" quoted[2] "`") && !(to[1] == "libutil" && from[1] in may))
				print FILENAME, "may not include", quoted[2]
		}
		END { if (checked < 1000) print "only", checked, "includes were found" }' \
		doc/architecture.md "${sources[@]}"
	[ -z "$output" ]
}

@test "the tarball has every file of the repository" {
	need git
	[ -e "$TOP/.git" ] || skip "this is not a checkout"
	make -s -C "$OPSCOPE_BUILD" distdir distdir="$PWD/dist"
	git -C "$TOP" ls-files ':!.ci' ':!*.git*' | sort >tracked
	run -0 comm -23 tracked <(find dist ! -type d -printf '%P\n' | sort)
	[ -s tracked ] && [ -z "$output" ]
}
