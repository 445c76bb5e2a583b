# shellcheck shell=dash
sysctl kernel.kptr_restrict=2
ophelp --check >check
record dd if=/dev/urandom of=/dev/null bs=64k count=300 2>said
report -l >symbols 2>>said
