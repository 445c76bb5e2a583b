dist_doc_DATA += doc/call-stacks.md
