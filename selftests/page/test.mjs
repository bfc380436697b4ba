// SPDX-License-Identifier: GPL-2.0-only
// Uses the page as a person would, and holds what it shows against the folded format.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { TIMEOUT, launch, newTab, open } from "./browser.mjs";
import { Type, extended, folded, html, record, rewrite, total, withString } from "./scenes.mjs";

const MODES = ["cpu", "offcpu", "wall"];
const UNITS = { "ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9 };

const plain = record(1, 4000, 120, 16);
const plainPage = html("report", plain.file);
const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1400, height: 1000 } });

// A tab is a new process, which costs more than most tests do. So only a failure gets a new one.
let spareTab;

after(() => browser.close());

/** Every test fails on a console message, an error, a dialog or a request. */
function scene(name, file, body) {
	test(name, { timeout: 2 * TIMEOUT }, async () => {
		const tab = spareTab ?? await newTab(context);

		spareTab = undefined;
		await tab.page.mouse.move(0, 0);
		await open(tab.page, file());
		assert.deepEqual(tab.faults, []);
		await body(tab.page);
		await tab.page.emulateMedia({ colorScheme: "light" });
		assert.deepEqual(tab.faults, []);
		spareTab = tab;
	});
}

function near(got, want, within, what = "") {
	assert.ok(Math.abs(got - want) <= within, `${what} is ${got}, not ${want}`);
}

/** Holds the first amount in a text, which has three digits, against nanoseconds. */
function says(text, ns) {
	const [, number, unit] = /(?:^|[ +−])([\d.]+) (ns|µs|ms|s)\b/.exec(text) ?? assert.fail(text);

	near(number * UNITS[unit], ns, 0.005 * ns + 1000, text);
}

const text = (page, selector) => page.locator(selector).first().textContent();
const label = (page, name) => page.locator("#labels").getByText(name, { exact: true }).first();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function modeTotal(page, mode) {
	return Number((await page.getAttribute(`#mode-${mode}`, "title")).replace(/\D/g, ""));
}

async function sameTotals(page, file, ...args) {
	for (const mode of MODES)
		near(await modeTotal(page, mode), total(folded(file, "--mode", mode, ...args)), 1000, mode);
}

/** The labelled frames, each with its path and its share of the width, from where they are drawn. */
function boxes(page) {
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

async function sameGraph(page, lines, zoom = []) {
	const under = (path) => total(lines, (frames) => path.every((name, i) => frames[i] === name));
	const drawn = (await boxes(page)).filter(({ path }) => path.length >= zoom.length);

	assert.ok(drawn.length > 8, `only ${drawn.length} frames have labels`);
	for (const { path, share } of drawn)
		near(share, under(path) / under(zoom), 0.001, path.join(";"));
}

async function colourAt(page, name) {
	return label(page, name).evaluate((span) => {
		const canvas = document.querySelector("#frames canvas");
		const copy = new OffscreenCanvas(1, 1).getContext("2d");

		copy.drawImage(canvas, -span.offsetLeft - 2, canvas.offsetTop - span.offsetTop - 2);
		return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
	});
}

scene("each mode has the true total and folded's graph", () => plainPage, async (page) => {
	assert.equal(await modeTotal(page, "cpu"), plain.running_ns);
	assert.equal(await modeTotal(page, "offcpu"), plain.runnable_ns + plain.blocked_ns);
	await sameTotals(page, plain.file);
	for (const mode of MODES) {
		await page.click(`#mode-${mode}`);
		await sameGraph(page, folded(plain.file, "--mode", mode));
	}
	assert.match(await text(page, "#badges"), /Nothing lost/);
});

scene("a click zooms, and the address keeps the view", () => plainPage, async (page) => {
	const lines = folded(plain.file);

	await label(page, "nginx").click();
	await sameGraph(page, lines, ["nginx"]);
	says(await text(page, "#detail"), total(lines, (frames) => frames[0] === "nginx"));
	await page.waitForURL(/zoom=nginx/);
	await page.reload();
	await sameGraph(page, lines, ["nginx"]);
	await press(page, "Reset zoom");
	await sameGraph(page, lines);
	await page.waitForURL((url) => !url.hash);
	await page.evaluate((hash) => new Promise((resolve) => {
		addEventListener("hashchange", () => resolve());
		location.hash = hash;
	}), "mode=x&by=process&by=process&by=x&from=9&to=2&zoom=x&width=x");
	await sameGraph(page, lines);
});

scene("a search gives the matched share", () => plainPage, async (page) => {
	const lines = folded(plain.file, "--mode", "wall");
	const searches = [["LOCK_", /lock_/], ["^k_|_row_\\d$", /^k_|_row_\d$/], ["[io]", /^\[io\]$/]];

	await page.click("#mode-wall");
	for (const [typed, pattern] of searches) {
		const ns = total(lines, (frames) => frames.some((name) => pattern.test(name)));

		await page.fill("#search", typed);
		says(await text(page, "#matched"), ns);
		near(parseFloat((await text(page, "#matched")).slice(8)), (100 * ns) / total(lines), 0.051, typed);
	}
	await page.fill("#search", "half(typed");
	assert.equal(await text(page, "#matched"), "No match");
});

scene("callers first turns the stacks over", () => plainPage, async (page) => {
	await press(page, "Callers first");
	await sameGraph(page, folded(plain.file).map(({ frames: [process, ...stack], ns }) =>
		({ frames: [process, ...stack.reverse()], ns })));
});

scene("groups and filters agree with report's", () => plainPage, async (page) => {
	await page.click("#mode-wall");
	for (const group of ["cpu", "process", "thread", "cgroup"])
		await press(page, group);
	await sameGraph(page, folded(plain.file, "--mode", "wall", "--by", "cgroup,thread,cpu"));

	for (const [filter, value, option] of [["cgroup", "/web", "--cgroup"], ["process", "nginx", "--comm"],
		["thread", "105", "--tid"], ["cpu", "0", "--cpu"], ["state", "io", "--state"]]) {
		await page.selectOption(`#${filter}`, value);
		await sameTotals(page, plain.file, option, value);
		await page.selectOption(`#${filter}`, "");
	}
});

scene("a new dimension needs no script", () => extended(() => html("report", plain.file)), async (page) => {
	const wall = (...args) => extended(() => folded(plain.file, "--mode", "wall", ...args));

	await page.click("#mode-wall");
	await press(page, "reason");
	await sameGraph(page, wall("--by", "process,reason"));
	await page.selectOption("#reason", "lock");
	assert.ok(total(wall("--reason", "lock")) > 0);
	near(await modeTotal(page, "wall"), total(wall("--reason", "lock")), 1000);
	await page.waitForURL(/reason=lock/);
});

scene("a range clips waits as --time does", () => plainPage, async (page) => {
	const { x, y, width } = await page.locator("#strip").boundingBox();

	await page.mouse.move(x + 0.6 * width, y + 10);
	await page.mouse.down();
	await page.mouse.move(x + 0.25 * width, y + 10, { steps: 2 });
	await page.mouse.up();

	const range = [await page.inputValue("#from"), await page.inputValue("#to")];

	near(range[0] * 1e9, 0.25 * plain.duration_ns, 0.01 * plain.duration_ns);
	near(range[1] * 1e9, 0.6 * plain.duration_ns, 0.01 * plain.duration_ns);
	await sameTotals(page, plain.file, "--time", range.join());
	await sameGraph(page, folded(plain.file, "--time", range.join()));

	await page.fill("#from", "2");
	await page.keyboard.press("Enter");
	await sameTotals(page, plain.file, "--time", `2,${range[1]}`);
	await page.mouse.click(x + 5, y + 10);
	await sameTotals(page, plain.file);
});

scene("the tables show threads and functions", () => plainPage, async (page) => {
	const lines = folded(plain.file, "--mode", "wall", "--tid", "106");
	const runnable = total(lines, (frames) => frames.at(-1) === "[runnable]");
	const running = total(lines, (frames) => !frames.at(-1).startsWith("["));

	await page.fill("#threads input", "nginx-2");

	const cells = await page.locator("#threads td").allTextContents();
	const bars = await page.locator(".split i")
		.evaluateAll((all) => all.map((i) => parseFloat(i.style.width)));

	assert.deepEqual(cells.slice(0, 3), ["nginx-2 106", "nginx", "/web/static"]);
	[running, runnable, total(lines) - running - runnable].forEach((ns, i) => says(cells[4 + i], ns));
	near(bars[1] / bars[0], runnable / running, 0.001);
	await page.click("#threads td");
	await sameTotals(page, plain.file, "--tid", "106");

	const [name, self, whole] = await page.locator("#functions td").allTextContents();

	says(self, total(lines, (frames) => frames.at(-1) === name));
	says(whole, total(folded(plain.file, "--tid", "106"), (frames) => frames.includes(name)));
});

scene("the keyboard does it all", () => plainPage, async (page) => {
	const type = async (...keys) => {
		for (const key of keys)
			await page.keyboard.press(key);
	};
	const lines = folded(plain.file, "--mode", "offcpu");

	await type("2", "f", "ArrowDown", "ArrowRight");

	const second = (await boxes(page)).filter(({ path }) => path.length === 1)[1].path;

	assert.equal(await text(page, "#detail b"), second[0]);
	await type("ArrowDown", "Enter");
	await sameGraph(page, lines, [...second, "main"]);
	await type("/", "c", "o", "p", "y", "Enter");
	assert.match(await text(page, "#matched"), /^Matched/);
	await type("Escape", "Backspace", "Backspace");
	assert.equal(await text(page, "#matched"), "");
	await sameGraph(page, lines);
	await type("?");
	assert.ok(await page.isVisible("#help"));
});

scene("colours tell user, kernel and waiting apart, in light and dark", () => html("report",
	record(3, 2000, 300, 4).file, "--include", "^k_", "--by", "none"), async (page) => {
	const seen = [];

	await press(page, "Callers first");
	for (const scheme of ["light", "dark"]) {
		await page.emulateMedia({ colorScheme: scheme });
		await page.waitForSelector(`html[data-theme=${scheme}]`);
		for (const mode of ["cpu", "offcpu"]) {
			await page.click(`#mode-${mode}`);
			seen.push(await colourAt(page, "main"), await colourAt(page, /^k_/));
		}
	}
	seen.forEach((one, i) => seen.slice(0, i).forEach((other) =>
		assert.ok(Math.hypot(...one.map((part, j) => part - other[j])) > 30, `${one} is like ${other}`)));
	await page.keyboard.press("t");
	assert.equal(await page.getAttribute("html", "data-theme"), "light");
});

// All but main, in the program and in the kernel.
const namesakes = () => rewrite(record(3, 2000, 300, 4).file, (type, one) =>
	(type === Type.NAME && one.readUInt32LE(8) > 1 ? [withString(one, 48, "memcpy")] : undefined));

scene("a zoom tells the kernel's function from its namesake", () => html("report", namesakes(),
	"--by", "none"), async (page) => {
	const kinds = [];

	await press(page, "Callers first");
	for (const keys of [["f", "ArrowDown"], ["Backspace", "ArrowDown", "ArrowRight"]]) {
		for (const key of [...keys, "Enter"])
			await page.keyboard.press(key);
		await label(page, "memcpy").hover();
		kinds.push(/(user|kernel) code/.exec(await text(page, "#tip"))[1]);
	}
	assert.deepEqual(kinds, ["user", "kernel"]);
});

const HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--<script>",
	"@DATA@", "a;b \"c\" \\ &amp; 'd'", "__proto__", "\x1b[2J\n", "\u2028日本語", ""];
const hostile = rewrite(plain.file, (type, one) => {
	const id = one.readUInt32LE(8);

	if (type === Type.NAME && id <= 120)
		return [withString(one, 48, HOSTILE[(id - 1) % HOSTILE.length])];
	if (type === Type.CGROUP)
		return [withString(one, 32, `/${HOSTILE[id - 1]}`)];
	if (type === Type.TASK) {
		const comm = ["<b>x</b>", "", "1234567890123日", "</script>"][id % 4];

		for (const at of [64, 80])
			Buffer.from(comm).copy(one.fill(0, at, at + 16), at, 0, 15);
	}
});

scene("hostile names stay text", () => html("report", hostile, "--by", "cgroup,process"), async (page) => {
	await sameTotals(page, plain.file);
	await label(page, HOSTILE[0]).hover();
	assert.equal(await text(page, "#tip b"), HOSTILE[0]);

	const names = await page.locator("#functions td:first-child").allTextContents();

	for (const name of HOSTILE.slice(0, 6))
		assert.ok(names.includes(name), `${name} is not among ${names}`);
	for (const name of ["<b>x</b>", "[unnamed]"]) {
		await page.selectOption("#process", name);
		assert.ok(await label(page, name).isVisible());
	}
	assert.equal(await page.locator("img, script, #labels b").count(), 2);
	assert.ok(!(await text(page, "body")).includes("\x1b"));
});

const lossy = rewrite(plain.file, (type, one) => {
	const lost = Buffer.alloc(48);

	// Clears KPROF_SITE_WHOLE on one of the four CPUs.
	if ((type === Type.HIT || type === Type.STALL) && one.readUInt32LE(28) === 0)
		one[35] &= ~2;
	if (type !== Type.CHECKPOINT)
		return undefined;
	lost.writeUInt16LE(Type.LOST, 0);
	lost.writeUInt32LE(lost.length, 4);
	[one.readBigUInt64LE(8) - 1n, 777n, 9000000000n, 1000000000n]
		.forEach((value, i) => lost.writeBigUInt64LE(value, 8 + 8 * i));
	return [lost, one];
});

scene("losses and broken stacks are in plain sight", () => html("report", lossy), async (page) => {
	const [lost, broken] = await page.locator("#badges .warning").allTextContents();

	assert.equal(lost, "777 records lost: 10.0 s");
	near(parseFloat(broken), 75, 3);
	assert.match(await text(page, "#notes .warning"), /--buffer-size/);
	assert.equal(await modeTotal(page, "cpu"), plain.running_ns + 9e9);
	await sameGraph(page, folded(lossy));
	assert.ok(await label(page, "[lost]").isVisible());
});

scene("an empty page says why", () => html("report", plain.file, "--comm", "nobody"), async (page) => {
	assert.ok(await page.isVisible("#empty"));
	assert.match(await text(page, "#notes"), /no samples that match/);
	for (const key of ["3", "c", "f", "ArrowDown", "Enter"])
		await page.keyboard.press(key);
});

// Twice as long, with nginx's samples weighing four times as much and the others' the same.
const slower = rewrite(plain.file, (type, one) => {
	if (type === Type.HIT && one.readUInt32LE(36) >> 2 === 104 >> 2)
		one.writeBigUInt64LE(4n * one.readBigUInt64LE(40), 40);
	if (type === Type.CHECKPOINT)
		one.writeBigUInt64LE(one.readBigUInt64LE(8) + BigInt(plain.duration_ns), 8);
});

scene("a diff is normalised for duration", () => html("diff", plain.file, slower), async (page) => {
	for (const [name, growth, reddish] of [["nginx", "+100.0%", true], ["api", "−50.0%", false]]) {
		const [red, , blue] = await colourAt(page, name);

		await label(page, name).hover();
		says(await text(page, "#detail"), 2 * total(folded(plain.file, "--comm", name)));
		assert.ok((await text(page, "#detail")).includes(growth), await text(page, "#detail"));
		assert.equal(red > blue, reddish);
	}
	await press(page, "before");
	await sameGraph(page, folded(plain.file));
	await press(page, "after");
	await sameGraph(page, folded(slower));
});
