bin_PROGRAMS += bin/opreport
bin_opreport_SOURCES = \
	opreport/memory.c \
	opreport/memory.h \
	opreport/opreport.c \
	opreport/options.c \
	opreport/options.h
bin_opreport_LDADD = $(LIBFLEET) $(LIBREPORT)
schemadir = $(pkgdatadir)
dist_schema_DATA = opreport/opreport.xsd
