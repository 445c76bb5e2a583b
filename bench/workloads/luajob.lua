-- CPU-bound work of the kind arg[1], for arg[2] rounds, in a heap with arg[3] other objects.
-- Prints the CPU time that it took.
local jobs, ballast = {}, {}
for i = 1, tonumber(arg[3]) do ballast[i] = ("x"):rep(i % 90) .. i end

local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function tree(depth) return depth > 0 and { tree(depth - 1), tree(depth - 1) } or {} end

function jobs.mixed()
	local words, x = {}, 0
	fib(21)
	tree(10)
	for i = 1, 50000 do x = x + i % 7 end
	for i = 1, 1000 do words[i] = ("%d"):format(i * 7919 % 1009) end
	table.sort(words)
end

local workers = {}
function jobs.coroutines()
	for i = 1, 10000 do
		workers[i] = workers[i] or coroutine.wrap(function()
			while true do fib(3) coroutine.yield() end
		end)
		workers[i]()
	end
end

local start = os.clock()
for _ = 1, tonumber(arg[2]) do jobs[arg[1]]() end
print(os.clock() - start)
