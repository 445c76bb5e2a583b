bin_PROGRAMS += bin/ophelp
bin_ophelp_SOURCES = \
	tools/ophelp/check.c \
	tools/ophelp/list.c \
	tools/ophelp/main.c \
	tools/ophelp/ophelp.h
bin_ophelp_LDADD = $(LIBEVENTS) $(LIBCLI)
