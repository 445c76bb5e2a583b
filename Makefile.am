ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -DOP_DATADIR='"$(pkgdatadir)"' \
	-DOP_AGENTDIR='"$(libdir)/oprofile"' \
	-DOP_BINDIR='"$(bindir)"' $(ELF_CFLAGS) $(DW_CFLAGS) $(POPT_CFLAGS) $(ZSTD_CFLAGS) \
	$(ZLIB_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes \
	-Wstrict-prototypes -Wwrite-strings -Wvla $(OP_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed

# Commands are built into bin/, because two of them share a name with their folder.
bin_PROGRAMS =
check_PROGRAMS =
# Only agents go through libtool. Each archive has a variable, such as LIBDB, with all that it needs.
noinst_LIBRARIES =
noinst_LTLIBRARIES =
dist_man_MANS =
dist_doc_DATA =
EXTRA_DIST = .clang-format .clang-tidy .flake8 COPYING.LIB autogen.sh scripts
EXTRA_DIST += $(addprefix debian/,changelog control copyright not-installed rules source) \
	$(wildcard $(srcdir)/debian/*.install)

include libutil/Makefile.inc
include libdb/Makefile.inc
include libimage/Makefile.inc
include jit/Makefile.inc
include broker/Makefile.inc
include events/Makefile.inc
include cli/Makefile.inc
include control/Makefile.inc
include daemon/Makefile.inc
include launcher/Makefile.inc
include opcontrol/Makefile.inc
include libpp/Makefile.inc
include viewer/Makefile.inc
include fleet/Makefile.inc
include opreport/Makefile.inc
include tools/Makefile.inc
include agents/Makefile.inc
include completion/Makefile.inc
include systemd/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc
include doc/Makefile.inc
