bin_PROGRAMS += bin/opmem
bin_opmem_SOURCES = \
	agents/mem/settings.c \
	tools/opmem/debugger.c \
	tools/opmem/main.c \
	tools/opmem/opmem.h \
	tools/opmem/options.c \
	tools/opmem/snapshot.c
bin_opmem_LDADD = $(LIBLAUNCHER) $(LIBREPORT)
