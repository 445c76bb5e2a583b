# shellcheck shell=dash
ophelp --check >check
ophelp >list
ophelp --get-default-event >default
refused unsupported ocount -e cache-misses true
refused unimplemented ocount -e L2D_CACHE_REFILL true
