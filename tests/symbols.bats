#!/usr/bin/env bats
# The right names for every binary, from operf to opreport. image.bats has the finer points.
# shellcheck disable=SC2154 # bats sets $stderr.

load helpers
load symbols

record() {
	operf -d session "$@" 2>operf.log || fail "operf failed: $(cat operf.log)"
}

# report [OPTION...]: leaves the listing in $output, and what was said beside it in $stderr.
report() {
	run --separate-stderr -0 opreport --session-dir=session "$@"
}

# is_hottest PATTERN: the first row of the listing matches, and has most of the samples.
is_hottest() {
	local row
	row=$(grep -m1 -E '^[0-9]+ ' <<<"$output")
	[[ $row =~ $1 ]] || fail "expected $1 first in:"$'\n'"$output"
	between "$(awk '{ print $2 }' <<<"$row")" 50 100
}

# The hot loop has its line in mix.h, and is inlined twice over.
has_lines_and_inlines() {
	report -d -g
	contains "$output" "mix.h:1"
	lacks "$stderr" "missing"
	report --format=folded
	grep -qE ';main;[^;]*hot[^;]*;([^;]*turn[^;]*;)?mix[^;]*;scramble[^;]* [0-9]+$' <<<"$output" ||
		fail "no inlined frames in:"$'\n'"$output"
}

rebuild() {
	compile gcc prog -DHOT=impostor "$@"
}

overwrite() {
	compile gcc other -DHOT=impostor "$@"
	cat other >prog
}

delete() {
	rm prog
}

@test "C, C++ and Rust functions are named and demangled" {
	need clang clang++ g++ rustc
	for row in "gcc: hot$" "clang: hot$" {g++,clang++}": shapes::grinder<unsigned int>::hot\(" \
		"rustc: <?inlined::Grinder>?::hot$"; do
		compile "${row%%:*}" prog
		record ./prog 60
		report -l
		is_hottest "${row#*:}"
	done
}

@test "a binary that is rebuilt, overwritten or deleted after the run keeps its names and lines" {
	for id in -Wl,--build-id={sha1,none}; do
		compile gcc prog "$id"
		cp prog sampled
		record ./prog 60
		for change in rebuild overwrite delete; do
			cp sampled prog
			$change "$id"
			report -l
			is_hottest ' hot$'
			lacks "$stderr" prog
			has_lines_and_inlines
		done
	done
}

@test "a binary that is replaced or deleted during the run keeps its names" {
	mkfifo go
	for change in rebuild delete; do
		compile gcc prog
		record ./prog 60 running <go 3>&- &
		exec 4>go
		wait_until test -e running
		$change
		exec 4>&-
		wait $!
		rm running
		report -l
		is_hottest ' hot$'
		lacks "$output" impostor
		lacks "$stderr" "cannot find"
	done
}

@test "two builds at one path in one run each have their own names" {
	compile gcc first -no-pie
	compile gcc second -no-pie -DHOT=successor
	record sh -c 'cp first prog && ./prog 150 && rm prog && cp second prog && ./prog 150'
	report -l
	between "$(share_of "$output" hot)" 25 75
	between "$(share_of "$output" successor)" 25 75
}

@test "a binary from a mount namespace that is gone is not taken for the file outside" {
	unshare -rm true || skip "cannot make a mount namespace"
	mkdir app
	compile gcc inner
	compile gcc app/prog -DHOT=impostor
	record unshare -rm sh -c 'mount -t tmpfs none app && mv inner app/prog && app/prog 200'
	report -l
	is_hottest ' hot$'
	lacks "$output" impostor
}

@test "a stripped program's debug file is kept, and outlives a rebuild" {
	for row in sha1:auto:prog.debug none:auto:.debug/prog.debug none:names:prog.debug; do
		IFS=: read -r id keep debug <<<"$row"
		compile gcc prog -Wl,--build-id="$id"
		split_debug prog "$debug"
		record --keep-images="$keep" ./prog 60
		rebuild -Wl,--build-id="$id"
		split_debug prog "$debug"
		report -l -g
		is_hottest ' hot$'
		lacks "$stderr" "another build"
		if [ "$keep" = names ]; then
			contains "$stderr" "--keep-images=whole"
		else
			has_lines_and_inlines
		fi
		oparchive --session-dir=session -o archive
		run --separate-stderr -0 opreport archive:archive -l
		is_hottest ' hot$'
		rm -r session archive "$debug"
	done
}

@test "a debug file is kept from a mount namespace, but not one of another build" {
	unshare -rm true || skip "cannot make a mount namespace"
	mkdir app
	compile gcc prog
	split_debug prog prog.debug
	for place in app/prog.debug "/usr/lib/debug/.build-id/$(build_id prog | sed 's|..|&/|').debug"; do
		[[ $place == app/* || -d /usr/lib/debug ]] || continue
		record unshare -rm sh -c "mount -t tmpfs none ${place%%/[.p]*} &&
			install -D prog.debug $place && cp prog app/ && app/prog 200"
		report -l
		is_hottest ' hot$'
		rm -r session
	done

	compile gcc other -DHOT=impostor
	objcopy --only-keep-debug other prog.debug
	record ./prog 60
	lacks "$(cat operf.log) $(ls session/images)" debug
}

# change_under_report COMMAND...: runs it while a report has ./prog open and waits for a server.
change_under_report() {
	start_silent_server
	DEBUGINFOD_TIMEOUT=100 opreport --session-dir=session -l image:prog >listing 2>notices 3>&- &
	wait_until grep -q connection server.log
	"$@"
	kill "$server"
	status=0
	wait $! || status=$?
}

@test "a binary that is cut short under a report gives an error that names it" {
	compile gcc prog -s
	record ./prog 60
	change_under_report truncate -s 0 prog
	[ "$status" -eq 1 ]
	contains "$(cat notices)" "/prog was cut short"
	DEBUGINFOD_URLS='' report -l
	is_hottest prog
}

@test "a binary that is overwritten under a report gives a warning" {
	compile gcc prog -s
	record ./prog 60
	change_under_report overwrite
	contains "$(cat notices)" "/prog was written to while in use"
}

@test "with only names kept, a deleted binary has names, and a remedy for its lines" {
	compile gcc prog
	record --keep-images=names ./prog 100
	has_lines_and_inlines
	delete
	report -l -g
	is_hottest ' hot$'
	contains "$stderr" "--keep-images=whole"
}

@test "with nothing kept, another build or a cut file gives a warning and unnamed samples" {
	compile gcc prog
	cp prog sampled
	record --keep-images=none ./prog 100
	rebuild -Wl,--build-id
	report -l
	is_hottest prog
	lacks "$output" impostor
	contains "$stderr" "not the build that was sampled"
	head -c 9000 sampled >prog
	report -l
	lacks "$output" " hot"
	contains "$stderr" "cut short"
	install -D sampled tree/prog
	report -l --image-path=tree
	is_hottest ' hot$'
}

@test "a stripped library's static function has its offset, not its neighbour's name" {
	need clang
	echo 'void exported(double); int main(void) { exported(100); }' >main.c
	for compiler in "gcc -fno-toplevel-reorder" clang; do
		$compiler -O2 -fPIC -shared -o libwork.so "$SOURCES/library.c"
		offset=$(nm libwork.so | awk '/ hidden/ { sub(/^0+/, "", $1); print $1 }')
		strip libwork.so
		gcc -o prog main.c "$PWD/libwork.so"
		record ./prog
		report -l
		is_hottest "libwork.so.*$offset"
	done
}

@test "every debug format gives the same lines and inlined frames" {
	need clang clang++ g++ ld.lld
	# image.bats checks more of them, address by address.
	for flags in "gcc -gdwarf-4 -gz" "clang -gdwarf-5" "g++ -gdwarf-5 -gsplit-dwarf" \
		"clang++ -gdwarf-4 -gsplit-dwarf" "gcc -flto" "clang -flto -fuse-ld=lld"; do
		echo "$flags"
		# shellcheck disable=SC2086
		compile ${flags%% *} prog ${flags#* }
		record ./prog 40
		has_lines_and_inlines
	done
}

@test "dwz, zstd and a debug link give the same lines and inlined frames" {
	need dwz
	compile gcc prog
	share_with_dwz prog "$PWD/common.dwz"
	split_debug prog .debug/prog.debug
	objcopy --compress-debug-sections=zstd .debug/prog.debug
	record ./prog 60
	has_lines_and_inlines
}

@test "Rust has lines and inlined frames" {
	need rustc
	compile rustc prog
	record ./prog 60
	report --format=folded
	grep -qE '::hot;inlined::scramble' <<<"$output"
	report -d -g
	grep -qE '^  [0-9a-f]+ .* [a-z_]+\.rs:[1-9][0-9]*$' <<<"$output"
}

@test "MiniDebugInfo alone gives function names" {
	need xz
	grep -q 'define HAVE_LZMA' "$OPSCOPE_BUILD/config.h" || skip "built without liblzma"
	compile gcc prog
	add_mini_debug_info prog
	record ./prog 60
	report -l
	is_hottest ' hot$'
}

@test "the vDSO has names and causes no warning, kept or not" {
	gcc -O2 -o prog "$SOURCES/clock.c"
	for keep in auto none; do
		record --keep-images=$keep ./prog
		report --format=folded
		grep -qE ';main;[^;]*clock_gettime;(__vdso|__kernel)_clock_gettime' <<<"$output"
		lacks "$stderr" vdso
		rm -r session
	done
}

@test "debuginfod names a stripped binary" {
	compile gcc prog
	split_debug prog served/prog.debug
	record ./prog 60
	start_debuginfod served
	run --separate-stderr -0 "${beside_server[@]}" opreport --session-dir=session -l -g
	is_hottest ':[0-9]+ .* hot$'
}

@test "a debuginfod server that hangs costs one time-out, and then there is the report" {
	compile gcc first -s
	compile gcc second -s -DHOT=other
	record sh -c './first 50 && ./second 50'
	start_silent_server
	DEBUGINFOD_TIMEOUT=1 report -l -g
	contains "$output" first
	contains "$output" second
	[ "$(grep -c 'timed out' <<<"$stderr")" -eq 1 ]
}
