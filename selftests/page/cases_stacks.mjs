// SPDX-License-Identifier: GPL-2.0-only
// Holds the flame graph and the tables against the folded format.

import assert from "node:assert/strict";
import { MODES, boxes, colourAt, label, modeTotal, near, plain, plainPage, press } from "./harness.mjs";
import { sameGraph, sameTotals, says, scene, text, texts, visit } from "./harness.mjs";
import { Type, described, extended, folded, html, record, rewrite, total, withString } from "./scenes.mjs";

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
	await visit(page, "mode=x&by=process&by=process&by=x&from=9&to=2&zoom=x&width=x");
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
		// WebDriver BiDi cannot change the system's theme.
		if (!process.env.FIREFOX)
			await page.emulateMedia({ colorScheme: scheme });
		else if (scheme === "dark")
			await page.keyboard.press("t");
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
		kinds.push(/^memcpy.* (user|kernel) code/.exec(await text(page, "#detail"))[1]);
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

scene("a search gives its share of the zoom too", () => plainPage, async (page) => {
	const lines = folded(plain.file), own = lines.filter(({ frames }) => frames[0] === "nginx");
	const share = (some) => (100 * total(some, (frames) => /lock_/.test(frames))) / total(some);

	await label(page, "nginx").click();
	await page.fill("#search", "lock_");

	const [, ofAll, ofZoom] = /([\d.]+)% of all.* ([\d.]+)% of the zoom/.exec(await text(page, "#matched"));

	near(ofAll, share(lines), 0.051);
	near(ofZoom, share(own), 0.051);
});

scene("a waker's frames are not the sleeper's", () => html("report", described("woken"), "--mode", "wall"),
	async (page) => {
		const waker = await colourAt(page, "[woken by]");

		assert.deepEqual(await colourAt(page, "flush", "last"), waker);
		assert.notDeepEqual(await colourAt(page, "flush"), waker);
		await page.fill("#search", "flush");
		assert.equal(await text(page, "#matched"),
			"Matched 10.0% of all · 200 ms; In wakers 30.0% of all · 600 ms");
	});

const poolDiff = () => html("diff", described("pool"), described("stirred_pool"), "--mode", "wall");

scene("a diff hides what is idle on both sides, and no more", poolDiff, async (page) => {
	await page.check("#active");
	assert.equal(await label(page, "sleeper").count(), 0);
	await label(page, "back_off").hover();
	assert.match(await text(page, "#detail"), /800 ms → 800 ms/);
});

scene("in a diff's table red means grew, and not kernel", poolDiff, async (page) => {
	const swatch = (name) =>
		page.locator("#functions tr", { hasText: name }).locator(".swatch").getAttribute("style");

	assert.match(await swatch("k_copy"), /shrank/);
	assert.match(await swatch("load"), /grew/);
	assert.ok((await texts(page, "#functions td:first-child")).includes("k_copy kernel"));
});
