// SPDX-License-Identifier: GPL-2.0-only
// The table of functions. A search narrows it.

import { Kind, allFrames, compared, isTime } from "./data.js";
import { find, make, swatch } from "./dom.js";
import { amount, counted, growth, percent, signedAmount } from "./format.js";
import { changeColour, coloursOf } from "./paint.js";
import { Table } from "./table.js";
import { change, view } from "./view.js";

/**
 * @typedef {ReturnType<typeof import("./query.js").functionTotals>[number]} Totals
 * @typedef {import("./table.js").Column<Totals>} TotalsColumn
 */

/**
 * @param {string} title
 * @param {(totals: Totals) => number} value
 * @returns {TotalsColumn}
 */
function weightColumn(title, value, format = amount) {
	return {
		title,
		size: (totals) => Math.abs(value(totals)),
		cell: (totals) => [format(value(totals), isTime(view.mode))],
	};
}

export class Functions {
	#all = 0;
	#table;

	constructor() {
		/** @type {TotalsColumn} */
		const name = {
			title: "Function",
			text: ({ frame }) => allFrames[frame].name,
			cell: ({ frame, total }) => [
				swatch(compared ? changeColour(total) : coloursOf(frame)[+(total.b > total.a)]),
				allFrames[frame].name,
				...(compared && allFrames[frame].kind === Kind.KERNEL ?
					[make("span", { className: "caption" }, " kernel")] : []),
			],
		};
		const order = compared ? "Self Δ" : "Self";
		const signed = (/** @type {number} */ value, time = true) => signedAmount(value, time);
		/** @type {TotalsColumn[]} */
		const figures = compared ? [
			weightColumn("Self before", ({ self }) => self.a),
			weightColumn("Self after", ({ self }) => self.b),
			weightColumn("Self Δ", ({ self }) => self.b - self.a, signed),
			weightColumn("Total before", ({ total }) => total.a),
			weightColumn("Total after", ({ total }) => total.b),
			weightColumn("Total Δ", ({ total }) => total.b - total.a, signed),
			{
				title: "Total Δ %",
				size: ({ total }) => Math.abs(total.b - total.a) / (total.a + total.b),
				cell: ({ total }) => [growth(total.a, total.b)],
			},
		] : [
			weightColumn("Self", ({ self }) => self.a + self.b),
			weightColumn("Total", ({ total }) => total.a + total.b),
			weightColumn("Total %", ({ total }) => total.a + total.b, (value) => percent(value, this.#all)),
		];

		this.#table = new Table("#functions", [name, ...figures], order, ({ frame }) => {
			const search = `"${allFrames[frame].name}"`;

			change({ search: view.search === search ? "" : search });
		});
	}

	/**
	 * @param {Totals[]} functions
	 * @param {number} all the weight of the whole graph
	 * @param {boolean[] | null} matches
	 */
	show(functions, all, matches) {
		const shown = functions.filter(({ frame }) => matches?.[frame] ?? true);

		this.#all = all;
		find("#functions .caption").textContent =
			counted(shown.length, matches ? "matching function" : "function");
		this.#table.show(shown);
	}
}
