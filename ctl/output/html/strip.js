// SPDX-License-Identifier: GPL-2.0-only
// The time strip. Each lane has its own scale, or sleeping threads would dwarf the rest.

import { RUNNABLE, RUNNING, STATES, cells, page, places } from "./data.js";
import { blankCanvas, find, findInput, make, palette, swatch } from "./dom.js";
import { amount } from "./format.js";
import { INITIAL, change, hasRange, rangeOf, secondsAt, view } from "./view.js";

const LANE = 26;
const TICK_SPACING = 70;
const SAMPLING_SLACK = 1.2;

/**
 * A sample's whole period falls in the bucket of its instant, which can put more threads there than
 * could have run. Recordings of several machines are left alone, since they share CPU numbers.
 * @param {Float64Array} rates
 * @param {boolean[]} passes
 */
function clipToCapacity(rates, passes) {
	const running = places.filter(({ state, values }, i) =>
		passes[i] && state === RUNNING && values.cpu !== "?");
	const distinct = (/** @type {string} */ name) => new Set(running.map(({ values }) => values[name])).size;
	const threads = running.some(({ task }) => !task.thread) ? Infinity : distinct("tid");
	const most = Math.min(distinct("cpu"), threads);

	if (rates.reduce((sum, rate) => sum + rate, 0) <= SAMPLING_SLACK * most * rates.length)
		rates.forEach((rate, i) => (rates[i] = Math.min(rate, most)));
}

/**
 * The labels of a time axis.
 * @param {{start: number, end: number}} range in nanoseconds
 * @param {number} width
 */
export function tickMarks({ start, end }, width) {
	const least = (TICK_SPACING * (end - start)) / Math.max(width, 1);
	const power = 10 ** Math.floor(Math.log10(least));
	const spacing = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
	const ticks = [];

	for (let i = Math.ceil(start / spacing); ; i++) {
		const share = (i * spacing - start) / (end - start);
		const tick = make("span", {}, `${(i * spacing) / 1e9} s`);

		if (share * width > width - TICK_SPACING / 2)
			return ticks;
		tick.style.left = `${100 * share}%`;
		ticks.push(tick);
	}
}

export class Strip {
	#element = find("#strip");
	#timeline;
	#lanes = [
		{ name: page.time ? "running" : page.event, states: [RUNNING] },
		{ name: "runnable", states: [RUNNABLE] },
		{ name: "blocked", states: [...STATES.keys()].filter((state) => state > RUNNABLE) },
	].filter(({ states }) => places.some(({ state }) => states.includes(state)));
	/** @type {Float64Array[]} for each state and bucket, weight per nanosecond */
	#rates = [];

	/** @param {import("./data.js").Timeline} timeline */
	constructor(timeline) {
		this.#timeline = timeline;
		this.#element.addEventListener("pointerdown", (event) => this.#drag(event));
		for (const input of [findInput("#from"), findInput("#to")]) {
			input.step = String(timeline.step / 1e9);
			input.addEventListener("change", () => this.#onTyped());
		}
		new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.#element);
	}

	/** @param {boolean[]} passes */
	show(passes) {
		const { start, end, step, first, buckets } = this.#timeline;
		// A cell may cover every bucket, so only note where it begins and where it ends.
		const sums = STATES.map(() => new Float64Array(buckets + 1));
		const sumsAt = places.map(({ state }, i) => (passes[i] ? sums[state] : null));

		for (let i = 0; i < cells.count; i++) {
			const sum = sumsAt[cells.place[i]], each = cells.weight[i] / (cells.end[i] - cells.first[i]);

			if (sum) {
				sum[cells.first[i]] += each;
				sum[cells.end[i]] -= each;
			}
		}
		for (const sum of sums) {
			for (let i = 1; i < buckets; i++)
				sum[i] += sum[i - 1];
		}

		// The buckets at the ends are short. A sample in a very short one is not a peak.
		const length = (/** @type {number} */ i) => Math.max(step / 2,
			Math.min(end, (first + i + 1) * step) - Math.max(start, (first + i) * step));

		this.#rates = sums.map((sum) => sum.slice(0, -1).map((weight, i) => Math.max(0, weight) / length(i)));
		if (page.time)
			clipToCapacity(this.#rates[RUNNING], passes);
		this.draw();
	}

	draw() {
		const width = this.#element.clientWidth, { first, step, buckets } = this.#timeline;
		const context = blankCanvas("#strip canvas", width, this.#lanes.length * LANE);
		const colour = palette();
		const edge = (/** @type {number} */ i) => Math.round((i * width) / buckets);

		find("#lanes").replaceChildren(...this.#lanes.map(({ name, states }, lane) => {
			const tops = this.#rates[0].map((_, i) =>
				states.reduce((sum, state) => sum + this.#rates[state][i], 0));
			const peak = Math.max(...tops);
			const scale = peak && (LANE - 4) / peak, floor = (lane + 1) * LANE - 1;
			const threads = page.time || states[0] !== RUNNING;

			context.fillStyle = colour("hover");
			context.fillRect(0, floor - (LANE - 4), width, LANE - 4);
			for (const state of states) {
				context.fillStyle = colour(STATES[state]);
				this.#rates[state].forEach((rate, i) => {
					context.fillRect(edge(i), floor - tops[i] * scale, edge(i + 1) - edge(i), rate * scale);
					tops[i] -= rate;
				});
			}
			return make("div", { title: threads ? "The most threads in this state at a time" : "" },
				make("span", { className: "caption" },
					`max ${threads ? peak.toFixed(peak < 10 ? 1 : 0) : `${amount(peak * 1e9, false)}/s`}`),
				swatch(STATES[states[0]]), name);
		}));
		find("#ticks").replaceChildren(
			...tickMarks({ start: first * step, end: (first + buckets) * step }, width));
	}

	showRange({ from, to } = view, shaded = hasRange()) {
		const before = find("#before-range"), after = find("#after-range");

		before.hidden = after.hidden = !shaded;
		before.style.width = `${(100 * from) / this.#timeline.buckets}%`;
		after.style.width = `${100 - (100 * to) / this.#timeline.buckets}%`;
		findInput("#from").value = String(secondsAt(from));
		findInput("#to").value = String(secondsAt(to));
	}

	/**
	 * A click without a drag selects everything again.
	 * @param {number} one edge, in buckets
	 * @param {number} other
	 */
	#between(one, other) {
		const [from, to] = [Math.min(one, other), Math.max(one, other)]
			.map((edge) => Math.max(0, Math.min(INITIAL.to, Math.round(edge))));

		return from < to ? { from, to } : { from: INITIAL.from, to: INITIAL.to };
	}

	/** @param {PointerEvent} down */
	#drag(down) {
		const { left, width } = this.#element.getBoundingClientRect();
		const edge = (/** @type {PointerEvent} */ event) =>
			((event.clientX - left) / width) * this.#timeline.buckets;
		let range = this.#between(0, 0);

		if (down.button)
			return;
		this.#element.setPointerCapture(down.pointerId);
		this.#element.onpointermove = (event) => {
			range = this.#between(edge(down), edge(event));
			this.showRange({ ...view, ...range }, true);
		};
		this.#element.onpointerup = this.#element.onpointercancel = (event) => {
			this.#element.onpointermove = this.#element.onpointerup = null;
			find("#range-fault").textContent = "";
			if (event.type === "pointerup")
				change(range);
			this.showRange();
		};
	}

	/** A range that makes no sense stays as it was typed: its other end may be about to change. */
	#onTyped() {
		const range = rangeOf(findInput("#from").valueAsNumber, findInput("#to").valueAsNumber);

		find("#range-fault").textContent = typeof range === "string" ? range : "";
		if (typeof range !== "string") {
			change(range);
			this.showRange();
		}
	}
}
