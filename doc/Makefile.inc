dist_doc_DATA += doc/call-stacks.md
dist_doc_DATA += doc/symbols.md
dist_doc_DATA += doc/architecture.md doc/development.md doc/file-format.md
dist_man_MANS += doc/man/opcontrol.1 doc/man/operf.1 doc/man/oprofiled.1
dist_doc_DATA += doc/reports.md
dist_man_MANS += doc/man/opreport.1
dist_doc_DATA += doc/differences.md
