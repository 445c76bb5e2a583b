# bash-completion loads the file that has the command's name, so each command gets a link.
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/opscope
completed_commands = $(notdir $(bin_PROGRAMS))

install-data-hook:
	for command in $(completed_commands); do \
		ln -sf opscope '$(DESTDIR)$(completiondir)/'$$command || exit; \
	done

uninstall-hook:
	rm -f $(completed_commands:%='$(DESTDIR)$(completiondir)/%')
