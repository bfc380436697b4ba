// SPDX-License-Identifier: GPL-2.0-only
// What the reader has chosen. It lives in the address too, so that a view can be passed on.

import { RUNNING, allFrames, cells, page, places, timeline } from "./data.js";
import { find } from "./dom.js";
import { explained } from "./explained.js";

export const GROUPS = page.dimensions.filter(({ groups }) => groups).map(({ name }) => name);
export const FILTERS = page.dimensions.filter(({ menu }) => menu);
export const WIDTHS = ["both", "before", "after"];
const CROWD = 10;

/** @param {(name: string) => string} valueOf */
function filterValues(valueOf) {
	return Object.fromEntries(FILTERS.map(({ name }) => [name, valueOf(name)]));
}

/** Whether so many threads wait for work, and for so long, that nothing else could be seen. */
function idleCrowdsOut() {
	const threads = new Set(places.filter(({ idle }) => idle).map(({ task, values }) =>
		task.thread ?? values.thread));
	let idle = 0, working = 0;

	for (let i = 0; i < cells.count && threads.size >= CROWD; i++) {
		const place = places[cells.place[i]];

		if (place.idle)
			idle += cells.weight[i];
		else if (place.state !== RUNNING)
			working += cells.weight[i];
	}
	return working > 0 && idle > 4 * working;
}

export const INITIAL = {
	mode: page.mode,
	by: page.by,
	...filterValues(() => ""),
	/** Leaves out waiting for work. */
	active: idleCrowdsOut(),
	/** The wait whose chain is open, or -1. */
	wait: -1,
	/** The range, in buckets. */
	from: 0,
	to: timeline?.buckets ?? 0,
	callers: false,
	width: WIDTHS[0],
	search: "",
	/** @type {string[]} the keys of the frames down to the one that fills the width */
	zoom: [],
};

/** @typedef {typeof INITIAL} View */

export const view = { ...INITIAL };
/** @type {(changed: string[]) => void} */
let listener = () => {};
/** The timer of an address that is still to be written. */
let saving = 0;
/** Whether the latest step was typing a search, which more typing continues. */
let typing = false;

/** @param {Partial<View>} other */
export function differences(other, base = view) {
	return Object.entries(other)
		.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(Reflect.get(base, key)))
		.map(([key]) => key);
}

/** @param {number} bucket */
export function secondsAt(bucket) {
	return timeline ? ((timeline.first + bucket) * timeline.step) / 1e9 : 0;
}

/**
 * The buckets nearest to a range of seconds, or else why there are none. NaN leaves an end open.
 * @param {number} start
 * @param {number} end
 * @returns {{from: number, to: number} | string}
 */
export function rangeOf(start, end) {
	const first = secondsAt(0), last = secondsAt(INITIAL.to);
	const bucketAt = (/** @type {number} */ seconds) => (INITIAL.to * (seconds - first)) / (last - first);

	if (start >= last || end <= first)
		return `That is outside the recording, which runs from ${first} to ${last} s.`;
	if (start >= end)
		return "The range must end after it starts.";

	const from = start > first ? Math.min(Math.round(bucketAt(start)), INITIAL.to - 1) : 0;

	return { from, to: end < last ? Math.max(Math.round(bucketAt(end)), from + 1) : INITIAL.to };
}

/** @param {Partial<View>} changes from the view that the page opens with */
export function addressOf(changes) {
	const params = new URLSearchParams();

	for (const key of differences(changes, INITIAL)) {
		const value = Reflect.get(changes, key);
		const values = key === "from" || key === "to" ? [secondsAt(value)] : [value].flat();

		for (const one of values.length ? values : [""])
			params.append(key, one);
	}
	return `#${params}`;
}

/**
 * An address may be mistyped, or be for another recording: what does not fit is left out.
 * @returns {View}
 */
function readAddress() {
	const params = new URLSearchParams(location.hash.slice(1));
	const text = (/** @type {string} */ key) => params.get(key) ?? "";
	const range = timeline ? rangeOf(parseFloat(text("from")), parseFloat(text("to"))) : {};
	const groups = [...new Set(params.getAll("by"))].filter((by) => GROUPS.includes(by));

	find("#range-fault").textContent = typeof range === "string" ? range : "";
	return {
		...INITIAL,
		...(typeof range !== "string" && range),
		...(params.has("by") && { by: groups }),
		mode: page.modes.find((mode) => mode === text("mode")) ?? INITIAL.mode,
		...filterValues(text),
		active: params.has("active") ? text("active") === "true" : INITIAL.active,
		wait: explained.waits.findIndex((_, i) => String(i) === text("wait")),
		callers: text("callers") === "true",
		width: WIDTHS.find((width) => width === text("width")) ?? INITIAL.width,
		search: text("search"),
		zoom: params.getAll("zoom"),
	};
}

function saveAddress() {
	clearTimeout(saving);
	saving = 0;
	history.replaceState(null, "", addressOf(view));
}

/**
 * Each change is a step that the browser's Back undoes.
 * @param {Partial<View>} changes
 */
export function change(changes) {
	const changed = differences(changes), wasTyping = typing;

	if (!changed.length)
		return;
	typing = changed.join() === "search" && changes.search !== "";
	if (wasTyping && typing) {
		// Browsers refuse a flood of history updates.
		saving ||= setTimeout(saveAddress, 200);
	} else {
		if (saving)
			saveAddress();
		history.pushState(null, "", addressOf({ ...view, ...changes }));
	}
	Object.assign(view, changes);
	listener(changed);
}

/** @param {typeof listener} onChange is called at once, with every key */
export function watchView(onChange) {
	listener = onChange;
	Object.assign(view, readAddress());
	listener(Object.keys(view));
	addEventListener("hashchange", () => {
		const wanted = readAddress(), changed = differences(wanted);

		clearTimeout(saving);
		saving = 0;
		typing = false;
		Object.assign(view, wanted);
		listener(changed);
	});
}

/**
 * What one of FILTERS is set to. It is empty while everything passes.
 * @param {string} name
 * @returns {string}
 */
export function chosen(name) {
	return Reflect.get(view, name);
}

/**
 * @param {string} name
 * @param {string} value
 */
export function choose(name, value) {
	change({ [name]: value });
}

export function hasRange() {
	return view.from !== INITIAL.from || view.to !== INITIAL.to;
}

/** Says of each frame whether it holds the search, as plain text or as a regular expression. */
export function matchingFrames() {
	const exact = /^"(.+)"$/.exec(view.search)?.[1];
	const text = view.search.trim().toLowerCase();
	/** @type {RegExp | undefined} */
	let pattern;

	if (!text)
		return null;
	// With --lines, a function's name is followed by its place in the source.
	if (exact)
		return allFrames.map(({ name }) => name === exact || name.replace(/ \([^()]+:\d+\)$/, "") === exact);
	// "[lost]" and "operator[]" are names, though they would do as patterns.
	if (allFrames.every(({ name }) => !name.toLowerCase().includes(text))) {
		try {
			pattern = new RegExp(view.search.trim(), "i");
		} catch {
			// It is half typed.
		}
	}
	return allFrames.map(({ name }) => pattern?.test(name) ?? name.toLowerCase().includes(text));
}
