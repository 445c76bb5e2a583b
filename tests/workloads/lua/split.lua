-- Spends 60, 30 and 10% of arg[1] seconds: in a call, in a coroutine, and behind a tail call.
local function heavy(stop)
	repeat
		for _ = 1, 20000 do end
	until os.clock() >= stop
end

local M = {}
function M.medium(stop)
	repeat
		for _ = 1, 20000 do end
	until os.clock() >= stop
end

local light = function(stop)
	repeat
		for _ = 1, 20000 do end
	until os.clock() >= stop
	error("on purpose")
end

local function relay(stop)
	return light(stop)
end

local tenth = tonumber(arg[1]) / 10
heavy(os.clock() + 6 * tenth)
coroutine.resume(coroutine.create(M.medium), os.clock() + 3 * tenth)
pcall(relay, os.clock() + tenth)
