// SPDX-License-Identifier: GPL-2.0-only
// What was recorded, and what is missing from it.

import { compared, page } from "./data.js";
import { find, make } from "./dom.js";
import { amount, counted, percent } from "./format.js";

/** Below this share of whole stacks, the graph misleads. */
const ENOUGH_WHOLE = 0.9;
const MOST_THROTTLED = 5;

/** @typedef {import("./data.js").Packed} Packed */

/** @param {Packed} profile */
function factsOf(profile) {
	return [
		profile.hostname,
		profile.release && `Linux ${profile.release}`,
		new Date(profile.date).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" }),
		amount(profile.duration),
		page.modes.some((mode) => mode !== "offcpu") && counted(profile.samples, `${page.event} sample`),
		page.modes.some((mode) => mode !== "cpu") && counted(profile.waits, "wait"),
	].filter(Boolean).join(" · ");
}

/** @param {Packed} profile */
function badgesOf({ lostRecords, lostNs, userStacks, wholeStacks, throttled, notes }) {
	const lost = lostRecords > 0 || lostNs > 0;
	const broken = userStacks - wholeStacks;
	const fine = notes.some((note) => note.warning) ? "No buffer overflowed" : "Nothing lost";
	const more = throttled.length - MOST_THROTTLED;
	const badges = [{
		text: lost ? `${counted(lostRecords, "record")} lost: ${amount(lostNs)}` : fine,
		warning: lost,
	}];

	if (userStacks) {
		badges.push({
			text: `${percent(wholeStacks, userStacks)} of user stacks are whole` +
				(broken ? `; ${percent(broken, userStacks)} broken or truncated` : ""),
			warning: wholeStacks < ENOUGH_WHOLE * userStacks,
		});
	}
	throttled.sort((x, y) => y.ns - x.ns);
	for (const { path, ns } of throttled.slice(0, MOST_THROTTLED))
		badges.push({ text: `${path} was throttled for ${amount(ns)}`, warning: true });
	if (more > 0)
		badges.push({ text: `and ${counted(more, "more cgroup")}`, warning: true });
	return badges;
}

export function showSummary() {
	const title = page.profiles
		.map(({ name, files }) => (files > 1 ? `${name} and ${counted(files - 1, "more file")}` : name))
		.join(" → ");

	document.title = `${title} · kprof`;
	find("#title").textContent = title;
	page.profiles.forEach((profile, i) => {
		const side = compared ? ["Before: ", "After: "][i] : "";
		const line = (/** @type {"span" | "li"} */ tag, /** @type {Packed["notes"][0]} */ note) =>
			make(tag, { className: note.warning ? "warning" : "" }, side + note.text);

		find("#facts").append(make("div", { title: profile.command }, side + factsOf(profile)));
		find("#badges").append(...badgesOf(profile).map((badge) => line("span", badge)));
		find("#notes").append(...profile.notes.map((note) => line("li", note)));
	});
	if (compared) {
		find("#notes").append(make("li", {},
			`Figures from before are scaled to the ${amount(page.profiles[1].duration)} of after.`));
	}
}
