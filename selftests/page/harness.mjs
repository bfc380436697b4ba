// SPDX-License-Identifier: GPL-2.0-only
// What the cases share: the browser, and ways to read the page.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { TIMEOUT, launch, newTab, open } from "./browser.mjs";
import { folded, html, record, total } from "./scenes.mjs";

export const MODES = ["cpu", "offcpu", "wall"];
const DESKTOP = { width: 1400, height: 1000 };
const UNITS = { "ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9 };

export const plain = record(1, 4000, 120, 16);
export const plainPage = html("report", plain.file);
const browser = await launch();
const context = await browser.newContext({ viewport: DESKTOP });

// A tab is a new process, which costs more than most tests do. So only a failure gets a new one.
let spareTab;

after(() => browser.close());

/** Every test fails on a console message, an error, a dialog or a request. */
export function scene(name, file, body) {
	test(name, { timeout: 2 * TIMEOUT }, async () => {
		const tab = spareTab ?? await newTab(context);

		spareTab = undefined;
		await tab.page.mouse.move(0, 0);
		await tab.page.setViewportSize(DESKTOP);
		await open(tab.page, file());
		assert.deepEqual(tab.faults, []);
		await body(tab.page);
		await tab.page.emulateMedia({ colorScheme: "light" });
		assert.deepEqual(tab.faults, []);
		spareTab = tab;
	});
}

export function near(got, want, within, what = "") {
	assert.ok(Math.abs(got - want) <= within, `${what} is ${got}, not ${want}`);
}

/** Holds the first amount in a text, which has three digits, against nanoseconds. */
export function says(text, ns) {
	const [, number, unit] = /(?:^|[ +−])([\d.]+) (ns|µs|ms|s)\b/.exec(text) ?? assert.fail(text);

	near(number * UNITS[unit], ns, 0.005 * ns + 1000, text);
}

export const text = (page, selector) => page.locator(selector).first().textContent();
export const label = (page, name) => page.locator("#labels").getByText(name, { exact: true }).first();
export const texts = (page, selector) => page.locator(selector).allTextContents();
export const press = (page, name) => page.locator(".bar").getByRole("button", { name, exact: true }).click();

export async function modeTotal(page, mode) {
	return Number((await page.getAttribute(`#mode-${mode}`, "title")).replace(/\D/g, ""));
}

export async function sameTotals(page, file, ...args) {
	for (const mode of MODES)
		near(await modeTotal(page, mode), total(folded(file, "--mode", mode, ...args)), 1000, mode);
}

/** The labelled frames, each with its path and its share of the width, from where they are drawn. */
export function boxes(page) {
	return page.evaluate(() => {
		const full = document.querySelector("#frames").clientWidth, found = [];

		for (const { style, textContent } of document.querySelectorAll("#labels span")) {
			const x = parseFloat(style.left), y = parseFloat(style.top), width = parseFloat(style.width) + 1;
			const parent = found.findLast((box) => box.y < y && box.x < x + 1);

			found.push({ x, y, share: width / full, path: parent ? [...parent.path, textContent] : [] });
		}
		return found;
	});
}

export async function sameGraph(page, lines, zoom = []) {
	const under = (path) => total(lines, (frames) => path.every((name, i) => frames[i] === name));
	const drawn = (await boxes(page)).filter(({ path }) => path.length >= zoom.length);

	assert.ok(drawn.length > 8, `only ${drawn.length} frames have labels`);
	for (const { path, share } of drawn)
		near(share, under(path) / under(zoom), 0.001, path.join(";"));
}

export async function colourAt(page, name, which = "first") {
	return page.locator("#labels").getByText(name, { exact: true })[which]().evaluate((span) => {
		const canvas = document.querySelector("#frames canvas");
		const copy = new OffscreenCanvas(1, 1).getContext("2d");

		copy.drawImage(canvas, -span.offsetLeft - 2, canvas.offsetTop - span.offsetTop - 2);
		return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
	});
}

/** Presses the browser's Back or Forward, and waits until the page has followed. */
export function travel(page, steps) {
	return page.evaluate((delta) => new Promise((resolve) => {
		addEventListener("hashchange", () => resolve(), { once: true });
		history.go(delta);
	}), steps);
}

export function visit(page, hash) {
	return page.evaluate((address) => new Promise((resolve) => {
		addEventListener("hashchange", () => resolve(), { once: true });
		location.hash = address;
	}), hash);
}
