// SPDX-License-Identifier: GPL-2.0-only
// The timeline of threads. Filters choose the threads, and a lane then shows all of its thread's time.
// Its ground is drawn from the cells, and each wait that can be opened is a button on top.

import { RUNNABLE, RUNNING, STATES, cells, page, places, threadsById } from "./data.js";
import { find, hideTip, make, palette, showTip, swatch } from "./dom.js";
import { explained } from "./explained.js";
import { counted, whole } from "./format.js";
import { tickMarks } from "./strip.js";
import { change, view } from "./view.js";

const FIRST_LANES = 8;
const MORE_LANES = 40;
const LANE_HEIGHT = 18;
/** From the bottom of a lane to its top. */
const LANE_COLOURS = [...STATES, "idle"];

/**
 * For each thread, colour and bucket, the nanoseconds that it has more than the bucket before.
 * @param {string[]} tids
 * @param {number} buckets
 */
function laneSteps(tids, buckets) {
	const lanes = new Map(tids.map((tid) => [tid, LANE_COLOURS.map(() => new Float64Array(buckets + 1))]));
	const stepsAt = places.map(({ values, state, idle }) =>
		(state !== RUNNING || page.time ? lanes.get(values.tid)?.[idle ? STATES.length : state] : undefined));

	for (let i = 0; i < cells.count; i++) {
		const steps = stepsAt[cells.place[i]];

		if (steps) {
			const each = cells.weight[i] / (cells.end[i] - cells.first[i]);

			steps[cells.first[i]] += each;
			steps[cells.end[i]] -= each;
		}
	}
	return lanes;
}

export class Lanes {
	#list = find("#lane-list");
	#timeline;
	#limit = FIRST_LANES;
	/** @type {string[]} the threads that pass the filters, those with most work first */
	#ranked = [];

	/** @param {import("./data.js").Timeline} timeline */
	constructor(timeline) {
		const { waits, waitCount } = explained;

		this.#timeline = timeline;
		this.#list.addEventListener("keydown", (event) => this.#onKey(event));
		this.#list.addEventListener("focusin", (event) => this.#makeTabStop(event.target));
		find("#waits .more").onclick = () => {
			this.#limit += MORE_LANES;
			this.draw();
		};
		find("#waits .caption").textContent = "Choose a wait to see its chain" + (waitCount > waits.length ?
			`. The ${whole(waits.length)} longest of ${counted(waitCount, "wait")} have one` : "");
		find("#waits .legend").append(...LANE_COLOURS
			.filter((colour) => places.some(({ state, idle }) => colour === (idle ? "idle" : STATES[state])))
			.map((colour) => make("span", {}, swatch(colour), colour)));
		new ResizeObserver(() => requestAnimationFrame(() => this.#drawTicks())).observe(find("#lane-ticks"));
	}

	/** @param {Float64Array} weights of the places */
	rank(weights) {
		/** @type {Map<string, number>} */
		const work = new Map();

		places.forEach(({ values: { tid }, task, state, idle }, i) => {
			const counts = !idle && (state !== RUNNING || page.time);

			if (task.thread && weights[i])
				work.set(tid, (work.get(tid) ?? 0) + (counts ? weights[i] : 0));
		});
		this.#ranked = [...work].sort((x, y) => y[1] - x[1]).map(([tid]) => tid);
	}

	draw() {
		const chain = explained.waits[view.wait]?.steps ?? [], left = this.#ranked.length - this.#limit;
		const inChain = chain.map(({ tid }) => String(tid)).filter((tid) => threadsById.has(tid));
		const tids = [...new Set([...this.#ranked.slice(0, this.#limit), ...inChain])];
		const focused = this.#list.contains(document.activeElement) ? document.activeElement?.id : "";
		const colour = palette();

		this.#list.replaceChildren(...[...laneSteps(tids, this.#timeline.buckets)].map(([tid, steps]) => {
			const { thread, process } = threadsById.get(tid)?.values ?? {};
			const marks = chain.flatMap((step, i) => (i && String(step.tid) === tid ?
				[this.#place(make("i", { className: "step" }), step)] : []));

			return make("div", { className: "lane" },
				make("span", { title: `${thread} ${tid}, of ${process}` },
					thread, make("span", { className: "caption" }, ` ${tid}`)),
				make("div", { className: "track" },
					this.#ground(steps, colour), ...this.#buttons(tid), ...marks));
		}));
		this.#makeTabStop(document.getElementById(`wait-${view.wait}`) ?? this.#list.querySelector("button"));
		if (focused)
			document.getElementById(focused)?.focus({ preventScroll: true });
		find("#waits .more").hidden = left <= 0;
		find("#waits .more").textContent = `Show more (${whole(left)} left)`;
		this.#drawTicks();
		hideTip();
	}

	/** The range, in nanoseconds. */
	get #window() {
		const { first, step } = this.#timeline;

		return { start: (first + view.from) * step, end: (first + view.to) * step };
	}

	#drawTicks() {
		const ticks = find("#lane-ticks");

		ticks.replaceChildren(...tickMarks(this.#window, ticks.clientWidth));
	}

	/**
	 * It has a pixel for each bucket, which the browser stretches.
	 * @param {Float64Array[]} steps
	 * @param {(name: string) => string} colour
	 */
	#ground(steps, colour) {
		const canvas = make("canvas", { width: view.to - view.from, height: LANE_HEIGHT });
		const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
		const tops = new Float64Array(view.to).fill(LANE_HEIGHT);

		steps.forEach((ofColour, index) => {
			context.fillStyle = colour(LANE_COLOURS[index]);
			for (let i = 0, ns = 0; i < view.to; i++) {
				const height = (LANE_HEIGHT * (ns += ofColour[i])) / this.#timeline.step;

				if (i >= view.from && height > 0.01)
					context.fillRect(i - view.from, (tops[i] -= height), 1, height);
			}
		});
		return canvas;
	}

	/**
	 * @param {HTMLElement} element
	 * @param {{start: number, end: number}} span
	 */
	#place(element, span) {
		const { start, end } = this.#window;
		const from = Math.max(span.start, start), to = Math.min(span.end, end);

		element.hidden = from >= to;
		element.style.left = `${(100 * (from - start)) / (end - start)}%`;
		element.style.width = `${(100 * (to - from)) / (end - start)}%`;
		return element;
	}

	/** @param {string} tid */
	#buttons(tid) {
		const { start, end } = this.#window;

		return explained.waits.map((wait, index) => ({ wait, index, span: wait.steps[0] }))
			.filter(({ span }) => String(span.tid) === tid && span.end > start && span.start < end)
			.sort((x, y) => x.span.start - y.span.start)
			.map(({ wait, index, span }) => {
				const from = Math.max(span.start, start), to = Math.min(span.end, end);
				const blocked = `${(100 * (wait.woken - from)) / (to - from)}%`;
				const button = make("button", {
					id: `wait-${index}`,
					className: wait.idle && wait.woken > (span.start + span.end) / 2 ? "idle" : "",
					tabIndex: -1,
					onclick: () => change({ wait: view.wait === index ? -1 : index }),
					onmousemove: (event) => showTip(event, [make("div", {}, wait.text)]),
					onmouseleave: hideTip,
				}, to - from > (end - start) / 25 ? `${wait.cause} ${wait.object}` : "");

				button.setAttribute("aria-label", `${wait.clock} ${wait.text}`);
				button.setAttribute("aria-pressed", String(view.wait === index));
				button.style.background = `linear-gradient(90deg, var(--${wait.idle ? "idle" :
					STATES[wait.state]}) ${blocked}, var(--${STATES[RUNNABLE]}) ${blocked})`;
				return this.#place(button, span);
			});
	}

	/**
	 * Tab passes over all the waits but one.
	 * @param {EventTarget | null} button
	 */
	#makeTabStop(button) {
		this.#list.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
		if (button instanceof HTMLButtonElement)
			button.tabIndex = 0;
	}

	/** @param {KeyboardEvent} event */
	#onKey(event) {
		const button = /** @type {HTMLButtonElement} */ (event.target);
		const rows = [...this.#list.children].map((lane) => [...lane.querySelectorAll("button")])
			.filter((buttons) => buttons.length);
		const row = rows.findIndex((buttons) => buttons.includes(button)), at = rows[row].indexOf(button);
		const distance = (/** @type {HTMLElement} */ other) => Math.abs(other.offsetLeft - button.offsetLeft);
		const nearest = (/** @type {number} */ index) =>
			rows[index]?.sort((x, y) => distance(x) - distance(y))[0];
		/** @type {Record<string, () => HTMLElement | undefined>} */
		const moves = {
			ArrowLeft: () => rows[row][at - 1],
			ArrowRight: () => rows[row][at + 1],
			ArrowUp: () => nearest(row - 1),
			ArrowDown: () => nearest(row + 1),
		};

		if (event.altKey || event.metaKey || !Object.hasOwn(moves, event.key))
			return;
		event.preventDefault();
		moves[event.key]()?.focus();
	}
}
