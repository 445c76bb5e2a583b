-- For host.c under optrace: every way in which a call can end.
local function leaf() end
local function last() call(leaf) end
local function second() return last() end
local function first() return second() end
local function failing() fail() end
local function caught() failing() end
local function pausing() coroutine.yield() leaf() coroutine.yield() end
local function driven() pausing() end
local function calling_back() call_on_main(leaf) end

for _ = 1, 3 do
	first()
	catch(caught)
	pcall(caught)
	drive(driven)
end
local resume = coroutine.wrap(function() pausing() calling_back() end)
resume() resume() resume()
