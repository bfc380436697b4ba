// SPDX-License-Identifier: GPL-2.0-only
// The table of causes: for what the threads waited, on which object, and because of whom.

import { RUNNING, STATES, compared, lookUp, places } from "./data.js";
import { find, swatch } from "./dom.js";
import { amount, signedAmount } from "./format.js";
import { modeOrNearest } from "./links.js";
import { changeColour } from "./paint.js";
import { Table } from "./table.js";
import { change, chosen, view } from "./view.js";

const REASON_PARTS = ["cause", "object", "culprit"];

/**
 * Its time in the middle of work and idle or, when comparing, before and after.
 * @typedef {{values: import("./data.js").Values, state: number, a: number, b: number}} Reason
 */

/**
 * @param {string} title
 * @param {(reason: Reason) => number} ns
 */
function reasonTime(title, ns, format = (/** @type {number} */ value) => (value ? amount(value) : "–")) {
	return {
		title,
		size: (/** @type {Reason} */ reason) => Math.abs(ns(reason)),
		cell: (/** @type {Reason} */ reason) => [format(ns(reason))],
	};
}

/**
 * @param {string} title
 * @returns {import("./table.js").Column<Reason>}
 */
function reasonPart(title) {
	const text = (/** @type {Reason} */ { values }) => values[title.toLowerCase()];

	return { title, text, cell: (reason) => [text(reason) === "[none]" ? "–" : text(reason)] };
}

/** @param {Reason} reason */
function chooseReason({ values, a }) {
	const again = REASON_PARTS.every((part) => chosen(part) === values[part]);

	change({
		mode: view.mode === "cpu" ? modeOrNearest("offcpu") : view.mode,
		active: view.active && (compared || a > 0),
		...Object.fromEntries(REASON_PARTS.map((part) => [part, again ? "" : values[part]])),
	});
}

export class Causes {
	/** @type {Table<Reason>} */
	#table = new Table("#causes", [
		{
			...reasonPart("Cause"),
			cell: (reason) => [
				swatch(compared ? changeColour(reason) : reason.a ? STATES[reason.state] : "idle"),
				reason.values.cause,
			],
		},
		reasonPart("Object"),
		reasonPart("Culprit"),
		reasonTime(compared ? "Before" : "At work", ({ a }) => a),
		reasonTime(compared ? "After" : "Idle", ({ b }) => b),
		...(compared ? [reasonTime("Δ", ({ a, b }) => b - a, (ns) => signedAmount(ns, true))] : []),
	], compared ? "Δ" : "At work", chooseReason);

	constructor() {
		find("#causes").hidden = places.every(({ state }) => state === RUNNING);
	}

	/** @param {Float64Array} weights of the places. Idle time has its own column, so is never hidden */
	show(weights) {
		/** @type {Map<string, Reason>} */
		const reasons = new Map();

		places.forEach(({ values, state, idle, before }, i) => {
			if (state === RUNNING || !weights[i])
				return;

			const key = REASON_PARTS.map((part) => values[part]).join("\n");
			const reason = lookUp(reasons, key, () => ({ values, state, a: 0, b: 0 }));

			reason[(compared ? before : !idle) ? "a" : "b"] += weights[i];
		});
		// The table's own sort keeps this order among equals.
		this.#table.show([...reasons.values()].sort((x, y) => y.b - x.b));
	}
}
