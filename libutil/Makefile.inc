noinst_LIBRARIES += libutil/libutil.a
LIBUTIL = libutil/libutil.a
libutil_libutil_a_SOURCES = \
	libutil/account.c \
	libutil/account.h \
	libutil/arena.c \
	libutil/arena.h \
	libutil/array.c \
	libutil/array.h \
	libutil/binary.c \
	libutil/binary.h \
	libutil/buffer.c \
	libutil/buffer.h \
	libutil/clock.h \
	libutil/compiler.h \
	libutil/cpus.c \
	libutil/cpus.h \
	libutil/cursor.h \
	libutil/draft.c \
	libutil/draft.h \
	libutil/error.c \
	libutil/error.h \
	libutil/escape.c \
	libutil/escape.h \
	libutil/file.c \
	libutil/file.h \
	libutil/hash.c \
	libutil/hash.h \
	libutil/map.c \
	libutil/map.h \
	libutil/parallel.c \
	libutil/parallel.h \
	libutil/path.c \
	libutil/path.h \
	libutil/scoped.h \
	libutil/scratch.c \
	libutil/scratch.h \
	libutil/sort.c \
	libutil/sort.h \
	libutil/strings.c \
	libutil/strings.h \
	libutil/task_stat.h \
	libutil/text.c \
	libutil/text.h \
	libutil/times.c \
	libutil/times.h
