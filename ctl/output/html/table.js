// SPDX-License-Identifier: GPL-2.0-only
// A table that sorts, and shows its rows a few at a time.

import { find, make } from "./dom.js";
import { whole } from "./format.js";

const FIRST_ROWS = 15;
const MORE_ROWS = 200;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => (Node | string)[]} cell
 * @property {(item: Item) => number} [size] sorts from the largest, and makes it a column of numbers
 * @property {(item: Item) => string} [text] sorts from A to Z
 */

/** @template Item */
export class Table {
	/** @type {Item[]} */
	#items = [];
	#limit = FIRST_ROWS;
	#id;
	#columns;
	#order;
	#choose;

	/**
	 * @param {string} id
	 * @param {Column<Item>[]} columns
	 * @param {string} order the title of the column to sort by
	 * @param {(item: Item) => void} choose
	 */
	constructor(id, columns, order, choose) {
		this.#id = id;
		this.#columns = columns;
		this.#order = order;
		this.#choose = choose;
		find(`${id} thead`).append(make("tr", {}, ...columns.map(({ title, size, text }) => {
			const onclick = () => {
				this.#order = title;
				this.show(this.#items);
			};

			return make("th", { className: size ? "number" : "" },
				size || text ? make("button", { onclick }, title) : title);
		})));
		find(`${id} .more`).onclick = () => {
			this.#limit += MORE_ROWS;
			this.#draw();
		};
	}

	/** @param {Item[]} items */
	show(items) {
		const { size, text } = this.#columns.find(({ title }) => title === this.#order) ?? {};
		const { compare } = new Intl.Collator("en", { numeric: true });

		if (size)
			items.sort((x, y) => size(y) - size(x));
		else if (text)
			items.sort((x, y) => compare(text(x), text(y)));
		for (const heading of find(`${this.#id} thead tr`).children) {
			if (heading.textContent === this.#order)
				heading.setAttribute("aria-sort", size ? "descending" : "ascending");
			else
				heading.removeAttribute("aria-sort");
		}
		this.#items = items;
		this.#draw();
	}

	/** @param {Item} item */
	#row(item) {
		return make("tr", { onclick: () => this.#choose(item) },
			...this.#columns.map(({ cell, size, text }, i) =>
				make("td", { className: size ? "number" : "", title: text?.(item) ?? "" },
					// The button puts the row within reach of the keyboard.
					...(i ? cell(item) : [make("button", {}, ...cell(item))]))));
	}

	#draw() {
		const more = find(`${this.#id} .more`), hidden = this.#items.length - this.#limit;

		find(`${this.#id} tbody`).replaceChildren(
			...this.#items.slice(0, this.#limit).map((item) => this.#row(item)));
		more.hidden = hidden <= 0;
		more.textContent = `Show more (${whole(hidden)} left)`;
	}
}
