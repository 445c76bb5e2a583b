// SPDX-License-Identifier: GPL-2.0-or-later
// Spends its time under a virtual call, in a destructor that an exception runs, and in a thread.
#include <stdexcept>
#include <thread>

#include "spin.h"

extern "C" NOINLINE void burn()
{
	spin_ms(60);
}

struct Task {
	virtual void run() = 0;
	virtual ~Task() = default;
};

struct Guard {
	NOINLINE ~Guard()
	{
		burn();
		NO_TAIL_CALL();
	}
};

NOINLINE void fail(bool really)
{
	if (really)
		throw std::runtime_error("expected");
}

struct Aligned : Task {
	NOINLINE void run() override
	{
		alignas(64) volatile char block[64] = { 1 };
		Guard guard;

		burn();
		fail(block[0]);
	}
};

extern "C" NOINLINE void outer(Task *task)
{
	try {
		task->run();
	} catch (const std::runtime_error &) {
		NO_TAIL_CALL();
	}
}

extern "C" NOINLINE void thread_main()
{
	burn();
	NO_TAIL_CALL();
}

int main()
{
	Aligned task;

	outer(&task);
	std::thread(thread_main).join();
	return 0;
}
