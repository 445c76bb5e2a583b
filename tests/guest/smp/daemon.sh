# shellcheck shell=dash
control --start --separate=cpu,kernel
for cpu in 0 1 2 3; do
	on_cpu $cpu interleaved 700 &
done
wait
control --shutdown
report -l --merge=all image:/workloads/interleaved >symbols
