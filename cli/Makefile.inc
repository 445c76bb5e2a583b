noinst_LTLIBRARIES += cli/libcli.la
cli_libcli_la_SOURCES = \
	cli/cli.c \
	cli/cli.h \
	cli/launch.c \
	cli/launch.h \
	cli/words.c \
	cli/words.h
cli_libcli_la_LIBADD = libutil/libutil.la $(POPT_LIBS)

# All that a report command links.
noinst_LTLIBRARIES += cli/libreport.la
cli_libreport_la_SOURCES = \
	cli/faults.c \
	cli/faults.h \
	cli/hiding.c \
	cli/hiding.h \
	cli/report.c \
	cli/report.h
cli_libreport_la_LIBADD = cli/libcli.la libpp/libpp.la
