include tools/opannotate/Makefile.inc
include tools/ocount/Makefile.inc
include tools/ophelp/Makefile.inc

bin_PROGRAMS += bin/operf
bin_operf_SOURCES = tools/operf.c tools/operf_options.c tools/operf_options.h
bin_operf_LDADD = daemon/libcollector.la cli/libcli.la
