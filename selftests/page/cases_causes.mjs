// SPDX-License-Identifier: GPL-2.0-only
// Findings, causes, chains and who waited for whom, against what recordings.py planted.

import assert from "node:assert/strict";
import { label, modeTotal, near, sameGraph, scene, text, texts, travel, visit } from "./harness.mjs";
import { described, findingsOf, folded, html, record } from "./scenes.mjs";

const stall = described("stall"), stallPage = html("report", stall);
const lanes = (page) => texts(page, ".lane > span");
const firstRow = (page, table) => texts(page, `${table} tbody tr:first-child td`);

scene("the report's findings come first, and lead to their views", () => stallPage, async (page) => {
	const findings = findingsOf(stall);

	assert.match(findings[0].text, /config_lock.*reloader.*resolve_dns/);
	assert.deepEqual(await texts(page, "#findings li span"), findings.map((finding) => finding.text));
	await page.click("#findings a");
	assert.equal(await page.inputValue("#object"), "config_lock");
	assert.ok(await label(page, "lookup").isVisible());
	assert.match(await text(page, "#chain b"), /^worker \(1[12]\) waited 300 ms .*config_lock.*resolve_dns/);
	assert.equal(await page.evaluate(() => document.activeElement.id), "chain");
	await page.reload();
	assert.ok(await page.isVisible("#chain"));
	await travel(page, -1);
	assert.ok(!await page.isVisible("#chain"));
});

scene("a healthy run raises no alarm", () => html("report", described("healthy")), async (page) => {
	assert.match(await text(page, "#all-clear"), /Nothing stands out/);
	assert.ok(!await page.isVisible("#graph"));
	assert.ok(!await page.isChecked("#active"));
});

scene("work comes before a crowd of idle threads", () => stallPage, async (page) => {
	assert.equal(await modeTotal(page, "offcpu"), 910e6);
	assert.equal(await text(page, "#hidden-idle"), " (153 s)");
	assert.deepEqual(await lanes(page), ["worker 11", "worker 12", "reloader 13"]);
	assert.deepEqual(await texts(page, "#causes tbody tr:nth-child(3) td"),
		["event", "job_ready", "–", "–", "140 s"]);
	await page.uncheck("#active");
	await page.reload();
	assert.equal(await modeTotal(page, "offcpu"), 31 * 5e9 - 940e6);
	assert.deepEqual((await lanes(page)).slice(0, 3), ["worker 11", "worker 12", "reloader 13"]);
	assert.deepEqual(await firstRow(page, "#causes"), ["lock", "config_lock", "reloader", "600 ms", "–"]);
});

scene("a cause filters, and a wait is its function's own time", () => stallPage, async (page) => {
	await page.getByRole("cell", { name: "tcp 192.0.2.53:53" }).click();
	assert.equal(await modeTotal(page, "offcpu"), 310e6);
	assert.deepEqual((await firstRow(page, "#functions")).slice(0, 2), ["resolve_dns", "310 ms"]);
	await visit(page, "mode=offcpu&by=cause&by=culprit");
	assert.ok(await label(page, "[lock]").isVisible() && await label(page, "reloader").isVisible());
	assert.deepEqual((await firstRow(page, "#functions")).slice(0, 2), ["lookup", "600 ms"]);
});

scene("a diff compares causes, and the functions that waited", () =>
	html("diff", described("healthy"), stall, "--mode", "offcpu"), async (page) => {
	await page.check("#active");
	assert.deepEqual(await firstRow(page, "#causes"),
		["lock", "config_lock", "reloader", "–", "600 ms", "+600 ms"]);
	assert.deepEqual((await firstRow(page, "#functions")).slice(0, 3), ["lookup", "0", "600 ms"]);
});

scene("a click on a wait shows its chain", () => stallPage, async (page) => {
	const track = await page.locator(".track").first().boundingBox();

	await page.mouse.click(track.x + (track.width * 2.15) / 5, track.y + 5);

	const steps = await texts(page, "#chain li > span"), mark = await page.locator(".step").boundingBox();

	assert.equal(steps.length, 2);
	assert.match(steps[0], /^worker \(11\) waited 300 ms .*config_lock/);
	assert.match(steps[1], /^reloader \(13\) waited 300 ms .*192.0.2.53:53 in resolve_dns/);
	near((mark.x - track.x) / track.width, 2 / 5, 0.005);
	near(mark.width / track.width, 0.3 / 5, 0.005);
	await page.locator("#chain li a").last().click();
	assert.equal(await page.inputValue("#thread"), "13");
	assert.equal(await modeTotal(page, "wall"), 300e6);
});

scene("the keyboard reaches every wait", () => stallPage, async (page) => {
	await visit(page, "from=1.9&to=2.4");
	for (const key of ["w", "ArrowRight", "ArrowDown", "Enter"])
		await page.keyboard.press(key);
	assert.match(await text(page, "#chain b"), /^worker \(12\) waited 300 ms/);
	for (const key of ["ArrowRight", "Enter"])
		await page.keyboard.press(key);
	assert.match(await text(page, "#chain b"), /^worker \(12\) waited 90 ms/);
	await page.keyboard.press("Escape");
	assert.ok(!await page.isVisible("#chain"));
});

scene("the picture shows a deadlock, and the queue behind it", () => html("report", described("deadlock")),
	async (page) => {
		// Each arrow, by the boxes that are level with its ends.
		const arrows = await page.evaluate(() => {
			const { top } = document.querySelector("#graph svg").getBoundingClientRect();
			const level = (selector, { y }) => [...document.querySelectorAll(selector)]
				.find((element) => element.getBoundingClientRect().bottom > top + y);

			return [...document.querySelectorAll("#graph path:nth-child(odd)")].map((path) => [
				level("#boxes > div", path.getPointAtLength(0)).querySelector("a").textContent,
				level("#boxes > div > a", path.getPointAtLength(0)).textContent.replace(/ →.*\)/, ""),
				level("#boxes h3", path.getPointAtLength(1e6)).querySelector("a").textContent,
			].join(" > "));
		});

		assert.deepEqual(arrows.sort(), [
			"teller (11) > 3.00 s lock audit deadlock > teller (12)",
			"teller (12) > 3.00 s lock ledger deadlock > teller (11)",
			"teller × 6 > 18.0 s lock ledger > teller (11)",
		]);
		await page.locator("#boxes a", { hasText: "audit" }).click();
		assert.equal(await modeTotal(page, "offcpu"), 3e9);
	});

scene("a quota's badge follows the range, and opens its time", () => html("report", described("throttled")),
	async (page) => {
		assert.match(await text(page, "#badges a"), /^\/video .*CPU quota.* 1.60 s$/);
		await visit(page, "from=0&to=1.5");
		assert.match(await text(page, "#badges a"), /waited 400 ms for it in this range/);
		await page.click("#badges a");
		assert.deepEqual([await page.inputValue("#from"), await page.inputValue("#to")], ["1.02", "3"]);
		assert.equal(await page.inputValue("#cause"), "quota");
		near(await modeTotal(page, "offcpu"), 1.6e9, 1000);
	});

scene("findings, chains and the picture keep names as text, and fit a phone", () =>
	html("report", described("marked_up_stall")), async (page) => {
	await page.setViewportSize({ width: 320, height: 568 });
	await page.click("#findings a");
	for (const part of ["#findings", "#chain", "#graph", "#causes"])
		assert.match(await text(page, part), /<\/script><img src=x>.*<b>x<\/b>/s);
	assert.equal(await page.locator("img").count(), 0);
	assert.deepEqual(await page.locator("html, .card, #chain, #boxes > div").evaluateAll((all) =>
		all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.id || one.tagName)), []);
});

const large = record(5, 1600000, 200, 16);

scene("a very large recording is sampled, and its totals stay exact", () => html("report", large.file),
	async (page) => {
		const kept = /a sample of ([\d,]+) records/.exec(await text(page, "#notes"))[1].replaceAll(",", "");

		assert.ok(kept < 1500000, `${kept} were kept`);
		await visit(page, "active=false");
		assert.equal(await modeTotal(page, "cpu"), large.running_ns);
		near(await modeTotal(page, "offcpu"), large.runnable_ns + large.blocked_ns, 1000);
		await sameGraph(page, folded(large.file));
	});
