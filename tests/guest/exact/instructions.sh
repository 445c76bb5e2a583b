# shellcheck shell=dash
ocount -b -f short -e INST_RETIRED:0:0:1 fixed_loop 1000000
ocount -b -f long -e INST_RETIRED:0:0:1 fixed_loop 11000000
ocount -b -f ipc -e IPC fixed_loop 10000000
