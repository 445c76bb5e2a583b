#!/usr/bin/env bats
# oparchive, and reading what it makes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154
load helpers
load reports
load old_data

setup() {
	enter_scratch
	mkdir tmp work
	export TMPDIR=$PWD/tmp
	cd work || return
	cp "$WORKLOADS/tiler.c" .
	umask 022
}

teardown() {
	[ -z "${BACKGROUND:-}" ] || kill "$BACKGROUND"
	[ -z "$(find "$BATS_TEST_TMPDIR" -name '.opscope-*')" ]
}

need_tar() {
	grep -q 'define HAVE_LIBARCHIVE' "$OPSCOPE_BUILD/config.h" || skip "built without libarchive"
}

need_mounts() {
	unshare -rm true 2>/dev/null || skip "cannot make a mount namespace"
}

# Builds from the copy of the source, which a test can delete.
make_session() {
	WORKLOADS=$PWD build_tiler "$@"
	record_tiler
}

leave_and_delete_originals() {
	cd .. && rm -r work
}

# survives [ARGUMENT...]: both forms of archive give the same views once all else is gone.
survives() {
	local archive
	need_tar
	views "$@" >../before
	grep -q 'tiler.c:' ../before
	oparchive --source -o ../tree "$@"
	oparchive --source -o ../one.tar.zst "$@"
	leave_and_delete_originals
	for archive in tree one.tar.zst; do
		views "archive:$archive" | diff -u before -
		lacks "$(cat notices)" warning
	done
}

# hostile NAME,TYPE,TARGET...: ./bad.tar has these entries and then a sound archive's.
hostile() {
	"$PYTHON" -S - "$@" <<-'EOF'
		import sys, tarfile
		with tarfile.open("bad.tar", "w") as tar:
		    for word in sys.argv[1:]:
		        name, kind, target = word.split(",")
		        entry = tarfile.TarInfo(name)
		        entry.type, entry.linkname = getattr(tarfile, kind + "TYPE"), target
		        tar.addfile(entry)
		    tar.add("tree", ".")
	EOF
}

@test "reports and annotations are the same with the originals gone" {
	make_session
	survives
}

@test "so they are for another architecture" {
	need aarch64-linux-gnu-gcc aarch64-linux-gnu-objdump
	CC=aarch64-linux-gnu-gcc make_session
	survives
	grep -q 'stp.*x29' before
}

@test "debug files and dwz files come along" {
	need dwz
	WORKLOADS=$PWD build_tiler -include stdio.h -fno-eliminate-unused-debug-types
	dwz -m "$PWD/shared.debug" tiler libmix.so
	for file in tiler libmix.so; do
		objcopy --only-keep-debug $file $file.debug
		address_of $file _init >/dev/null
		objcopy --strip-all --add-gnu-debuglink=$file.debug $file
		touch -d tomorrow $file.nm
	done
	record_tiler
	survives
}

@test "split DWARF comes along" {
	make_session -gsplit-dwarf
	survives
	[ "$(find tree -name '*.dwo' | wc -l)" -eq 2 ]
}

@test "binaries without a build ID come along" {
	make_session -Wl,--build-id=none
	survives
}

@test "the reader needs neither --root nor --image-path" {
	make_session
	mkdir -p "root$PWD" elsewhere/deep
	mv tiler tiler.c "root$PWD"
	mv libmix.so elsewhere/deep
	survives --root=root -p elsewhere
}

@test "OProfile's sessions are archived too" {
	need_python
	WORKLOADS=$PWD build_tiler
	record_old_tiler
	survives
}

@test "a real recording reads the same where the system's debug files are hidden" {
	need_mounts
	"${CC:-cc}" -O2 -g -o clock "$WORKLOADS/symbols/clock.c"
	operf ./clock
	opreport -gdf >../before
	opreport --format=folded >>../before
	oparchive -o ../tree
	leave_and_delete_originals
	unshare -rm sh -ec '[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
		opreport -gdf archive:tree; opreport --format=folded archive:tree' | diff -u before -
	grep -q ';main;.*clock_gettime' before
}

@test "two builds that ran under one path both survive" {
	make_session
	mkdir oprofile_data/images
	cp tiler "oprofile_data/images/$(readelf -n tiler | awk '/Build ID/ { print $3 }')"
	WORKLOADS=$PWD build_tiler -Dload_map=reload_map
	rm ./*.nm
	given app=tiler
	stack 7 main reload_map
	record
	oparchive -o ../tree
	leave_and_delete_originals
	report -l archive:tree
	rows_are 600:shade 300:blend 100:load_map 7:reload_map
}

@test "only what the specification selects is in the archive" {
	make_session
	cp tiler private-program
	given app=private-program comm=private-name
	PROGRAM=private-program stack 5 main script=private.lua name=private_function
	given app=tiler comm=
	stack 3 main script=public.lua name=public_function
	record
	opreport --format=folded image:tiler >expected
	oparchive -o tree image:tiler
	opreport --format=folded archive:tree | diff -u expected -
	[ -z "$(find tree -name '*private*')" ]
	run -1 grep -r private tree/var
	oparchive -x -o alone image:tiler
	[ -z "$(find alone -name libmix.so)" ]
	run -1 oparchive -o none image:nothing
	[ ! -e none ]
}

@test "sessions keep their names, and a lone one needs none" {
	make_session
	stack 7 main
	record saved
	oparchive -o both session:current,saved
	report -l archive:both session:saved
	rows_are 7:main
	report -l archive:both
	rows_are 600:shade 300:blend 100:load_map
	oparchive -o one session:./oprofile_data/samples/saved
	report -l archive:one
	rows_are 7:main
	refused "has session:saved" archive:one session:other
}

@test "a session that is still being written is sealed in the copy" {
	build split
	mkfifo gate
	operf sh -c './split 200; read -r _ <gate' 3>&- &
	BACKGROUND=$!
	wait_until opreport -l '*split'
	oparchive -o tree
	run -1 cmp -n 16 "$CURRENT"/*.odb tree/var/lib/oprofile/samples/current/*.odb
	echo >gate
	wait "$BACKGROUND"
	BACKGROUND=
	cmp -n 16 "$CURRENT"/*.odb tree/var/lib/oprofile/samples/current/*.odb
	report -l archive:tree '*split'
}

@test "--list-files prints each original once, and copies nothing" {
	make_session
	run -0 --separate-stderr oparchive -l --source -o tree
	diff -u <(printf '%s\n' "$PWD"/{libmix.so,tiler,tiler.c} "$PWD/$CURRENT"/* | sort) \
		<(sort <<<"$output")
	[ ! -e tree ]
}

@test "what was there is never replaced, but an empty directory is filled" {
	need_tar
	make_session
	mkdir full
	mkdir -m 750 empty
	echo mine | tee full/file file.tar.zst plain
	for target in full file.tar.zst plain /; do
		run -1 oparchive -o $target
	done
	[ "$(cat full/* file.tar.zst plain | uniq)" = mine ]
	run -1 oparchive
	contains "$output" "-o DIRECTORY"
	(cd empty && oparchive -o . --session-dir=../oprofile_data)
	[ "$(stat -c %a empty)" = 750 ]
	report archive:empty
	oparchive -o new/parent/tree
	report archive:new/parent/tree
}

@test "an earlier archive is brought up to date, and loses nothing else" {
	make_session
	oparchive --source -o tree
	echo mine >tree/notes
	rm -r "$CURRENT" ./*.nm
	WORKLOADS=$PWD build_tiler -Dload_map=reload_map
	given app=tiler
	stack 7 main reload_map
	record
	oparchive --source -o tree
	cmp tiler "tree$PWD/tiler"
	rm ./*.nm
	WORKLOADS=$PWD build_tiler -Dload_map=unload_map
	given app=tiler
	stack 5 main unload_map
	record saved
	oparchive --source -o tree session:saved
	echo >>tiler.c
	run -1 oparchive --source -o tree session:saved
	contains "$output" "need another version of $PWD/tiler.c"
	run -1 oparchive -o tree archive:tree
	rm tiler
	report -l archive:tree
	rows_are 7:reload_map
	report -l archive:tree session:saved
	rows_are 5:unload_map
	[ "$(cat tree/notes)" = mine ]
}

@test "a machine's root is no earlier archive, and an update follows no link" {
	make_session
	mkdir -p root/var/lib outside
	cp -a oprofile_data root/var/lib/oprofile
	run -1 oparchive -o root
	oparchive -o tree
	rm -r "tree$PWD"
	ln -s "$PWD/outside" "tree$PWD"
	run -1 oparchive -o tree
	contains "$output" "is in the way"
	[ -z "$(ls outside)" ]
}

@test "a copy is never more readable than its original" {
	need_tar
	make_session
	chmod 4755 tiler
	oparchive -o public.tar.zst
	oparchive -o public
	[ "$(stat -c %a public.tar.zst public "public$PWD/tiler" | xargs)" = "644 755 755" ]
	mkdir -m 700 hidden
	mv libmix.so hidden
	chmod 640 tiler.c "$CURRENT"/*
	oparchive --source -p hidden -o private.tar.zst
	run -0 oparchive --source -p hidden -o private
	contains "$output" "only you can read private"
	[ "$(stat -c %a private.tar.zst private "private$PWD"/{libmix.so,tiler.c} \
		private/var/lib/oprofile/samples/current/* | xargs)" = "600 700 700 600 600" ]
}

@test "a full disk is an error, and leaves nothing" {
	need_tar
	need_mounts
	make_session
	head -c 300000 /dev/urandom >>tiler
	mkdir small
	for case in 200k,tree 200k,one.tar.zst 500k,one.tar.zst; do
		run -1 unshare -rm sh -c 'mount -t tmpfs -o "size=$0" none small
			oparchive -o "small/$1"; status=$?; ls -A small | sed s/^/left:/; exit $status' \
			"${case%,*}" "${case#*,}"
		contains "$output" "No space left"
		lacks "$output" left:
	done
}

@test "temporary files are removed whatever signal ends a reader" {
	need_tar
	make_session
	oparchive -o one.tar.zst
	# The report blocks on a full pipe.
	mkfifo gate
	exec 9<>gate
	dd if=/dev/zero of=gate oflag=nonblock 2>/dev/null && fail "the pipe never filled"
	for signal in TERM HUP KILL; do
		opreport archive:one.tar.zst -o gate 3>&- &
		BACKGROUND=$!
		wait_until compgen -G "$TMPDIR/.opscope-*/var"
		kill -$signal "$BACKGROUND"
		wait "$BACKGROUND" && fail "it went on"
		BACKGROUND=
		[ $signal != KILL ] || wait_until rmdir "$TMPDIR"
		[ -z "$(ls -A "$TMPDIR" 2>/dev/null)" ]
	done
}

@test "no name or link in a tar file leads out of it" {
	need_tar
	need_python
	make_session
	oparchive -o tree
	mkdir outside
	echo mine >outside/file
	hostile ../../work/outside/new,REG,
	refused '".."' archive:bad.tar
	hostile "door,SYM,$PWD/outside" door/new,REG,
	refused "through a link" archive:bad.tar
	hostile "twin,LNK,$PWD/outside/file"
	refused "hard link" archive:bad.tar
	hostile "door,SYM,$PWD/outside" twin,LNK,door/file
	refused "through a link" archive:bad.tar
	hostile "$PWD/outside/new,REG," "file,SYM,$PWD/outside/file" file,REG, pipe,FIFO, disk,BLK,
	report -l archive:bad.tar
	rows_are 600:shade 300:blend 100:load_map
	contains "$stderr" "pipe is a device or FIFO"
	[ "$(cat outside/*)" = mine ]
	[ "$(ls outside)" = file ]
}

@test "no link in a directory leads out of it" {
	local inner
	make_session
	oparchive -o sound
	for inner in var var/lib/oprofile/samples var/lib/oprofile/samples/current \
		"$(cd sound && echo var/lib/oprofile/samples/current/*)"; do
		cp -a sound tree
		rm -r "tree/$inner"
		ln -s "$PWD/sound/$inner" "tree/$inner"
		refused "no samples" archive:tree
		rm -r tree
	done
	ln -sf "$PWD/tiler" "sound$PWD/tiler"
	rm "sound$PWD/libmix.so"
	mkfifo "sound$PWD/libmix.so"
	report -l archive:sound
	lacks "$output" shade
	lacks "$output" blend
}

@test "a file that is no archive, is damaged or is too large is refused" {
	need_tar
	need_python
	make_session
	head -c 100000 /dev/urandom >>tiler
	oparchive -o one.tar.zst
	refused "not a tar file" archive:tiler
	refused "No such file" archive:missing
	refused "no samples" archive:../home
	head -c 50000 one.tar.zst >short.tar.zst
	refused damaged archive:short.tar.zst
	printf changed | dd of=one.tar.zst bs=1 seek=60000 conv=notrunc status=none
	refused damaged archive:one.tar.zst
	"$PYTHON" -S -c 'import sys, tarfile
entry = tarfile.TarInfo("huge")
entry.size = 1 << 40
sys.stdout.buffer.write(entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024))' >huge.tar
	refused "limit of 32" archive:huge.tar
}
