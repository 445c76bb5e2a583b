noinst_LIBRARIES += cli/libcli.a
cli_libcli_a_SOURCES = \
	cli/cli.c \
	cli/cli.h \
	cli/launch.c \
	cli/launch.h \
	cli/words.c \
	cli/words.h
LIBCLI = cli/libcli.a $(LIBUTIL) $(POPT_LIBS)

# All that a report command links.
noinst_LIBRARIES += cli/libreport.a
cli_libreport_a_SOURCES = \
	cli/faults.c \
	cli/faults.h \
	cli/hiding.c \
	cli/hiding.h \
	cli/report.c \
	cli/report.h
LIBREPORT = cli/libreport.a $(LIBCLI) $(LIBPP)
