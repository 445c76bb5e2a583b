sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/opscope.conf

nodist_systemdunit_DATA = systemd/opscope.service
EXTRA_DIST += systemd/opscope.service.in

systemd/opscope.service: systemd/opscope.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && \
		sed 's|[@]bindir@|$(bindir)|' '$(srcdir)/systemd/opscope.service.in' >$@

.PHONY: clean-systemd
clean-local: clean-systemd
clean-systemd:
	rm -f systemd/opscope.service
