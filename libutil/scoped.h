// SPDX-License-Identifier: LGPL-2.1-or-later
/* Variables that release what they hold when they go out of scope. None changes errno. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OP_SCOPED(drop) __attribute__((cleanup(drop)))

/* Moves a pointer out of a scoped variable. */
#define op_take(pointer)                                                                           \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int op_take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void op_drop_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(op_take_fd(fd));
	errno = saved;
}

static inline void op_drop_memory(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

static inline void op_drop_file(FILE **file)
{
	int saved = errno;

	if (*file)
		fclose(*file);
	errno = saved;
}

static inline void op_drop_dir(DIR **dir)
{
	int saved = errno;

	if (*dir)
		closedir(*dir);
	errno = saved;
}
