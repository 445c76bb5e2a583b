-- Coroutines, functions and stacks come and go for arg[1] seconds, with errors and finalizers.
local load_text = loadstring or load
local function deep(n) if n > 0 then return deep(n - 1) + 1 end error("bottom") end
local function body()
	for i = 1, 3 do
		assert(not pcall(deep, i * 40))
		assert(pcall(math.abs, i))
		coroutine.yield()
	end
end
local function garbage()
	local function finalize() coroutine.wrap(body)() end
	if newproxy then getmetatable(newproxy(true)).__gc = finalize
	else setmetatable({}, { __gc = finalize }) end
end

local kept, n, stop = {}, 0, os.clock() + tonumber(arg[1])
while os.clock() < stop do
	n = n + 1
	kept[n % 300] = coroutine.create(body)
	for i = 0, 3 do coroutine.resume(kept[(n - i * 37) % 300] or kept[n % 300]) end
	assert(load_text("return " .. n % 100)() == n % 100)
	if n % 20 == 0 then garbage() end
end
