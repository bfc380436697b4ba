// SPDX-License-Identifier: GPL-2.0-only
// The table of threads.

import { RUNNABLE, RUNNING, STATES } from "./data.js";
import { find, findInput, make, swatch } from "./dom.js";
import { amount, counted } from "./format.js";
import { threadKey, threadTotals } from "./query.js";
import { Table } from "./table.js";
import { change, view } from "./view.js";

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
			text: ({ comm, tid }) => `${comm} ${tid}`,
			cell: ({ comm, tid }) => [comm, make("span", { className: "caption" }, ` ${tid}`)],
		},
		{
			title: "Process",
			text: ({ process, pid }) => `${process} ${pid}`,
			cell: ({ process }) => [process],
		},
		{ title: "Cgroup", text: ({ cgroup }) => cgroup, cell: ({ cgroup }) => [cgroup] },
		{ title: "Wall time", cell: (thread) => [this.#bar(thread)] },
		timeColumn("Running", ({ ns }) => ns[RUNNING]),
		timeColumn("Runnable", ({ ns }) => ns[RUNNABLE]),
		timeColumn("Blocked", (thread) => wallOf(thread) - thread.ns[RUNNING] - thread.ns[RUNNABLE]),
	], "Running", (thread) => change({ thread: view.thread ? "" : threadKey(thread) }));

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
		const threads = this.#totals.threads.filter(({ comm, tid, process, pid, cgroup }) =>
			!text || `${comm} ${tid} ${process} ${pid} ${cgroup}`.toLowerCase().includes(text));

		find("#threads .caption").textContent = `${counted(threads.length, "thread")}, ${this.#totals.basis}`;
		this.#table.show(threads);
	}
}
