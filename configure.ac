AC_PREREQ([2.69])
AC_INIT([opscope], [0.1.0])
AC_CONFIG_SRCDIR([libutil/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AR_FLAGS=cr
AC_SUBST([ARFLAGS], [cr])
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

# OP_REQUIRE(VARIABLE, pkg-config module, Debian package)
AC_DEFUN([OP_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
	[AC_MSG_ERROR([$2 is missing; install $3, or run scripts/install-deps])])])

# OP_OPTIONAL(VARIABLE, name, header, library, function, what it gives)
AC_DEFUN([OP_OPTIONAL], [
	AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do without $6])], [], [with_$2=check])
	have_$2=no
	AS_IF([test "$with_$2" != no],
		[AC_CHECK_HEADER([$3], [AC_CHECK_LIB([$4], [$5], [have_$2=yes])])])
	AS_IF([test "$have_$2" = yes],
		[AC_DEFINE([HAVE_$1], [1], [Define if $2 is available.])
		 $1_LIBS=-l$4],
		[test "$with_$2" = yes], [AC_MSG_ERROR([--with-$2 was given, but $3 is missing])])
	AC_SUBST([$1_LIBS])
	summary="$summary
  $2 ($6): $have_$2"])

AC_CHECK_HEADER([linux/perf_event.h], [],
	[AC_MSG_ERROR([the kernel's headers are missing; install linux-libc-dev])])
OP_REQUIRE([ELF], [libelf], [libelf-dev])
OP_REQUIRE([DW], [libdw], [libdw-dev])
OP_REQUIRE([POPT], [popt], [libpopt-dev])
OP_REQUIRE([ZSTD], [libzstd], [libzstd-dev])
OP_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
AC_CHECK_LIB([iberty], [rust_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
	[AC_MSG_ERROR([libiberty is missing; install libiberty-dev, or run scripts/install-deps])])

OP_OPTIONAL([LIBPFM], [libpfm], [perfmon/pfmlib.h], [pfm], [pfm_initialize],
	[the CPU vendors' event names])
AM_CONDITIONAL([HAVE_LIBPFM], [test "$have_libpfm" = yes])
AC_SEARCH_LIBS([dlopen], [dl])
OP_OPTIONAL([DEBUGINFOD], [debuginfod], [elfutils/debuginfod.h], [debuginfod], [debuginfod_begin],
	[debug files from a server])
OP_OPTIONAL([LZMA], [lzma], [lzma.h], [lzma], [lzma_code], [MiniDebugInfo])
OP_OPTIONAL([DEFLATE], [libdeflate], [libdeflate.h], [deflate], [libdeflate_zlib_decompress],
	[faster reading of compressed debug files])
OP_OPTIONAL([LIBARCHIVE], [libarchive], [archive.h], [archive], [archive_read_new],
	[archives in one file])
OP_OPTIONAL([NCURSES], [ncurses], [curses.h], [ncursesw], [resizeterm], [optop])
AS_IF([test "$have_ncurses" = yes],
	[AC_CHECK_LIB([tinfo], [tigetstr], [NCURSES_LIBS="$NCURSES_LIBS -ltinfo"])])
AM_CONDITIONAL([HAVE_NCURSES], [test "$have_ncurses" = yes])
OP_OPTIONAL([LIBCURL], [libcurl], [curl/curl.h], [curl], [curl_mime_init], [fleets in ClickHouse])
OP_OPTIONAL([CMOCKA], [cmocka], [cmocka_pbc.h], [cmocka], [_cmocka_run_group_tests], [unit tests])

AC_ARG_WITH([java], [AS_HELP_STRING([--with-java=JDK],
	[the JDK to build the Java agent with; by default, $JAVA_HOME or that of javac])],
	[], [with_java=check])
AS_CASE([$with_java], [yes|check],
	[jdks="${JAVA_HOME:-/usr/lib/jvm/default-java}
	       $(realpath -q "$(command -v javac)" | sed 's|/bin/javac$||')"],
	[no], [jdks=], [jdks=$with_java])
jdk=no
for candidate in $jdks; do
	AS_IF([test "$jdk" = no && test -r "$candidate/include/jvmticmlr.h"], [jdk=$candidate])
done
AS_IF([test "$jdk" = no && test "$with_java" != no && test "$with_java" != check],
	[AC_MSG_ERROR([--with-java was given, but there is no JDK; install default-jdk-headless])])
AC_SUBST([JDK_CPPFLAGS], ["-isystem $jdk/include -isystem $jdk/include/linux"])
AM_CONDITIONAL([HAVE_JDK], [test "$jdk" != no])
summary="$summary
  java (the JVMTI agent): $jdk"

AC_ARG_WITH([lua], [AS_HELP_STRING([--without-lua], [do without the Lua modules])],
	[], [with_lua=check])
# OP_LUA(minor version). Distributions differ in what they call it.
AC_DEFUN([OP_LUA], [
	AC_ARG_VAR([LUA5$1_CFLAGS], [where the headers of Lua 5.$1 are, in place of pkg-config])
	found=${LUA5$1_CFLAGS:+yes}
	for name in lua5.$1 lua-5.$1 lua5$1 lua; do
		AS_IF([test -z "$found" && $PKG_CONFIG --exists "$name >= 5.$1" "$name < 5.$1.99"],
			[found=yes LUA5$1_CFLAGS=$($PKG_CONFIG --cflags $name)])
	done
	AS_IF([test "$with_lua" = no], [found=], [test -n "$found"], [luas="$luas 5.$1"])
	AM_CONDITIONAL([HAVE_LUA5$1], [test -n "$found"])])
OP_LUA([1])
OP_LUA([2])
OP_LUA([3])
OP_LUA([4])
AS_IF([test -z "$luas" && test "$with_lua" = yes],
	[AC_MSG_ERROR([--with-lua was given, but there are no headers; install liblua5.4-dev])])
summary="$summary
  lua (the modules for oplua):${luas:- no}"

AC_ARG_WITH([systemdsystemunitdir], [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
	[where the systemd unit goes; by default, PREFIX/lib/systemd/system])],
	[], [with_systemdsystemunitdir=yes])
AS_CASE([$with_systemdsystemunitdir], [yes], [systemdunitdir='${prefix}/lib/systemd/system'],
	[no], [systemdunitdir=], [systemdunitdir=$with_systemdsystemunitdir])
AC_SUBST([systemdunitdir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [OP_CFLAGS="$OP_CFLAGS -Werror"])
AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@], [default: address,undefined])],
	[], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])
AS_IF([test "$enable_sanitizers" != no],
	[OP_CFLAGS="$OP_CFLAGS -fsanitize=$enable_sanitizers -fno-sanitize-recover=all"])
AC_SUBST([OP_CFLAGS])

AC_CONFIG_FILES([Makefile agents/jit/opagent.pc agents/mem/opmem.pc agents/trace/optrace.pc
	agents/vm/opvm.pc])
AC_OUTPUT
AC_MSG_NOTICE([opscope $VERSION
  prefix: $prefix
  sanitizers: $enable_sanitizers$summary])
