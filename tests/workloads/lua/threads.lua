-- For host.c with threads: each state has a profiler, a clock and results of its own.
local opscope = require "opscope"
local source = "local function work%d() for _ = 1, 300000 do end end return work%d"
local work = (loadstring or load)(source:format(number, number))()
local n_calls = 0

assert(opscope.start { calls = true, wall = number % 2 == 0, dir = "oprofile_data" })
repeat
	drive(work)
	n_calls = n_calls + 1
	local hottest = opscope.result()[1]
until hottest.name == "work" .. number and hottest.samples >= 5
for _, entry in ipairs(opscope.result()) do
	assert(not entry.name:match("^work") or entry.name == "work" .. number and entry.calls == n_calls)
end
