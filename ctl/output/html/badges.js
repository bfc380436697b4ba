// SPDX-License-Identifier: GPL-2.0-only
// What is missing from the recording, and which cgroups ran out of CPU quota.

import { RUNNABLE, cells, compared, page, places, timeline } from "./data.js";
import { find, make } from "./dom.js";
import { amount, counted, percent } from "./format.js";
import { linkTo, modeOrNearest } from "./links.js";
import { isBelow, weigh } from "./query.js";
import { hasRange } from "./view.js";

/** Below this share of whole stacks, the graph misleads. */
const ENOUGH_WHOLE = 0.9;
const MOST_THROTTLED = 5;

/**
 * @param {string} text
 * @param {boolean} warning
 */
function badge(text, warning) {
	return make("span", { className: warning ? "warning" : "" }, text);
}

/**
 * The range that holds all the time of some places.
 * @param {boolean[]} passes
 */
function extentOf(passes) {
	let from = Infinity, to = 0;

	for (let i = 0; i < cells.count; i++) {
		if (passes[cells.place[i]]) {
			from = Math.min(from, cells.first[i]);
			to = Math.max(to, cells.end[i]);
		}
	}
	return timeline && to ? { from, to } : {};
}

/**
 * The kernel counts throttling only in all. When it was is known from the waits for the quota, and
 * a recording without those has no more to show than the cgroup's runnable time.
 * @param {string} side
 * @param {{path: string, title: string, ns: number}} cgroup
 */
function quotaBadge(side, { path, title, ns }) {
	const own = places.map(({ values }) => values.cause === "quota" && values.object === path);
	const known = own.includes(true);
	const passes = known ? own :
		places.map(({ values, state }) => state === RUNNABLE && isBelow(values.cgroup, path));
	const filters = known ? { cause: "quota", object: path } : { cgroup: path, state: "runnable" };
	const inRange = () => amount(weigh(own).ofPlaces.reduce((sum, weight) => sum + weight, 0));
	const link = linkTo({ mode: modeOrNearest("offcpu"), ...filters, ...extentOf(passes) }, "#flame",
		`${side}${title} used up its CPU quota, and was throttled for ${amount(ns)}`,
		hasRange() ? " in the whole recording" : "",
		hasRange() && known ? `; its threads waited ${inRange()} for it in this range` : "");

	link.className = "warning";
	link.title = "Its threads were ready to run, but cpu.max held them back until its next period";
	return link;
}

/**
 * @param {string} side
 * @param {import("./data.js").Packed} profile
 */
function badgesOf(side, { lostRecords, lostNs, userStacks, wholeStacks, throttled, notes }) {
	const lost = lostRecords > 0 || lostNs > 0;
	const broken = userStacks - wholeStacks;
	const fine = notes.some((note) => note.warning) ? "No buffer overflowed" : "Nothing lost";
	const more = throttled.length - MOST_THROTTLED;
	const losses = lost ? `${counted(lostRecords, "record")} lost: ${amount(lostNs)}` : fine;
	/** @type {HTMLElement[]} */
	const badges = [badge(side + losses, lost)];

	if (userStacks) {
		badges.push(badge(`${side}${percent(wholeStacks, userStacks)} of user stacks are whole` +
			(broken ? `; ${percent(broken, userStacks)} broken or truncated` : ""),
		wholeStacks < ENOUGH_WHOLE * userStacks));
	}
	throttled.sort((x, y) => y.ns - x.ns);
	badges.push(...throttled.slice(0, MOST_THROTTLED).map((cgroup) => quotaBadge(side, cgroup)));
	if (more > 0)
		badges.push(badge(`${side}and ${counted(more, "more cgroup")}`, true));
	return badges;
}

/** @param {number} index of a profile */
export function sideOf(index) {
	return compared ? ["Before: ", "After: "][index] : "";
}

export function showBadges() {
	find("#badges").replaceChildren(...page.profiles.flatMap((profile, i) => badgesOf(sideOf(i), profile)));
}
