-- For host.c. Each case is sampled until it has been seen, and goes into the session.
local opscope = require "opscope"
local options = { wall = os.getenv("WALL") ~= nil }

local function seen(name)
	for _, entry in ipairs(opscope.result()) do
		if entry.name == name and entry.seconds >= 0.005 then return true end
	end
end

local function spin() for _ = 1, 300000 do end end
local function until_seen(name, work)
	local deadline = os.clock() + 20
	repeat work() until seen(name) or os.clock() > deadline
end

local function old_body() while true do for _ = 1, 300000 do end coroutine.yield() end end
local older = coroutine.wrap(old_body)
older()
local function sleeper() coroutine.yield() for _ = 1, 300000 do end end
local sleepers = {}
for i = 1, 500 do sleepers[i] = coroutine.wrap(sleeper) sleepers[i]() end
assert(opscope.start(options))

until_seen("old_body", older)
until_seen("burn", function() burn(1e6) end)
local text = string.rep("a", 2000)
until_seen("string.find", function() text:find(".-b") end)

local function from_c() for _ = 1, 3 do for _ = 1, 100000 do end coroutine.yield() end end
until_seen("from_c", function() drive(from_c) end)

local function inner() for _ = 1, 300000 do end end
local function middle() coroutine.resume(coroutine.create(inner)) end
local function outer() drive(middle) end
until_seen("inner", function() coroutine.resume(coroutine.create(outer)) end)

local function deep(n) if n > 0 then deep(n - 1) else for _ = 1, 1000000 do end end end
until_seen("deep", function() deep(5000) end)

local stop = os.clock() + 0.1
repeat spin() until os.clock() > stop
until_seen("sleeper", function() table.remove(sleepers)() end)

change_allocator()
sleepers = nil
collectgarbage()
local function after_change() for _ = 1, 300000 do end end
until_seen("after_change", function() drive(after_change) end)
