-- Checks exact counts and names through the module.
local opscope = require "opscope"
local load_text = loadstring or load

local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function down(n) if n > 0 then return down(n - 1) end end
local function thrower() error("x") end
local function ticker() while true do coroutine.yield() end end
local Class = { field = function() end, ["quoted"] = function() end }
function Class:method() local text = "function fake() end" return text end -- function fake()
Class.inner = {}
Class.inner.assigned =
	function()
		return [==[ end ]] end ]==]
	end
local one, two = function()
end, 2
local resume = coroutine.wrap(ticker)

assert(opscope.state() == "inactive" and not opscope.stop() and not opscope.resume())
assert(opscope.start { calls = true, sample = false })
assert(select(2, opscope.start()) == "cannot start: the profiler is running")
fib(15)
down(100)
for _ = 1, 10 do pcall(thrower) resume() math.floor(1.5) end
Class.field() Class.quoted() Class:method() Class.inner.assigned() one(two)
for i = 1, 200 do
	load_text(("local function f%d() end f%d()"):format(i % 7, i % 7), "chunk")()
	load_text(("local function g%d() end g%d()"):format(i % 7, i % 7))()
	collectgarbage()
end
assert(opscope.stop() and opscope.state() == "paused")
fib(15)
assert(opscope.start())
fib(0)
opscope.stop()

local found = {}
for _, entry in ipairs(opscope.result()) do found[entry.name] = entry end
for name, calls in pairs {
	fib = 1974, down = 101, thrower = 10, error = 10, ticker = 1, ["coroutine.yield"] = 10,
	["math.floor"] = 10, field = 1, quoted = 1, ["Class:method"] = 1, anonymous = 1,
	["Class.inner.assigned"] = 1, f0 = 28, f1 = 29, g4 = 29, g5 = 28,
} do
	assert(found[name] and found[name].calls == calls, name)
end
assert(found.down.tail_calls == 100 and found.fib.tail_calls == 0 and found.fib.line == 5)
assert(not found.two and not found.fake and not found.stop)
assert(opscope.report(1):match("1974  fib %(calls.lua:5%)\nand %d+ more\n$"))
assert(not opscope.start { wall = true } and not pcall(opscope.start, { cals = true }))
assert(opscope.reset() and #opscope.result() == 0 and opscope.state() == "inactive")
