// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls through every kind of PLT stub: lazy, through the GOT alone, and to an ifunc. It uses no
 * header, so that it builds for machines whose C library is not installed.
 */
char *getenv(const char *name);
int getppid(void);
int puts(const char *text);

static int implementation(void)
{
	return 0;
}

__attribute__((used)) static int (*resolve(void))(void)
{
	return implementation;
}

__attribute__((visibility("hidden"), ifunc("resolve"))) int chosen(void);

int main(int argc, char **argv)
{
	int (*volatile taken)(void) = getppid;

	if (argc > 1)
		puts(getenv(argv[1]));
	return chosen() + (getppid() != taken());
}
