# shellcheck shell=dash
ocount -b -f counts interleaved 100
record interleaved 1000 2>said
