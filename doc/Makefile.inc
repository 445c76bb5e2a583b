dist_doc_DATA += doc/call-stacks.md
dist_doc_DATA += doc/symbols.md
