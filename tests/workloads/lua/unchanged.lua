-- Prints all that a profiler might disturb, and then fails.
print(arg[-1], arg[-2], arg[0], #arg, ...)
print(os.getenv("LUA_INIT"), os.getenv("LUA_INIT_5_4"), from_init, package.loaded.opscope)

local function leaf(x) return x + 1 end
local function work(n)
	local x = 0
	for _ = 1, n do
		x = leaf(x) + math.abs(x) % 2
		assert(pcall(leaf, x))
	end
end

for _, hook in ipairs { { "l" }, { "cr" }, { "", 1000 }, { "", 500000 }, { "crl", 7 } } do
	local n_events = 0
	local function count() n_events = n_events + 1 end
	local thread = coroutine.create(work)
	debug.sethook(thread, count, hook[1], hook[2])
	debug.sethook(count, hook[1], hook[2])
	work(15000)
	coroutine.resume(thread, 15000)
	local got, mask, steps = debug.gethook()
	debug.sethook()
	print(n_events, got == count, mask, steps)
end

local n_hooked = 0
for _ = 1, 200000 do n_hooked = n_hooked + (debug.gethook() and 1 or 0) end
print(n_hooked, debug.gethook())
print(pcall(debug.sethook, 1, 2))
print(coroutine.wrap(function() return debug.traceback("in a coroutine") end)())
error("the end")
