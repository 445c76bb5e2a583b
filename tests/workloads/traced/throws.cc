// SPDX-License-Identifier: GPL-2.0-or-later
/* Throws and rethrows through traced functions. Clang calls no exit hook on the way. */
#define CALLED __attribute__((noinline))

static volatile int sink;

namespace app
{
CALLED void thrower(int depth)
{
	if (!depth)
		throw 1;
	thrower(depth - 1);
	sink = 1;
}

CALLED void rethrower()
{
	try {
		thrower(1);
	} catch (...) {
		throw;
	}
}

template <typename T> CALLED void after(T value)
{
	sink = value;
}
} // namespace app

int main()
{
	for (int i = 0; i < 10; i++) {
		try {
			app::rethrower();
		} catch (int caught) {
			app::after(caught);
		}
	}
}
