# shellcheck shell=dash
record --no-callgraph -e "$(ten_events 1000003)" fixed_loop 150000000
