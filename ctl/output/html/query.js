// SPDX-License-Identifier: GPL-2.0-only
// Sums the rows that the view lets through.

import { Kind, RUNNING, STATES, allFrames, allTasks, allThreads, compared } from "./data.js";
import { eachSpan, frameId, inMode, lookUp, page, rows, stackPool } from "./data.js";
import { hasRange, view } from "./view.js";

/**
 * @typedef {import("./data.js").Row} Row
 * @typedef {import("./data.js").Task} Task
 * @typedef {import("./data.js").Thread} Thread
 *
 * A weight in two parts: on and off a CPU or, when comparing, before and after.
 * @typedef {{a: number, b: number}} Pair
 *
 * One line of folded output.
 * @typedef {Pair & {group: number[], stack: import("./data.js").Stack}} Entry
 */

/** @param {Pair} pair */
export function widthOf({ a, b }) {
	return !compared || view.width === "both" ? a + b : view.width === "before" ? a : b;
}

/**
 * Thread IDs mean nothing from one recording to another.
 * @param {Task | Thread} task
 */
export function threadKey(task) {
	return compared ? task.comm : String(task.tid);
}

/**
 * @param {Task | Thread} task
 * @param {Thread | undefined} totals
 */
function taskPasses(task, totals) {
	return (!view.cgroup || `${task.cgroup}/`.startsWith(view.cgroup.replace(/\/?$/, "/"))) &&
		(!view.process || task.process === view.process) &&
		(!view.thread || threadKey(task) === view.thread) &&
		(!view.active || totals?.ns[RUNNING] !== 0);
}

/** Says of each row whether it passes all filters but the range. */
export function filterRows() {
	const tasks = new Set(allTasks.filter((task) => taskPasses(task, task.thread)));

	return rows.map((row) => tasks.has(row.task) &&
		(!view.cpu || row.cpu === Number(view.cpu)) &&
		(!view.state || STATES[row.state] === view.state));
}

/**
 * What each row that passes weighs within the range.
 * @param {boolean[]} passes
 */
export function weighRows(passes) {
	const weights = new Float64Array(rows.length);

	if (!hasRange())
		return weights.map((_, i) => (passes[i] ? rows[i].weight : 0));
	eachSpan((row, first, end, weight) => {
		const overlap = Math.min(end, view.to) - Math.max(first, view.from);

		if (passes[row] && overlap > 0)
			weights[row] += (weight * overlap) / (end - first);
	});
	return weights;
}

/**
 * @param {Pair} pair
 * @param {Row} row
 * @param {number} weight
 */
function addRow(pair, row, weight) {
	if (compared ? row.before : row.state === RUNNING)
		pair.a += weight;
	else
		pair.b += weight;
}

/**
 * @param {Float64Array} weights
 * @param {import("./data.js").Mode} mode
 */
export function modeTotal(weights, mode) {
	const total = { a: 0, b: 0 };

	rows.forEach((row, i) => inMode(row.state, mode) && addRow(total, row, weights[i]));
	return total;
}

/**
 * The frames of --by.
 * @type {Record<string, (row: Row) => string>}
 */
const GROUP_NAMES = {
	cgroup: (row) => row.task.cgroup,
	process: (row) => row.task.process,
	thread: (row) => row.task.comm,
	pid: (row) => `[PID-${row.task.pid}]`,
	tid: (row) => `[TID-${row.task.tid}]`,
	cpu: (row) => `[CPU-${row.cpu < 0 ? "?" : row.cpu}]`,
	sched: (row) => `[${row.policy}]`,
};

/** @param {Float64Array} weights */
export function foldRows(weights) {
	/** @typedef {{frames: number[], entries: Map<number, Entry>}} Group */
	/** @type {Map<string, Group>} */
	const groups = new Map();
	/** @type {Map<Task, Map<string, Group[]>>} saves naming the group of every row */
	const known = new Map();

	const nameGroup = (/** @type {Row} */ row) => {
		// Lost time that is nobody's stands by itself.
		const alone = !row.task.tid && allFrames[stackPool[row.stack.start]].name === "[lost]";
		const frames = alone ? [] : view.by.map((by) => frameId(GROUP_NAMES[by](row), Kind.GROUP));

		return lookUp(groups, frames.join(), () => ({ frames, entries: new Map() }));
	};

	rows.forEach((row, i) => {
		if (!weights[i] || !inMode(row.state, view.mode))
			return;

		const byCpu = lookUp(lookUp(known, row.task, () => new Map()), row.policy, () => []);
		const { frames, entries } = (byCpu[row.cpu + 1] ??= nameGroup(row));
		const fresh = () => ({ a: 0, b: 0, group: frames, stack: row.stack });

		addRow(lookUp(entries, row.stack.id, fresh), row, weights[i]);
	});
	return [...groups.values()].flatMap((group) => [...group.entries.values()]);
}

/**
 * Each stack counts once, however many of its frames match.
 * @param {Entry[]} entries
 * @param {boolean[]} matches
 */
export function matchedTotal(entries, matches) {
	const total = { a: 0, b: 0 };

	for (const { group, stack, a, b } of entries) {
		let found = group.some((frame) => matches[frame]);

		for (let i = 0; i < stack.length && !found; i++)
			found = matches[stackPool[stack.start + i]];
		if (found) {
			total.a += a;
			total.b += b;
		}
	}
	return total;
}

/**
 * Recursion counts once in a total, and a waker's functions spent none of the time.
 * @param {Entry[]} entries
 */
export function functionTotals(entries) {
	const sums = new Float64Array(4 * allFrames.length);
	const lastSeen = new Int32Array(allFrames.length).fill(-1);
	const ends = Uint8Array.from(allFrames, ({ kind }) => +(kind === Kind.STATE || kind === Kind.WAKER));

	entries.forEach(({ stack, a, b }, entry) => {
		let leaf = -1;

		for (let i = stack.start; i < stack.start + stack.length && !ends[stackPool[i]]; i++) {
			leaf = stackPool[i];
			if (lastSeen[leaf] !== entry) {
				lastSeen[leaf] = entry;
				sums[4 * leaf] += a;
				sums[4 * leaf + 1] += b;
			}
		}
		if (leaf >= 0) {
			sums[4 * leaf + 2] += a;
			sums[4 * leaf + 3] += b;
		}
	});
	return [...allFrames.keys()].filter((frame) => lastSeen[frame] >= 0).map((frame) => ({
		frame,
		total: { a: sums[4 * frame], b: sums[4 * frame + 1] },
		self: { a: sums[4 * frame + 2], b: sums[4 * frame + 3] },
	}));
}

/**
 * Exact totals know nothing of ranges, CPUs and states, so those take the samples' word, provided
 * that there are samples of both kinds of time.
 * @param {Float64Array} weights
 */
export function threadTotals(weights) {
	const [{ estimated, waits }] = page.profiles;
	const narrowed = hasRange() || view.cpu !== "" || view.state !== "";

	if (!narrowed || !waits || !page.modes.includes("wall")) {
		const basis = estimated ? "estimated from samples" : "exact";

		return {
			threads: allThreads.filter((thread) => taskPasses(thread, thread)),
			basis: narrowed ? `${basis}, for the whole recording` : basis,
		};
	}

	const sampled = /** @type {Map<Thread, Thread>} */ (new Map());

	rows.forEach(({ task: { thread }, state }, i) => {
		if (thread && weights[i])
			lookUp(sampled, thread, () => ({ ...thread, ns: STATES.map(() => 0) })).ns[state] += weights[i];
	});
	return { threads: [...sampled.values()], basis: "estimated from the selected samples" };
}
