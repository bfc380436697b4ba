// SPDX-License-Identifier: GPL-2.0-only
// Links to other views of the page. They are real ones, which can be copied or opened in a new tab.

import { page, timeline } from "./data.js";
import { find, make } from "./dom.js";
import { INITIAL, addressOf, change } from "./view.js";

/** @typedef {Partial<import("./view.js").View> & Record<string, unknown>} Changes */

/**
 * The mode, if the page has it.
 * @param {import("./data.js").Mode} mode
 */
export function modeOrNearest(mode) {
	return page.modes.includes(mode) ? mode : INITIAL.mode;
}

/**
 * The buckets that cover a time, and a share of its length on either side.
 * @param {number} start
 * @param {number} end
 */
export function rangeAround(start, end, margin = 0) {
	if (!timeline)
		return {};

	const { step, first, buckets } = timeline, more = margin * (end - start);
	const from = Math.max(0, Math.min(Math.floor((start - more) / step) - first, buckets - 1));

	return { from, to: Math.max(from + 1, Math.min(Math.ceil((end + more) / step) - first, buckets)) };
}

/**
 * @param {Changes} changes from the view that the page opens with
 * @param {string} part the selector of what shows it best, which gets the focus
 * @param {...(Node | string)} children
 */
export function linkTo(changes, part, ...children) {
	const onclick = (/** @type {MouseEvent} */ event) => {
		if (event.ctrlKey || event.metaKey || event.shiftKey)
			return;
		event.preventDefault();
		change({ ...INITIAL, ...changes });
		// The filters come into sight too if there is room, since they have just changed.
		find("#choices").scrollIntoView();
		find(part).closest(".card")?.scrollIntoView({ block: "nearest" });
		find(part).focus();
	};

	return make("a", { href: addressOf(changes), onclick }, ...children);
}
