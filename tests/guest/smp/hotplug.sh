# shellcheck shell=dash
# CPU 1 is a gap at the start and comes later; CPU 3 goes and comes back.
cp /workloads/interleaved before
cp /workloads/interleaved after
set_online 1 0
control --start --no-callgraph --frequency=300 --separate=cpu,kernel
for cpu in 0 2 3; do
	on_cpu $cpu ./before 500 &
done
wait
# The kernel may lower this by itself at any time.
set_max_sample_rate 250
set_online 3 0
set_online 3 1
set_online 1 1
until [ "$(grep -c 'is online' session/samples/oprofiled.log)" -ge 2 ]; do
	sleep 0.1
done
for cpu in 0 1 2 3; do
	on_cpu $cpu ./after 500 &
done
wait
control --shutdown
