bin_PROGRAMS += bin/ocount
bin_ocount_SOURCES = \
	tools/ocount/main.c \
	tools/ocount/ocount.h \
	tools/ocount/options.c \
	tools/ocount/print.c
bin_ocount_LDADD = $(LIBEVENTS) $(LIBCLI)
