// SPDX-License-Identifier: GPL-2.0-or-later
/* Functions for sessions that the tests make up. With -DLIBRARY it is libmix.so. */
#ifdef LIBRARY
unsigned blend(unsigned seed)
{
	return seed * 22695477 + 1;
}

static __attribute__((used)) unsigned stir(unsigned seed)
{
	return seed * 69069 + 5;
}
#else
unsigned blend(unsigned seed);

static inline __attribute__((always_inline)) unsigned scatter(unsigned seed)
{
	return seed * 1664525 + (seed >> 11); /* In scatter. */
}

static unsigned shade(unsigned seed)
{
	return blend(scatter(seed)) + 1;
}

static unsigned load_map(unsigned seed)
{
	return seed * 214013 + 2531011;
}

int main(int argc, __attribute__((unused)) char **argv)
{
	return shade((unsigned)argc) == load_map((unsigned)argc);
}
#endif
