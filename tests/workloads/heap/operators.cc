// Every form of operator new, in the function NAME. As a program, it calls that.
// NOLINTBEGIN(clang-analyzer-*): it leaks on purpose, and KEEP hides the other pointers.
#include <cstdint>
#include <new>
#include <vector>

#include "scene.h"

struct alignas(64) Wide {
	char bytes[64];
};

extern "C" __attribute__((noinline)) int NAME()
{
	std::vector<int> numbers(25);

	KEEP(numbers.data());
	delete KEEP(new int);
	delete[] KEEP(new char[0]);
	delete KEEP(new (std::nothrow) long);
	delete[] KEEP(new (std::nothrow) short[5]);
	delete KEEP(new Wide);
	delete[] KEEP(new (std::nothrow) Wide[2]);
#ifdef __cpp_aligned_new
	operator delete(KEEP(operator new(10, std::align_val_t(32))), std::align_val_t(32));
#endif
	KEEP(new char[1000]);
	if (!getenv("THROW"))
		return 1;
	try {
		KEEP(new char[KEEP(SIZE_MAX / 4)]);
	} catch (const std::bad_alloc &) {
		return !KEEP(new (std::nothrow) char[KEEP(SIZE_MAX / 4)]);
	}
	return 0;
}

int main()
{
	return !NAME();
}
// NOLINTEND(clang-analyzer-*)
