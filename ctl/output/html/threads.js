// SPDX-License-Identifier: GPL-2.0-only
// The table of threads.

import { RUNNABLE, RUNNING, STATES } from "./data.js";
import { find, findInput, make, swatch } from "./dom.js";
import { amount, counted } from "./format.js";
import { threadKey, threadTotals } from "./query.js";
import { Table } from "./table.js";
import { choose, chosen } from "./view.js";

/** @typedef {import("./data.js").Thread} Thread */

/** @param {Thread} thread */
function wallOf({ ns }) {
	return ns.reduce((sum, part) => sum + part, 0);
}

/**
 * @param {string} title
 * @param {(thread: Thread) => number} size
 */
function timeColumn(title, size) {
	return { title, size, cell: (/** @type {Thread} */ thread) => [amount(size(thread))] };
}

export class Threads {
	#input = findInput("#threads input");
	/** @type {ReturnType<typeof threadTotals>} */
	#totals = { threads: [], basis: "" };
	#longest = 0;
	/** @type {Table<Thread>} */
	#table = new Table("#threads", [
		{
			title: "Thread",
			text: ({ values }) => `${values.thread} ${values.tid}`,
			cell: ({ values }) => [values.thread, make("span", { className: "caption" }, ` ${values.tid}`)],
		},
		{
			title: "Process",
			text: ({ values }) => `${values.process} ${values.pid}`,
			cell: ({ values }) => [values.process],
		},
		{ title: "Cgroup", text: ({ values }) => values.cgroup, cell: ({ values }) => [values.cgroup] },
		{ title: "Wall time", cell: (thread) => [this.#bar(thread)] },
		timeColumn("Running", ({ ns }) => ns[RUNNING]),
		timeColumn("Runnable", ({ ns }) => ns[RUNNABLE]),
		timeColumn("Blocked", (thread) => wallOf(thread) - thread.ns[RUNNING] - thread.ns[RUNNABLE]),
	], "Running", ({ values }) => choose("thread", chosen("thread") ? "" : threadKey(values)));

	constructor() {
		this.#input.oninput = () => this.#draw();
		find("#threads .legend").append(
			...STATES.slice(0, -1).map((state) => make("span", {}, swatch(state), state)));
	}

	/** @param {Thread} thread */
	#bar({ ns }) {
		const states = [...ns.keys()].filter((state) => ns[state]);
		const title = states.map((state) => `${STATES[state]} ${amount(ns[state])}`).join("\n");

		return make("div", { className: "split", title }, ...states.map((state) => {
			const part = make("i", {});

			part.style.width = `${(100 * ns[state]) / this.#longest}%`;
			part.style.background = `var(--${STATES[state]})`;
			return part;
		}));
	}

	/** @param {Float64Array} weights */
	show(weights) {
		this.#totals = threadTotals(weights);
		this.#longest = this.#totals.threads.reduce((most, thread) => Math.max(most, wallOf(thread)), 0);
		this.#draw();
	}

	#draw() {
		const text = this.#input.value.trim().toLowerCase();
		const threads = this.#totals.threads.filter(({ values: { thread, tid, process, pid, cgroup } }) =>
			!text || `${thread} ${tid} ${process} ${pid} ${cgroup}`.toLowerCase().includes(text));

		find("#threads .caption").textContent = `${counted(threads.length, "thread")}, ${this.#totals.basis}`;
		this.#table.show(threads);
	}
}
