bin_PROGRAMS += bin/optrace
bin_optrace_SOURCES = \
	tools/optrace/control.c \
	tools/optrace/import.c \
	tools/optrace/main.c \
	tools/optrace/options.c \
	tools/optrace/optrace.h \
	tools/optrace/placement.c \
	tools/optrace/record.c \
	tools/optrace/text_trace.c \
	tools/optrace/text_trace.h
bin_optrace_LDADD = $(LIBLAUNCHER) $(LIBREPORT)
