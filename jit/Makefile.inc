# JIT dumps, and their conversion to ELF.
noinst_LIBRARIES += jit/libjit.a
LIBJIT = jit/libjit.a $(LIBDB) $(LIBIMAGE)
jit_libjit_a_SOURCES = \
	agents/jit/format.h \
	jit/dump.c \
	jit/dump.h \
	jit/lines.c \
	jit/lines.h \
	jit/object.c \
	jit/object.h \
	jit/spans.c \
	jit/spans.h \
	jit/timeline.c \
	jit/timeline.h \
	jit/v8.c \
	jit/v8.h
