// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends its CPU time in one of the kernel's hash functions: kernel_hash ALGORITHM MILLISECONDS. */
#include <err.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0), hash;
	static char data[1 << 16];

	if (argc != 3)
		errx(2, "usage: kernel_hash ALGORITHM MILLISECONDS");
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	if (algorithm < 0 || bind(algorithm, (struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", argv[1]);
	hash = accept(algorithm, NULL, NULL);
	for (double end = cpu_ms() + strtod(argv[2], NULL); cpu_ms() < end;)
		if (write(hash, data, sizeof(data)) < 0)
			err(1, "%s", argv[1]);
	return 0;
}
