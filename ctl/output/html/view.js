// SPDX-License-Identifier: GPL-2.0-only
// What the reader has chosen. It lives in the address too, so that a view can be passed on.

import { allFrames, page, timeline } from "./data.js";

export const GROUPS = page.dimensions.filter(({ groups }) => groups).map(({ name }) => name);
export const FILTERS = page.dimensions.filter(({ menu }) => menu);
export const WIDTHS = ["both", "before", "after"];

/** @param {(name: string) => string} valueOf */
function filterValues(valueOf) {
	return Object.fromEntries(FILTERS.map(({ name }) => [name, valueOf(name)]));
}

export const INITIAL = {
	mode: page.mode,
	by: page.by,
	...filterValues(() => ""),
	/** Leaves out the threads that never ran. */
	active: false,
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
let saving = 0;

/** @param {Partial<View>} other */
export function differences(other) {
	return Object.entries(other)
		.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(Reflect.get(view, key)))
		.map(([key]) => key);
}

function saveAddress() {
	const params = new URLSearchParams();

	for (const key of differences(INITIAL)) {
		const values = [Reflect.get(view, key)].flat();

		for (const value of values.length ? values : [""])
			params.append(key, value);
	}
	history.replaceState(null, "", `#${params}`);
}

/**
 * An address may be mistyped, or be for another recording: what does not fit is left out.
 * @returns {View}
 */
function readAddress() {
	const params = new URLSearchParams(location.hash.slice(1));
	const text = (/** @type {string} */ key) => params.get(key) ?? "";
	const from = parseInt(text("from")) || 0, to = parseInt(text("to")) || INITIAL.to;
	const groups = [...new Set(params.getAll("by"))].filter((by) => GROUPS.includes(by));

	return {
		...INITIAL,
		...(from >= 0 && from < to && to <= INITIAL.to && { from, to }),
		...(params.has("by") && { by: groups }),
		mode: page.modes.find((mode) => mode === text("mode")) ?? INITIAL.mode,
		...filterValues(text),
		active: text("active") === "true",
		callers: text("callers") === "true",
		width: WIDTHS.find((width) => width === text("width")) ?? INITIAL.width,
		search: text("search"),
		zoom: params.getAll("zoom"),
	};
}

/** @param {Partial<View>} changes */
export function change(changes) {
	const changed = differences(changes);

	if (!changed.length)
		return;
	Object.assign(view, changes);
	listener(changed);
	// Browsers refuse a flood of history updates.
	clearTimeout(saving);
	saving = setTimeout(saveAddress, 200);
}

/** @param {typeof listener} onChange is called at once, with every key */
export function watchView(onChange) {
	listener = onChange;
	Object.assign(view, readAddress());
	listener(Object.keys(view));
	addEventListener("hashchange", () => change(readAddress()));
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
	if (exact)
		return allFrames.map(({ name }) => name === exact);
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
