// SPDX-License-Identifier: GPL-2.0-only
// History, the range, the keys and small screens.

import assert from "node:assert/strict";
import { label, plain, plainPage, sameGraph, sameTotals, scene, text, travel, visit } from "./harness.mjs";
import { described, folded, html } from "./scenes.mjs";

scene("Back undoes a step, and a search is one step", () => plainPage, async (page) => {
	await page.selectOption("#cgroup", "/web");
	await label(page, "nginx").click();
	await page.locator("#search").pressSequentially("lock");
	await page.waitForFunction(() => location.hash.includes("search=lock"));
	await travel(page, -1);
	assert.equal(await page.inputValue("#search"), "");
	await sameGraph(page, folded(plain.file, "--cgroup", "/web"), ["nginx"]);
	await travel(page, -1);
	await sameGraph(page, folded(plain.file, "--cgroup", "/web"));
	await travel(page, -1);
	await sameTotals(page, plain.file);
	await travel(page, 3);
	assert.equal(await page.inputValue("#search"), "lock");
});

scene("a range is typed and kept in seconds", () => plainPage, async (page) => {
	const type = async (from, to) => {
		for (const [selector, seconds] of [["#from", from], ["#to", to]]) {
			await page.fill(selector, seconds);
			await page.keyboard.press("Tab");
		}
	};

	await visit(page, "from=1&to=2");
	await sameTotals(page, plain.file, "--time", "1,2");
	await type("3", "4");
	await sameTotals(page, plain.file, "--time", "3,4");
	assert.match(await page.evaluate(() => location.hash), /from=3&to=4$/);
	assert.equal(await text(page, "#range-fault"), "");
	await type("60", "80");
	assert.match(await text(page, "#range-fault"), /outside the recording/);
	await sameTotals(page, plain.file, "--time", "3,4");
});

scene("no more threads run than there are CPUs", () => html("report", described("crowded")), async (page) => {
	assert.equal(await text(page, "#lanes .caption"), "max 2.0");
});

scene("keys work after a menu or a field", () => plainPage, async (page) => {
	await page.focus("#cgroup");
	await page.selectOption("#cgroup", "/web");
	await page.keyboard.press("3");
	assert.equal(await page.getAttribute("#mode-wall", "aria-pressed"), "true");
	await page.focus("#from");
	await page.keyboard.press("Escape");
	await page.keyboard.press("2");
	assert.equal(await page.getAttribute("#mode-offcpu", "aria-pressed"), "true");
});

const PAGES = { page: () => plainPage, diff: () => html("diff", plain.file, plain.file) };

for (const [name, file] of Object.entries(PAGES)) {
	scene(`a ${name} can be read on a phone`, file, async (page) => {
		await page.setViewportSize({ width: 320, height: 568 });
		for (const key of ["f", "ArrowDown", "ArrowDown"])
			await page.keyboard.press(key);

		const seen = await page.evaluate(() => {
			const isCut = (element) => element.scrollWidth > element.clientWidth;
			const detail = document.querySelector("#detail"), box = detail.getBoundingClientRect();

			return {
				figures: box.top >= 0 && box.bottom <= innerHeight && !isCut(detail),
				cut: [document.documentElement, ...document.querySelectorAll("td, td button")].filter(isCut)
					.map((element) => element.textContent.slice(0, 40)),
			};
		});

		assert.deepEqual(seen, { figures: true, cut: [] });
	});
}
