# The page's and the picture's sources become strings in libpp. Building takes only sh and awk.
viewer_page_js = \
	viewer/app.js \
	viewer/choices.js \
	viewer/data.js \
	viewer/dom.js \
	viewer/figures.js \
	viewer/flame_canvas.js \
	viewer/frames.js \
	viewer/header.js \
	viewer/lifetime_canvas.js \
	viewer/main.js \
	viewer/measure.js \
	viewer/memory.js \
	viewer/panels/calls.js \
	viewer/panels/drawings.js \
	viewer/panels/flame.js \
	viewer/panels/functions.js \
	viewer/panels/history.js \
	viewer/panels/lifetimes.js \
	viewer/panels/recording.js \
	viewer/panels/source.js \
	viewer/search.js \
	viewer/state.js \
	viewer/subject.js \
	viewer/table.js \
	viewer/tabs.js \
	viewer/time.js
viewer_page_css = viewer/theme.css viewer/page.css viewer/panels/panels.css \
	viewer/panels/memory.css
viewer_svg_js = viewer/search.js viewer/svg/picture.js
viewer_sources = viewer/embed viewer/link.awk viewer/head.html viewer/body.html \
	viewer/svg/picture.css $(viewer_page_css) $(viewer_page_js) $(viewer_svg_js)

viewer/assets.c: $(viewer_sources) viewer/Makefile.inc
	$(AM_V_GEN)$(MKDIR_P) viewer && (cd '$(srcdir)' && export AWK='$(AWK)' && \
		echo '#include "viewer/assets.h"' && \
		viewer/embed viewer_head_html viewer/head.html && \
		viewer/embed viewer_body_html viewer/body.html && \
		viewer/embed viewer_page_css $(viewer_page_css) && \
		viewer/embed viewer_page_js $(viewer_page_js) && \
		viewer/embed viewer_svg_css viewer/svg/picture.css && \
		viewer/embed viewer_svg_js $(viewer_svg_js)) >$@.tmp && mv $@.tmp $@

libpp_libpp_a_SOURCES += viewer/assets.h
nodist_libpp_libpp_a_SOURCES = viewer/assets.c
DISTCLEANFILES = viewer/assets.c
EXTRA_DIST += $(viewer_sources) viewer/eslint.config.mjs viewer/package.json viewer/tsconfig.json
