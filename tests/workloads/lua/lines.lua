-- Checks that functions which share a line, or a caller's word, stay apart under their own names.
local opscope = require "opscope"
local function sorted(t) table.sort(t, function(a, b) return a < b end) return t end
local ops = { add = function(a, b) return a + b end, sub = function(a, b) return a - b end }
local list = { function() return 1 end, function() return 2 end }
local twins = { left = function() end, right = function() end }
local loaded = (loadstring or load)("return { up = function() return 1 end, down = function() end }")()
local function times(n, callback, ...) for _ = 1, n do callback(...) end end

assert(opscope.start { calls = true, sample = false })
times(2, sorted, {}) times(3, ops.add, 1, 2) times(4, ops.sub, 1, 2)
times(5, list[1]) times(6, list[2]) times(7, twins.right) times(8, loaded.down)
for _ in ipairs { 1, 2, 3 } do end
for _ in ("ab"):gmatch "." do end
opscope.stop()

local found, iterators = {}, {}
for _, entry in ipairs(opscope.result()) do
	found[entry.name] = entry.calls
	if entry.name:find "^for iterator@" then iterators[#iterators + 1] = entry.calls end
end
for name, calls in pairs {
	sorted = 2, add = 3, sub = 4, anonymous = 5, ["anonymous#2"] = 6, ["left or right"] = 7, down = 8,
} do
	assert(found[name] == calls, name)
end
assert(table.concat(iterators, " ") == "4 3" and not found.callback)
