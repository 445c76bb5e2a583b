dist_doc_DATA += \
	doc/README.md \
	doc/always-on.md \
	doc/annotation.md \
	doc/architecture.md \
	doc/archives.md \
	doc/call-stacks.md \
	doc/development.md \
	doc/differences.md \
	doc/events.md \
	doc/file-format.md \
	doc/fleet.md \
	doc/from-perf.md \
	doc/installing.md \
	doc/interpreting.md \
	doc/jit.md \
	doc/limits.md \
	doc/live-view.md \
	doc/lua.md \
	doc/memory.md \
	doc/performance.md \
	doc/reports.md \
	doc/security.md \
	doc/symbols.md \
	doc/tracing.md \
	doc/troubleshooting.md \
	doc/tutorial.md \
	doc/viewer.md \
	doc/viewer.png \
	doc/vm.md \
	doc/wall-time.md

dist_man_MANS += \
	doc/man/ocount.1 \
	doc/man/opannotate.1 \
	doc/man/oparchive.1 \
	doc/man/opcontrol.1 \
	doc/man/operf.1 \
	doc/man/opfleet.1 \
	doc/man/opgprof.1 \
	doc/man/ophelp.1 \
	doc/man/opimport.1 \
	doc/man/opjitconv.1 \
	doc/man/oplua.1 \
	doc/man/opmem.1 \
	doc/man/opreport.1 \
	doc/man/optrace.1 \
	doc/man/oprofiled.1
if HAVE_NCURSES
dist_man_MANS += doc/man/optop.1
endif

examplesdir = $(docdir)/examples
dist_examples_DATA = doc/examples/split.tvm doc/examples/tinyvm.c doc/examples/visitors.c
