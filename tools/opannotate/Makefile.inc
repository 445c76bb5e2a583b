bin_PROGRAMS += bin/opannotate
bin_opannotate_SOURCES = \
	tools/opannotate/main.c \
	tools/opannotate/options.c \
	tools/opannotate/options.h \
	tools/opannotate/tree.c \
	tools/opannotate/tree.h
bin_opannotate_LDADD = $(LIBREPORT)
