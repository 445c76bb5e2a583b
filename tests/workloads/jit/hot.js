// SPDX-License-Identifier: GPL-2.0-or-later
// Spends three parts of its CPU time in heavy() and one in light(). Argument: the milliseconds.
function heavy(value) {
	for (let i = 0; i < 300000; i++)
		value = (Math.imul(value ^ value >>> 7, 1664525) + i) | 0; // heavy's line
	return value;
}

function light(value) {
	for (let i = 0; i < 100000; i++)
		value = (Math.imul(value ^ value >>> 7, 1664525) + i) | 0;
	return value;
}

function work(ms) {
	const end = process.cpuUsage().user + ms * 1000;
	let value = 1;
	while (process.cpuUsage().user < end)
		value = light(heavy(value));
	return value;
}

work(Number(process.argv[2]));
