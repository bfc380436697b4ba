// SPDX-License-Identifier: GPL-2.0-only
// Times a page of a million samples in over 100,000 distinct stacks: the median of five runs.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { launch, newTab, open } from "./browser.mjs";
import { folded, html, record } from "./scenes.mjs";

const { file } = record(1, 1000000, 112000, 64);
const stacks = folded(file, "--by", "none").length, report = html("report", file);
const browser = await launch();
const opening = [], working = [], switching = [];

/** Seconds to the end of the next frame: from a click on the element, or else from navigation. */
function timed(page, selector) {
	return page.evaluate(async (target) => {
		const start = target ? performance.now() : 0;

		if (target)
			document.querySelector(target).click();
		await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
		return (performance.now() - start) / 1000;
	}, selector);
}

const median = (values) => values.sort((x, y) => x - y)[values.length >> 1].toFixed(2);

assert.ok(stacks >= 100000, `the recording has only ${stacks} stacks`);
for (let run = 0; run < 5; run++) {
	// A new context has no compiled code from the last run.
	const context = await browser.newContext({ viewport: { width: 1920, height: 1080 } });
	const { page, faults } = await newTab(context), devtools = await context.newCDPSession(page);

	await devtools.send("Performance.enable");
	await open(page, report);
	opening.push(await timed(page));

	const { metrics } = await devtools.send("Performance.getMetrics");

	working.push(metrics.find(({ name }) => name === "ThreadTime").value);
	assert.ok(await page.locator("#labels span").count() > 10);
	switching.push(await timed(page, "#mode-wall"));
	assert.deepEqual(faults, []);
	await context.close();
}
await browser.close();

console.log(`page_open_100k_stacks ${median(opening)} s <2`);
console.log(`page_open_main_thread_cpu ${median(working)} s -`);
console.log(`page_switch_mode ${median(switching)} s -`);
console.log(`page_size ${(statSync(report).size / 1e6).toFixed(1)} MB -`);
