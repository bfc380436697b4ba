// SPDX-License-Identifier: GPL-2.0-only
// What was recorded, and the notes on it.

import { sideOf } from "./badges.js";
import { compared, page } from "./data.js";
import { find, make } from "./dom.js";
import { amount, counted, whole } from "./format.js";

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
function notesOf({ notes, kept }) {
	const text = `To bound the page's size, its stacks and times are a sample of ${whole(kept)} records. ` +
		"Findings, chains and the totals by thread and cause come from all of them.";

	return kept ? [...notes, { text, warning: false }] : notes;
}

export function showSummary() {
	const title = page.profiles
		.map(({ name, files }) => (files > 1 ? `${name} and ${counted(files - 1, "more file")}` : name))
		.join(" → ");

	document.title = `${title} · kprof`;
	find("#title").textContent = title;
	page.profiles.forEach((profile, i) => {
		find("#facts").append(make("div", { title: profile.command }, sideOf(i) + factsOf(profile)));
		find("#notes").append(...notesOf(profile).map(({ text, warning }) =>
			make("li", { className: warning ? "warning" : "" }, sideOf(i) + text)));
	});
	if (compared) {
		find("#notes").append(make("li", {},
			`Figures from before are scaled to the ${amount(page.profiles[1].duration)} of after.`));
	}
}
