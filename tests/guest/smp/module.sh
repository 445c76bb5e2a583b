# shellcheck shell=dash
# The module is loaded after sampling has begun.
control --start --frequency=300 --separate=kernel
for module in af_alg algif_hash sha3_generic; do
	insmod /modules/$module.ko
done
kernel_hash sha3-256-generic 800
dd if=/dev/urandom of=/dev/null bs=64k count=200
control --shutdown
report -l >symbols
grep -w _stext /proc/kallsyms >base
