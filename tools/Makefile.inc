include tools/opannotate/Makefile.inc
include tools/ocount/Makefile.inc
include tools/ophelp/Makefile.inc
include tools/opmem/Makefile.inc
include tools/optrace/Makefile.inc
include tools/optop/Makefile.inc

bin_PROGRAMS += bin/operf
bin_operf_SOURCES = tools/operf.c tools/operf_options.c tools/operf_options.h
bin_operf_LDADD = $(LIBCOLLECTOR) $(LIBCLI)

bin_PROGRAMS += bin/opgprof
bin_opgprof_SOURCES = tools/opgprof.c
bin_opgprof_LDADD = $(LIBREPORT)
bin_PROGRAMS += bin/opjitconv
bin_opjitconv_SOURCES = tools/opjitconv.c tools/opjitconv_session.c tools/opjitconv_session.h
bin_opjitconv_LDADD = $(LIBCOLLECTOR) $(LIBCLI)
bin_PROGRAMS += bin/oparchive bin/opimport
bin_oparchive_SOURCES = tools/oparchive.c
bin_oparchive_LDADD = $(LIBREPORT)
bin_opimport_SOURCES = tools/opimport.c
bin_opimport_LDADD = $(LIBREPORT)

bin_PROGRAMS += bin/oplua
bin_oplua_SOURCES = tools/oplua.c
bin_oplua_LDADD = $(LIBLAUNCHER)

bin_PROGRAMS += bin/opfleet
bin_opfleet_SOURCES = tools/opfleet.c
bin_opfleet_LDADD = $(LIBFLEET) $(LIBREPORT)
