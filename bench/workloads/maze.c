// SPDX-License-Identifier: GPL-2.0-or-later
/* Wanders at random through 1,000 functions, so that no two samples have the same stack. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define N_ROOMS 1000
#define N_DOORS 4
#define MIN_DEPTH 12
#define MORE_DEPTH 16
#define STEPS_AT_THE_END 4000

static uint64_t (*rooms[N_ROOMS])(unsigned depth);
static uint64_t seed = 1;

static inline __attribute__((always_inline)) unsigned roll(unsigned sides)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 33) % sides;
}

#define ROOM(n)                                                                                    \
	static uint64_t room_##n(unsigned depth)                                                   \
	{                                                                                          \
		uint64_t sum = (n);                                                                \
		if (depth)                                                                         \
			return (n) + rooms[((n)*31 + roll(N_DOORS) * 251) % N_ROOMS](depth - 1);   \
		for (unsigned i = 0; i < STEPS_AT_THE_END; i++)                                    \
			sum ^= sum * 3 + i;                                                        \
		return sum;                                                                        \
	}
#define ENTER(n) rooms[(n) % N_ROOMS] = room_##n;
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define FIFTY(f, n, a, b, c, d, e) TEN(f, n##a) TEN(f, n##b) TEN(f, n##c) TEN(f, n##d) TEN(f, n##e)
#define HUNDRED(f, n) FIFTY(f, n, 0, 1, 2, 3, 4) FIFTY(f, n, 5, 6, 7, 8, 9)
#define HALF(f, a, b, c, d, e) HUNDRED(f, a) HUNDRED(f, b) HUNDRED(f, c) HUNDRED(f, d) HUNDRED(f, e)
#define ALL(f) HALF(f, 10, 11, 12, 13, 14) HALF(f, 15, 16, 17, 18, 19)

ALL(ROOM)

/* maze SECONDS */
int main(int argc, char **argv)
{
	time_t end = time(NULL) + (argc > 1 ? strtol(argv[1], NULL, 10) : 1);
	uint64_t sum = 0;

	ALL(ENTER)
	while (time(NULL) <= end)
		sum += rooms[0](MIN_DEPTH + roll(MORE_DEPTH));
	return !sum;
}
