#!/usr/bin/env bats
# oplua and the Lua module, on each of Debian's interpreters and libraries.
load helpers

SCRIPTS=$WORKLOADS/lua
VERSIONS=(5.1 5.2 5.3 5.4)

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for version in "${VERSIONS[@]}"; do
		need "lua$version"
		[ -e "$OPSCOPE_PREFIX/lib/lua/$version/opscope.so" ] ||
			skip "built without the headers of Lua $version"
		read -ra options < <(pkg-config --cflags --libs "lua$version")
		"${CC:-cc}" -O2 -g -pthread -finstrument-functions -o "host$version" \
			"$SCRIPTS/host.c" "${options[@]}"
	done
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

# with_module VERSION COMMAND...
with_module() {
	LUA_CPATH="$OPSCOPE_PREFIX/lib/lua/$1/?.so" "${@:2}"
}

# The stacks, without the program and the files.
stacks() {
	opreport --format=folded "$@" 2>/dev/null | sed -E 's/^[^;]*;//; s/ \([^)]*\)//g'
}

@test "a 60/30/10 split is within 4 points, across a coroutine, a tail call and an error" {
	hold_cpu
	for version in "${VERSIONS[@]}"; do
		oplua --lua="$version" "$SCRIPTS/split.lua" 2
		# os.clock() is part of each.
		run -0 opreport -l --hide=os.clock
		between "$(share_of "$output" heavy)" 56 64
		between "$(share_of "$output" M.medium)" 26 34
		between "$(share_of "$output" light)" 6 14
		run -0 opreport --format=folded
		contains "$output" "lua$version;main chunk (split.lua:1);heavy (split.lua:2) "
		contains "$output" ";coroutine.resume;M.medium (split.lua:9) "
		contains "$output" ";pcall;light (split.lua:15) "
	done
}

@test "stacks are whole through C functions and every kind of coroutine, on both clocks" {
	hold_cpu
	for version in "${VERSIONS[@]}"; do
		for clock in CPU=1 WALL=1; do
			rm -rf oprofile_data
			with_module "$version" env "$clock" OPSCOPE_SESSION_DIR=oprofile_data \
				"host$version" "$SCRIPTS/stacks.lua"
			run -0 stacks
			for stack in "until_seen;[coroutine];old_body" "anonymous;burn" "anonymous;string.find" \
				"anonymous;drive;from_c" ";sleeper" "drive;after_change" \
				"anonymous;coroutine.resume;outer;drive;middle;coroutine.resume;inner"; do
				contains "$output" "$stack "
			done
			contains "$output" "[truncated];deep;deep;"
		done
	done
}

@test "the module counts exactly, names by definition, and tells reloaded code apart" {
	for version in "${VERSIONS[@]}"; do
		with_module "$version" "lua$version" "$SCRIPTS/calls.lua"
	done
}

@test "functions that share a line, and the iterators of loops, are told apart" {
	for version in "${VERSIONS[@]}"; do
		with_module "$version" "lua$version" "$SCRIPTS/lines.lua"
	done
}

@test "--calls puts exact counts into the session, whichever way the script ends" {
	echo 'local function f() end for _ = 1, 12345 do f() end os.exit(7)' >exit.lua
	# shellcheck disable=SC2016
	echo 'local function f() end for _ = 1, 12345 do f() end
		os.execute("kill -9 $PPID") io.read()' >killed.lua
	run -7 oplua --calls exit.lua
	[ "$(samples_of "$(opreport -l event:CALLS)" f)" -eq 12345 ]
	run -137 oplua --calls killed.lua
	[ "$(samples_of "$(opreport -l event:CALLS)" f)" -eq 12345 ]
}

@test "time in a C function in which the script is killed is reported as lost" {
	local clock pid
	echo 'local file = io.open("pid", "w") file:write(io.open("/proc/self/stat"):read("*n")) file:close()
		local found = ("a"):rep(40):find(("a*"):rep(20) .. "b")' >stuck.lua
	is_reported() { opreport -l 2>&1 | grep -q "never came to take them"; }
	for clock in -F997 --wall; do
		rm -rf oprofile_data pid
		oplua "$clock" stuck.lua 2>log &
		wait_until test -s pid
		pid=$(cat pid)
		wait_until is_reported || true
		kill -9 "$pid"
		wait $! || true
		is_reported
		lacks "$(cat log)" "before the first sample"
	done
	contains "$(oplua -F1 lua5.4 -e 'x = 1' 2>&1)" "before the first sample"
}

@test "the time of finalizers that run when the state is closed is reported as lost" {
	echo 'kept = setmetatable({}, { __gc = function()
		local stop = os.clock() + 0.12 repeat until os.clock() > stop end })
		local stop = os.clock() + 0.02 repeat until os.clock() > stop' >closing.lua
	oplua -l 5.4 closing.lua
	run opreport -l
	contains "$output" "never came to take them"
}

@test "hooks, arguments, environment, messages and status are as without the profiler" {
	export LUA_INIT='from_init = "general"' LUA_INIT_5_4='from_init = "for 5.4"'
	for version in "${VERSIONS[@]}"; do
		run -1 "lua$version" "$SCRIPTS/unchanged.lua" -x "a b"
		expected=$output
		for option in -F997 "-wF10000" -cw; do
			run -1 oplua "$option" -l "$version" "$SCRIPTS/unchanged.lua" -x "a b"
			diff <(echo "$expected") <(echo "$output")
		done
	done
}

@test "coroutines and code may be collected under the fastest sampling" {
	for version in "${VERSIONS[@]}"; do
		MALLOC_PERTURB_=165 oplua -l "$version" --wall -F 10000 "$SCRIPTS/churn.lua" 0.4
		contains "$(stacks)" "coroutine.resume;body;pcall;deep"
	done
}

@test "a stack overflow is survived, and a tick's cost does not grow with the depth" {
	echo 'local function down() return 1 + down() end
		assert(select(2, pcall(down)):find("overflow"))' >overflow.lua
	timeout 60 oplua -l 5.4 --wall -F 10000 overflow.lua
	contains "$(stacks)" "[truncated];down;down"
}

@test "states in many threads are profiled apart, into one session" {
	for version in "${VERSIONS[@]}"; do
		rm -rf oprofile_data
		with_module "$version" "host$version" "$SCRIPTS/threads.lua" 4
		run -0 opreport -l
		contains "$output" work1
		contains "$output" work4
	done
}

@test "wall time goes to the C function that waits, and CPU time does not" {
	hold_cpu
	echo 'local function wait() io.popen("sleep 0.3"):read("*a") end wait()
		local stop = os.clock() + 0.05 repeat until os.clock() > stop' >wait.lua
	oplua --wall wait.lua
	between "$(samples_of "$(opreport -l)" file:read)" 200 60000
	oplua wait.lua
	between "$(samples_of "$(opreport -l)" file:read)" 0 3
}

@test "among many short coroutines, wall time goes to their work" {
	cat >crowd.lua <<-'EOF'
		local function burn() local x = 0 for i = 1, 3000 do x = x + i % 7 end end
		local function step() while true do burn() coroutine.yield() end end
		local kept, pool = {}, {}
		for i = 1, 200000 do kept[i] = {} end
		for round = 1, 20000 do
			local at = round % (arg[1] or math.huge)
			pool[at] = pool[at] or coroutine.wrap(step)
			pool[at]()
		end
	EOF
	for size in "" 1500; do
		oplua -l 5.4 --wall crowd.lua $size
		between "$(opreport -l | awk '$NF == "burn" { print int($2) }')" 50 100
	done
}

@test "a directory that cannot be written spoils no later start" {
	touch file
	with_module 5.4 lua5.4 -e 'local opscope = require "opscope"
		for _ = 1, 2 do assert(select(2, opscope.start { dir = "file/d" }):find("Not a directory")) end
		assert(opscope.start()) opscope.stop() opscope.reset()
		assert(opscope.start { dir = "good" })'
	[ -d good/samples/current ]
}

@test "annotation puts time on the slow line, and --call-sites adds that of C functions" {
	hold_cpu
	cat >lines.lua <<-'EOF'
		local text, stop = ("x"):rep(100000), os.clock() + 0.15
		while os.clock() < stop do
		local joined = text .. text
		local cheap = 1
		end
		stop = os.clock() + 0.05
		while os.clock() < stop do
		local upper = text:upper()
		end
	EOF
	for version in "${VERSIONS[@]}"; do
		oplua -l "$version" lines.lua
		run -0 opannotate --source --call-sites
		between "$(awk '/:local joined/ { print $2 }' <<<"$output")" 35 90
		between "$(awk '/:local upper/ { print $2 }' <<<"$output")" 10 40
	done
}

@test "time stays on the slow line while the program has a count hook" {
	hold_cpu
	cat >hooked.lua <<-'EOF'
		debug.sethook(function() end, "", 1000)
		local text, stop = ("x"):rep(1000000), os.clock() + 0.06
		local function work(calls)
		local joined = text .. text .. text
		local cheap = 1
		if calls then type(cheap) end
		end
		while os.clock() < stop do work(true) work(false) end
	EOF
	for version in "${VERSIONS[@]}"; do
		oplua -l "$version" hooked.lua
		run -0 opannotate --source
		between "$(awk '/:local joined/ { print $2 }' <<<"$output")" 40 100
	done
}

@test "namesakes stay apart in listings, diffs and archives" {
	cat >twins.lua <<-'EOF'
		local function times(n, work) for _ = 1, n do work() end end
		if arg[1] + 0 > 0 then times(arg[1] + 0, function() end) end
		times(30, function() end)
	EOF
	oplua --calls twins.lua 70
	run -0 opreport -l event:CALLS
	[[ $output =~ 70\ [^$'\n']*anonymous\ \(twins.lua:2\) ]]
	oparchive --source -o saved
	oplua --calls twins.lua 0
	rm twins.lua
	run -0 opannotate --source archive:saved event:CALLS
	contains "$output" "times(30, function() end) /* anonymous total:"
	run -0 opreport -l event:CALLS "{" session:previous "}" "{" session:current "}"
	[[ $output =~ $'\n'30\ [^$'\n']*[0-9]\ +\[lua\]\ +anonymous ]]
}

@test "a relative path leads to the file that was loaded, wherever the program goes" {
	mkdir sub unseen
	echo '#include <lua.h>
		#include <unistd.h>
		static int cd(lua_State *L) { return chdir(lua_tostring(L, 1)); }
		int luaopen_cd(lua_State *L) { lua_pushcfunction(L, cd); return 1; }' >cd.c
	echo 'local function never() return 0 end return never' >build.lua
	echo 'local function inner() return 1 end return inner' >sub/build.lua
	echo 'local function other() return 2 end return other' >unseen/build.lua
	echo 'package.cpath = "./?.so;" .. package.cpath local cd, opscope = require "cd", require "opscope"
		cd "unseen" local stray = dofile "build.lua" cd "../sub"
		opscope.start { calls = true, sample = false }
		local loaded = dofile "build.lua" cd ".." loaded() stray()
		for _, entry in ipairs(opscope.result()) do print(entry.name, entry.file) end' >main.lua
	for version in "${VERSIONS[@]}"; do
		cc -shared -fPIC -I"/usr/include/lua$version" -o cd.so cd.c
		run -0 with_module "$version" "lua$version" main.lua
		contains "$output" $'inner\t'"$(pwd -P)/sub/build.lua"
		contains "$output" $'stray\t?/build.lua'
		lacks "$output" "$(pwd -P)/build.lua"
	done
}

@test "oplua takes scripts by #! line, PATH or pipe, and whole command lines" {
	mkdir bin
	printf '#!/usr/bin/env lua5.2\r\nprint(_VERSION)\r\n' >bin/tool
	chmod +x bin/tool
	[ "$(PATH=bin:$PATH oplua tool)" = "Lua 5.2" ]
	[ "$(oplua --lua=lua5.3 bin/tool)" = "Lua 5.3" ]
	[ "$(echo 'print(...)' | oplua - piped)" = piped ]
	[ "$(oplua lua5.1 -e 'print(require("opscope").state())')" = running ]
	run -1 oplua missing.lua
	contains "$output" "cannot open missing.lua"
	run -0 oplua lua5.4 -E -e 'x = 1'
	contains "$output" "nothing was recorded"
}

@test "under oplua, a script that starts the profiler itself chooses what is recorded" {
	echo 'local function before() end local function within() end before()
		local opscope = require "opscope" opscope.start() within() opscope.stop()
		before()' >own.lua
	oplua --calls own.lua
	[ "$(stacks event:CALLS)" = "within 1" ]
}

@test "under optrace, C and Lua calls form one balanced trace" {
	for version in "${VERSIONS[@]}"; do
		optrace "host$version" "$SCRIPTS/traced.lua"
		diff "$SCRIPTS/traced.folded" <(stacks event:CALLS | LC_ALL=C sort)
	done
}

@test "a program with Lua linked in joins the trace by requiring the module" {
	cc -O2 -pthread -finstrument-functions -Wl,-E -I/usr/include/lua5.4 -o host \
		"$SCRIPTS/host.c" -l:liblua5.4.a -lm
	echo 'require "opscope" local function back() tostring(1) end call(back)' >static.lua
	with_module 5.4 optrace ./host static.lua
	contains "$(stacks event:CALLS)" "main;run_script;main chunk;c_call;back;tostring 1"
}

@test "luacheck gives the same answer, and its parser is found" {
	need luacheck
	tree=$(dirname "$(realpath /usr/share/lua/5.1/luacheck/parser.lua)")
	run luacheck --no-color "$tree"
	expected="$status $output"
	run oplua luacheck --no-color "$tree"
	[ "$status $output" = "$expected" ]
	contains "$(opreport --format=folded)" ";parser.parse (parser.lua:"
}
