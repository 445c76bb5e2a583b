noinst_LTLIBRARIES += cli/libcli.la
cli_libcli_la_SOURCES = \
	cli/cli.c \
	cli/cli.h \
	cli/launch.c \
	cli/launch.h \
	cli/words.c \
	cli/words.h
cli_libcli_la_LIBADD = libutil/libutil.la $(POPT_LIBS)
