noinst_LTLIBRARIES += cli/libcli.la
cli_libcli_la_SOURCES = \
	cli/cli.c \
	cli/cli.h
cli_libcli_la_LIBADD = libutil/libutil.la $(POPT_LIBS)
