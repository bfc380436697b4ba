// SPDX-License-Identifier: GPL-2.0-only
function jsInner(n) {
	let sum = 0;
	for (let i = 0; i < n; i++)
		sum = (sum * 31 + i) % 65521;
	return sum;
}

function jsOuter(ms) {
	for (const start = process.cpuUsage(); process.cpuUsage(start).user < ms * 1000;)
		jsInner(100000);
}

jsOuter(Number(process.argv[2]));
