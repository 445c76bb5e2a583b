#!/usr/bin/env bats
# The manual, --help and bash completion say what the commands do.
load helpers

DOCS=$OPSCOPE_PREFIX/share/doc/opscope
PAGES=$OPSCOPE_PREFIX/share/man/man1
COMPLETIONS=$OPSCOPE_PREFIX/share/bash-completion/completions
mapfile -t COMMANDS < <(ls "$OPSCOPE_PREFIX/bin")

# offers LINE: what Tab offers at the end of LINE, on one line. It splits words as bash does.
offers() {
	bash -c '
		. "$0/${1%% *}"
		COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDBREAKS=" =:" spaced=${1//=/ = }
		read -ra COMP_WORDS <<<"${spaced//:/ : }"
		[[ $1 != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		complete -p "${1%% *}" >/dev/null && _opscope "${1%% *}"
		printf "%s\n" "${COMPREPLY[@]}"' "$COMPLETIONS" "$1" | LC_ALL=C sort | paste -sd ' '
}

completes() {
	local offered
	offered=$(offers "$1")
	[ "$offered" = "$2" ] || fail "\"$1\" offers \"$offered\", not \"$2\""
}

options() {
	grep -oP -- '(?<![a-z-])(--[a-z][a-z0-9-]*|-[a-zA-Z?%](?![a-z]))' | sort -u
}

help_options() {
	"$1" --help 2>&1 | grep -oE -- '^(  -., |      )--[a-z0-9-]+' | options
}

# The options in the headings of the page's entries.
page_options() {
	awk '/^\.SH/ { skip = /FILES|ENVIRONMENT|EXAMPLES|KEYS/ } tag && !skip; { tag = /^\.T[PQ]/ }' \
		"$PAGES/$1.1" | sed 's/\\-/-/g' | options
}

@test "each command has the same options in --help, its manual page and its completion" {
	local command status=0
	for command in "${COMMANDS[@]}"; do
		help_options "$command" >help
		grep -qx -- --version help
		page_options "$command" | diff --label="$command --help" --label="its page" -U0 help - ||
			status=1
		offers "$command --" | options | diff --label="$command" -U0 <(grep '^--' help) - || status=1
	done
	[ $status -eq 0 ]
}

@test "each --help has examples, and each manual page formats without a warning" {
	need groff
	for command in "${COMMANDS[@]}"; do
		run -0 "$command" --help
		contains "$output" $'\nExamples:\n  '
		run -0 groff -t -man -ww -z "$PAGES/$command.1"
		[ -z "$output" ]
	done
}

@test "completion knows the values of options" {
	mkdir -p 'some dir'
	touch some-file
	completes "opreport --form" "--format="
	completes "opreport --format=" "callgrind csv folded html json pprof svg text xml"
	completes "opreport -D s" smart
	completes "opreport --sort=sample,app" sample,app-name
	completes "opreport --allocators --sort b" "blocks bytes"
	completes "opreport --merge=t" "tgid tid"
	completes "opreport --tree=" callers
	completes "opreport --session-dir=so" 'some\ dir/'
	completes "opreport -o so" 'some-file some\ dir/'
	completes 'opreport --session-dir "so' 'some dir/'
	completes "optrace --format=" "chrome list names text"
	completes "opcontrol --keep-images " "auto names none whole"
	completes "opmem --resources=heap," "heap,fd heap,heap heap,mapping heap,pool"
	completes "operf -e TIMER,page-f" TIMER,page-faults
	completes "opcontrol --event=TIM" TIMER
	completes "ophelp FAULT_R" FAULT_RATE
	completes "opfleet " "init push"
	contains " $(offers "operf --pid=") " " $$ "
}

@test "completion stops offering options at the command to be profiled" {
	touch input
	completes "operf -F 99 --wall opgpr" opgprof
	completes "operf -F 99 ./prog in" input
	completes "operf ./prog --w" ""
	completes "oplua -l 5.4 in" input
}

@test "completion offers every tag of a specification" {
	diff <(sed -n 's/^\t\[PP_TAG_.*{ "\([a-z-]\+\)".*/\1:/p' "$TESTS/../libpp/spec.c" | sort) \
		<(offers "opreport -l " | tr ' ' '\n' | sort)
}

# shellcheck disable=SC2016
@test "completion offers what the session has, and its names stay text" {
	local name='$(touch${IFS}owned)'
	build split
	cp split "$name"
	operf -d data ./split 100
	operf -d data "./$name" 100
	completes "opreport --session-dir data session:" "current previous"
	completes "opannotate session-dir:data session:current,p" current,previous
	completes "opreport --session-dir=data session:previous image:" split
	completes "opreport --session-dir=data session:previous comm:" split
	completes "opreport --session-dir=data image:" "$(printf %q "$name")"
	[ ! -e owned ]
}

@test "the tutorial's commands find the hot spot, and its change removes it" {
	sed -n 's/^\$ //p' "$DOCS/tutorial.md" | sed "s|/usr/local/share/doc/opscope|'$DOCS'|" >steps
	run -0 bash -e -o pipefail steps
	contains "$output" "is_known"
	grep -E '^ *[0-9]+ +[0-9.]+ +:.*strcmp\(v->name' <<<"$output"
	[ "$(grep -cx '60000 visitors' <<<"$output")" -eq 4 ]
	# Some 40 times fewer are expected.
	opreport -n session:previous >before
	opreport -n >after || true
	awk 'FNR == 1 { n[FILENAME] = $1 } END { exit !(n["before"] > 4 * n["after"]) }' before after
}

@test "the links of the manual lead somewhere, and its index has every page" {
	local page link target
	cd "$TESTS/../doc"
	for page in ../README.md *.md; do
		while read -r link; do
			target=${link%%#*}
			target=$(dirname "$page")/${target:-$page}
			[ -e "$target" ] || fail "$page: there is no $target"
			[[ $link != *#* ]] || sed -n 's/^#\+ //p' "$target" | tr 'A-Z ' a-z- |
				tr -cd 'a-z0-9_\n-' | grep -qx -- "${link#*#}" || fail "$page: there is no $link"
		done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
		[[ $page == *README.md ]] || contains "$(<README.md)" "($page)"
		[[ $page == ../* || -e $DOCS/$page ]] || fail "$page is not in doc/Makefile.inc"
	done
}
