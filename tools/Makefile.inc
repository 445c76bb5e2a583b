include tools/ocount/Makefile.inc
include tools/ophelp/Makefile.inc
