#!/usr/bin/env bats
# The reports and pictures of what opmem records.
# shellcheck disable=SC2154
load helpers
load opmem

# The names in --allocators, in order.
allocators() {
	opreport --allocators --no-header "$@" 2>/dev/null | awk '{ print $NF }' | xargs
}

picture() {
	need xmllint
	opreport "$@" -o picture.svg
	xmllint --noout picture.svg
	output=$(<picture.svg)
}

@test "--allocators has lines, a total and a count, sorts by each column, and skips wrappers" {
	opmem ./counts known
	report --allocators
	contains "$output" "in 1014 blocks, from 4 distinct allocators"
	allocator_is brief line "counts.c:$(grep -n 'malloc(24)' "$HEAP/counts.c" | cut -d: -f1)"
	same "$(allocators)" "brief growing leaking my_alloc"
	same "$(allocators --sort=bytes)" "my_alloc brief growing leaking"
	same "$(allocators -s Reallocations -r)" "my_alloc leaking brief growing"
	same "$(allocators -s lifespan | sed 's/ .* / /')" "my_alloc leaking"
	same "$(allocators -s symbol --alloc-fn='my_*')" "brief growing lasting leaking"
	same "$(allocators --alloc-fn=my_alloc --alloc-fn='l*ing' -s bytes -t 10)" "known brief"
	same "$(allocators --no-default-alloc-fns)" "brief growing xmalloc"
}

@test "leaks, the peak and sizes as text" {
	opmem ./counts known
	report --leaks
	contains "$output" "2331 bytes in 3 blocks not freed, from 1 stack"
	[[ $output == *$'\n    xmalloc (counts.c:'*$'\n    leaking ('*$'\n    main ('* ]]
	report --peak
	[[ $output == "Heap: 102331 bytes"*"100000 bytes"*"lasting"*"2331 bytes"*"leaking"* ]]
	report --sizes
	same "$(awk '$1 ~ /^(24|777|100000)$/ { print $2, $5 }' <<<"$output" | xargs)" \
		"1000 24000 3 2331 1 100000"
}

@test "every figure is a metric for the other reports, exports and differentials" {
	opmem --max-size=500 ./counts known
	opmem ./counts known
	report -l
	lacks "$output" ALLOC_REALLOCS
	report -l event:alloc_reallocs
	same "$(samples_of "$output" growing)" 9
	report --format=folded event:LEAKED_BYTES
	contains "$output" ";leaking;xmalloc 2331"
	report -l event:ALLOC_BYTES '{' session:previous '}' '{' session:current '}'
	grep -q '+++.* xmalloc$' <<<"$output"
	opreport -o heap.pb.gz
	gzip -dc heap.pb.gz | grep -qa PEAK_BYTES
}

@test "a running program has reports, and snapshots that an archive keeps" {
	start_holes
	report --leaks --resource=heap
	contains "$output" "1016000 bytes (992"
	run -1 opreport --fragmentation
	contains "$output" 'opmem --snapshot'
	run -0 opmem --snapshot
	contains "$output" "has 1000 blocks"
	run -1 opmem --snapshot 1
	end_holes
	run -1 opmem --snapshot
	contains "$output" "no process is recording"
	oparchive -o archive
	rm -r oprofile_data
	report --fragmentation archive:archive
	contains "$output" "Heap: 75.2% waste at snapshot 1"
	same "$(awk '$1 == "total" { print $2, $3, $6, $7 }' <<<"$output")" "1000 1016000 999 3080"
	picture --fragmentation=1 archive:archive
	contains "$output" "999 holes"
	run -1 opreport --fragmentation=2 archive:archive
}

@test "the timeline gives the layout at the peak" {
	opmem --timeline ./counts holes </dev/null
	report --fragmentation
	contains "$output" "Heap: 0.8% waste at the peak"
	same "$(awk '$1 == "total" { print $2, $3, $6 }' <<<"$output")" "4000 4064000 0"
}

@test "what lies between the program's data and the heap is no hole" {
	opmem --timeline ./counts two_arenas
	report --fragmentation --resource=pool
	same "$(awk '$1 == "total" { print $2, $3, $6 }' <<<"$output")" "2 8192 0"
}

@test "lifetimes take as few rows as can be, and tell of both stacks" {
	opmem --timeline ./counts pattern
	picture --lifetimes
	contains "$output" "15 blocks, up to 3 at once"
	same "$(grep -c '48 bytes from acquire:[0-9]*, freed by dispose' <<<"$output")" 15
	# The longest of each round takes the first row again.
	same "$(grep '<title>48 bytes' <<<"$output" | cut -d'"' -f4 | sort | uniq -c |
		awk '{ print $1 }' | xargs)" "5 5 5"
	picture --lifetimes=stack
	contains "$output" ">4 KB, acquire:"
	picture --sizes
	contains "$output" "48 bytes: 15 blocks, 720 B"
}

@test "the timeline of many threads adds up, and its picture stays small" {
	opmem --timeline ./counts threads
	picture --lifetimes
	contains "$output" "251,996 in all, and a peak of 3.8 MB"
	between "${#output}" 1 4000000
	report --fragmentation
	same "$(awk '$1 == "total" { print $3 }' <<<"$output")" "$(total at_peak)"
}

@test "names stay text in the pictures" {
	cp /dev/null '<b>&"'
	opmem --timeline cat '<b>&"'
	picture --lifetimes --resource=fd
	contains "$output" '&lt;b&gt;&amp;'
}

@test "in the page, a bar is zoomed to and chosen, and shows where it came from and went" {
	need chromium
	[ -n "$PYTHON" ] || skip "python3 is not installed"
	opmem --timeline ./counts pattern
	opreport -o report.html
	PYTHONPATH=$TESTS/../bench "$PYTHON" -B "$TESTS/viewer/visits.py" memory
}

@test "a report that cannot be made says what would do" {
	local options message
	opmem ./counts failing
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086
		run -1 opreport $options
		contains "$output" "$message"
	done <<-'END'
		--lifetimes -o x.svg|opmem --timeline
		--leaks --peak|one at a time
		--leaks -o x.svg|choose from text, csv, json
		--allocators --sort=vma|lifespan
		--allocators --resource=pool|nothing to show
		--allocators { } { }|event:ALLOC_BYTES
		--lifetimes --between=2s,1s|a later one
	END
	[ ! -e x.svg ]
}
