// SPDX-License-Identifier: GPL-2.0-only
// Sums the cells that the view lets through.

import { Kind, RUNNING, STATES, allFrames, allThreads, cells, compared } from "./data.js";
import { frameId, inMode, lookUp, page, places, stacks } from "./data.js";
import { FILTERS, chosen, hasRange, view } from "./view.js";

/**
 * @typedef {import("./data.js").Place} Place
 * @typedef {import("./data.js").Values} Values
 * @typedef {import("./data.js").Thread} Thread
 *
 * A weight in two parts: on and off a CPU or, when comparing, before and after.
 * @typedef {{a: number, b: number}} Pair
 */

/** The lines of folded output, as columns: each has a group's frames, a stack and a Pair. */
export class Entries {
	count = 0;
	/** @type {number[][]} */
	group = [];

	/** @param {number} most */
	constructor(most) {
		this.groupDepth = new Uint8Array(most);
		this.stack = new Uint32Array(most);
		this.a = new Float64Array(most);
		this.b = new Float64Array(most);
	}
}

/** @param {Pair} pair */
export function widthOf({ a, b }) {
	return !compared || view.width === "both" ? a + b : view.width === "before" ? a : b;
}

/**
 * Thread IDs mean nothing from one recording to another.
 * @param {Values} values
 */
export function threadKey({ thread, tid }) {
	return compared ? thread : tid;
}

/**
 * @param {string} cgroup
 * @param {string} top of a subtree
 */
export function isBelow(cgroup, top) {
	return `${cgroup}/`.startsWith(top.replace(/\/?$/, "/"));
}

/**
 * The filters that do not simply compare a value with what was chosen.
 * @type {Record<string, (values: Values, choice: string) => boolean>}
 */
const MATCHES = {
	cgroup: ({ cgroup }, top) => isBelow(cgroup, top),
	thread: (values, key) => threadKey(values) === key,
};

/**
 * Returns a test of those filters that are set.
 * @param {typeof FILTERS} filters
 */
function testOf(filters) {
	const names = filters.map(({ name }) => name).filter(chosen);

	return (/** @type {Values} */ values) =>
		names.every((name) => MATCHES[name]?.(values, chosen(name)) ?? values[name] === chosen(name));
}

/** What "Hide idle" hides. In a diff it must be idle on both sides, or the other would look new. */
function findHideable() {
	const kindOf = (/** @type {Place} */ { values, state }) =>
		[values.process, values.thread, values.cause, state].join("\n");
	const working = new Set(compared ? places.filter(({ idle }) => !idle).map(kindOf) : []);

	return places.map((place) => place.idle && !(compared && working.has(kindOf(place))));
}

export const hideable = findHideable();
/** The threads that did nothing but wait for work. */
const idlers = new Set(places.filter(({ idle }) => idle).map(({ task }) => task.thread));

places.filter(({ idle }) => !idle).forEach(({ task }) => idlers.delete(task.thread));

/** Says of each place whether it passes the filters. */
export function filterPlaces() {
	const test = testOf(FILTERS);

	return places.map(({ values }, i) => test(values) && !(view.active && hideable[i]));
}

/** What each place weighs that only "Hide idle" keeps out of the view. */
export function weighHidden() {
	const test = testOf(FILTERS);

	return view.active ? weigh(places.map(({ values }, i) => hideable[i] && test(values))).ofPlaces :
		new Float64Array(places.length);
}

/**
 * What each cell and each place that passes weighs within the range.
 * @param {boolean[]} passes
 */
export function weigh(passes) {
	const ofCells = new Float64Array(cells.count), ofPlaces = new Float64Array(places.length);
	const { place, first, end, weight, count } = cells;
	const [from, to] = hasRange() ? [view.from, view.to] : [0, 0xffff];

	for (let i = 0; i < count; i++) {
		const overlap = Math.min(end[i], to) - Math.max(first[i], from);

		if (overlap > 0 && passes[place[i]]) {
			ofCells[i] = weight[i] * (overlap / (end[i] - first[i]));
			ofPlaces[place[i]] += ofCells[i];
		}
	}
	return { ofCells, ofPlaces };
}

/** @param {Place} place */
function isFirstOfPair({ before, state }) {
	return compared ? before : state === RUNNING;
}

/**
 * @param {Float64Array} weights of the places
 * @param {import("./data.js").Mode} mode
 */
export function modeTotal(weights, mode) {
	const total = { a: 0, b: 0 };

	places.forEach((place, i) => {
		if (inMode(place.state, mode))
			total[isFirstOfPair(place) ? "a" : "b"] += weights[i];
	});
	return total;
}

/**
 * Returns the maker of a dimension's --by frames.
 * @param {string} name
 */
function groupFrames(name) {
	const prefix = page.dimensions.find((dimension) => dimension.name === name)?.prefix ?? null;

	return (/** @type {Place} */ { values }) =>
		frameId(prefix === null ? values[name] : `[${prefix}${values[name]}]`, Kind.GROUP);
}

/**
 * The entries of the mode: one for each group and stack.
 * @param {Float64Array} weights of the cells
 */
export function fold(weights) {
	/** @typedef {{frames: number[], stack: number, entry: number}} Group with its latest entry */
	/** @type {Map<string, Group>} */
	const known = new Map();
	const groupOf = (/** @type {number[]} */ frames) =>
		lookUp(known, frames.join(), () => ({ frames, stack: -1, entry: 0 }));
	const levels = view.by.map(groupFrames);
	const groups = places.map((place) => (!inMode(place.state, view.mode) ? null :
		groupOf(levels.map((frameOf) => frameOf(place)))));
	const ownerless = places.map(({ values }) => values.tid === "0");
	const lost = frameId("[lost]", Kind.GAP), nobody = groupOf([]);
	const entries = new Entries(cells.count);
	const sums = places.map((place) => (isFirstOfPair(place) ? entries.a : entries.b));

	for (let i = 0; i < cells.count; i++) {
		const place = cells.place[i], stack = cells.stack[i];
		let group = groups[place];

		if (!group || !weights[i])
			continue;
		// Lost time that no thread accounts for is in no group.
		if (ownerless[place] && stacks.pool[stacks.starts[stack]] === lost)
			group = nobody;
		if (group.stack !== stack) {
			group.stack = stack;
			group.entry = entries.count++;
			entries.group.push(group.frames);
			entries.groupDepth[group.entry] = group.frames.length;
			entries.stack[group.entry] = stack;
		}
		sums[place][group.entry] += weights[i];
	}
	return entries;
}

/**
 * Each stack counts once, however many of its frames match.
 * @param {Entries} entries
 * @param {Uint32Array} run those to look at
 * @param {boolean[]} matches
 */
export function matchedTotal({ group, stack, a, b }, run, matches) {
	const { starts, pool } = stacks, total = { a: 0, b: 0 };

	for (const entry of matches.includes(true) ? run : []) {
		let found = group[entry].some((frame) => matches[frame]);

		for (let i = starts[stack[entry]]; i < starts[stack[entry] + 1] && !found; i++)
			found = matches[pool[i]];
		if (found) {
			total.a += a[entry];
			total.b += b[entry];
		}
	}
	return total;
}

/**
 * Recursion counts once in a total, and a waker's functions spent none of the time. A wait is the
 * own time of the function that waited, and not of the scheduler.
 * @param {Entries} entries
 */
export function functionTotals({ count, stack, a, b }) {
	const { starts, waiters, pool } = stacks, sums = new Float64Array(4 * allFrames.length);
	const lastSeen = new Int32Array(allFrames.length).fill(-1);
	const ends = Uint8Array.from(allFrames, ({ kind }) => +(kind === Kind.STATE || kind === Kind.WAKER));

	for (let entry = 0; entry < count; entry++) {
		const end = starts[stack[entry] + 1], first = a[entry], second = b[entry];
		let leaf = -1;

		for (let i = starts[stack[entry]]; i < end && !ends[pool[i]]; i++) {
			leaf = pool[i];
			if (lastSeen[leaf] !== entry) {
				lastSeen[leaf] = entry;
				sums[4 * leaf] += first;
				sums[4 * leaf + 1] += second;
			}
		}
		if (waiters[stack[entry]] >= 0 && lastSeen[waiters[stack[entry]]] === entry)
			leaf = waiters[stack[entry]];
		if (leaf >= 0) {
			sums[4 * leaf + 2] += first;
			sums[4 * leaf + 3] += second;
		}
	}
	return [...allFrames.keys()].filter((frame) => lastSeen[frame] >= 0).map((frame) => ({
		frame,
		total: { a: sums[4 * frame], b: sums[4 * frame + 1] },
		self: { a: sums[4 * frame + 2], b: sums[4 * frame + 3] },
	}));
}

/**
 * Exact totals cannot be split by time, CPU or state. Under such a filter they are estimated from
 * the samples, provided that there are samples both on and off CPU.
 * @param {Float64Array} weights of the places
 */
export function threadTotals(weights) {
	const [{ estimated, waits }] = page.profiles;
	const narrowed = hasRange() || FILTERS.some(({ name, ofTask }) => !ofTask && chosen(name));

	if (!narrowed || !waits || !page.modes.includes("wall")) {
		const basis = estimated ? "estimated from samples" : "exact";
		const test = testOf(FILTERS.filter(({ ofTask }) => ofTask));

		return {
			threads: allThreads.filter((thread) => test(thread.values) &&
				!(view.active && idlers.has(thread))),
			basis: narrowed ? `${basis}, for the whole recording` : basis,
		};
	}

	const sampled = /** @type {Map<Thread, Thread>} */ (new Map());

	places.forEach(({ task: { thread }, state }, i) => {
		if (thread && weights[i])
			lookUp(sampled, thread, () => ({ ...thread, ns: STATES.map(() => 0) })).ns[state] += weights[i];
	});
	return { threads: [...sampled.values()], basis: "estimated from the selected samples" };
}
