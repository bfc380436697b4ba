// SPDX-License-Identifier: GPL-2.0-only
// Unpacks what html.c wrote: one profile, or two to compare.

import { find } from "./dom.js";

/**
 * @typedef {"cpu" | "offcpu" | "wall"} Mode
 *
 * @typedef {object} Thread
 * @property {string} comm
 * @property {string} process
 * @property {string} cgroup
 * @property {number} pid
 * @property {number} tid
 * @property {number[]} ns for each of STATES
 *
 * @typedef {Omit<Thread, "ns"> & {thread: Thread | undefined}} Task a thread under one name
 *
 * @typedef {object} Packed
 * @property {string} name
 * @property {string} hostname
 * @property {string} release
 * @property {string} command
 * @property {number} files
 * @property {number} date in milliseconds
 * @property {number} duration
 * @property {number} samples
 * @property {number} waits
 * @property {number} userStacks
 * @property {number} wholeStacks
 * @property {number} lostRecords
 * @property {number} lostNs
 * @property {boolean} estimated some threads' totals are from samples
 * @property {{text: string, warning: boolean}[]} notes
 * @property {{path: string, ns: number}[]} throttled
 * @property {Timeline | null} timeline
 * @property {string[]} strings which the tables of numbers below refer to
 * @property {string} frames
 * @property {string} paths
 * @property {string} tasks
 * @property {string} threads
 * @property {string} rows
 *
 * @typedef {object} Timeline times are from the capture's start
 * @property {number} start
 * @property {number} end
 * @property {number} step the length of a bucket
 * @property {number} first the number of the bucket that holds start
 * @property {number} buckets
 * @property {string} spans
 *
 * @typedef {object} Page
 * @property {Mode[]} modes
 * @property {Mode} mode
 * @property {string[]} by
 * @property {string} event
 * @property {boolean} time whether the event's weights are nanoseconds
 * @property {Packed[]} profiles
 */

/** In the order of enum kprof_state. */
export const STATES = ["running", "runnable", "sleep", "io", "uninterruptible", "stopped", "waiting"];
export const RUNNING = 0;
export const RUNNABLE = 1;

/** As enum profile_frame_kind. */
export const Kind = { GROUP: 0, USER: 1, KERNEL: 2, STATE: 3, GAP: 4, WAKER: 5 };

/** @type {Page} */
export const page = JSON.parse(find("#data").textContent ?? "");
export const compared = page.profiles.length === 2;
export const timeline = compared ? null : page.profiles[0].timeline;

/** @type {{name: string, kind: number}[]} */
export const allFrames = [];
/** @type {Map<string, number>[]} */
const frameIds = Object.values(Kind).map(() => new Map());

/**
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} create
 */
export function lookUp(map, key, create) {
	let value = map.get(key);

	if (value === undefined)
		map.set(key, (value = create()));
	return value;
}

/**
 * @param {string} name
 * @param {number} kind
 */
export function frameId(name, kind) {
	return lookUp(frameIds[kind], name, () => allFrames.push({ name, kind }) - 1);
}

/**
 * Reads the numbers of put_number() in html.c.
 * @param {string} text
 */
function unpack(text) {
	const numbers = new Float64Array(text.length);
	let count = 0, value = 0, scale = 1;

	for (let i = 0; i < text.length; i++) {
		const code = text.charCodeAt(i);

		value += (code & 31) * scale;
		scale *= 32;
		if (code < 64) {
			numbers[count++] = value;
			value = 0;
			scale = 1;
		}
	}
	return numbers.subarray(0, count);
}

/**
 * @template Item
 * @param {string} text
 * @param {(next: () => number) => Item} read takes the numbers of one item
 */
function readTable(text, read) {
	const numbers = unpack(text), items = [];
	let i = 0;
	const next = () => numbers[i++];

	while (i < numbers.length)
		items.push(read(next));
	return items;
}

/**
 * All samples that agree in everything but their time.
 * @typedef {object} Row
 * @property {Task} task
 * @property {number} cpu -1 if unknown
 * @property {string} policy
 * @property {number} state
 * @property {Stack} stack
 * @property {number} weight
 * @property {boolean} before it is of the first of two profiles
 *
 * @typedef {{id: number, start: number, length: number}} Stack frames in stackPool, root first
 */

/** @type {Row[]} */
export const rows = [];
/** @type {Task[]} */
export const allTasks = [];
/** @type {Thread[]} of each profile, the busiest first */
export const allThreads = [];
export let stackPool = new Uint32Array(1 << 16);
let poolUsed = 0, stackCount = 0;

/**
 * @param {Float64Array} paths for each, the distance back to its parent and its frame
 * @param {number[]} ids of the profile's frames
 * @param {number} path
 * @returns {Stack}
 */
function flatten(paths, ids, path) {
	const start = poolUsed;

	for (; path; path -= paths[2 * path]) {
		if (poolUsed === stackPool.length) {
			const larger = new Uint32Array(2 * poolUsed);

			larger.set(stackPool);
			stackPool = larger;
		}
		stackPool[poolUsed++] = ids[paths[2 * path + 1]];
	}
	stackPool.subarray(start, poolUsed).reverse();
	return { id: stackCount++, start, length: poolUsed - start };
}

/**
 * @param {Packed} profile
 * @param {boolean} before
 */
function addProfile(profile, before) {
	const { strings } = profile;
	const scale = before && profile.duration ? page.profiles[1].duration / profile.duration : 1;
	const paths = unpack(profile.paths);
	const ids = readTable(profile.frames, (next) => frameId(strings[next()], next()));
	const identity = (/** @type {() => number} */ next) => ({
		comm: strings[next()],
		process: strings[next()],
		cgroup: strings[next()],
		pid: next(),
		tid: next(),
	});
	const threads = readTable(profile.threads, (next) =>
		Object.assign(identity(next), { ns: STATES.map((state) => (state === "waiting" ? 0 : next())) }));
	const tasks = readTable(profile.tasks, (next) =>
		Object.assign(identity(next), { thread: threads[next() - 1] }));
	/** @type {Map<number, Stack>} */
	const stacks = new Map();
	const stackAt = (/** @type {number} */ path) => lookUp(stacks, path, () => flatten(paths, ids, path));

	readTable(profile.rows, (next) => rows.push({
		task: tasks[next()],
		cpu: next() - 1,
		policy: strings[next()],
		state: next(),
		stack: stackAt(next()),
		weight: next() * scale,
		before,
	}));
	tasks.forEach((task) => allTasks.push(task));
	threads.forEach((thread) => allThreads.push(thread));
}

page.profiles.forEach((profile, i) => addProfile(profile, compared && i === 0));

const spans = unpack(timeline?.spans ?? "");

/**
 * A span is some of a row's weight, spread evenly over buckets from first up to end.
 * @param {(row: number, first: number, end: number, weight: number) => void} visit
 */
export function eachSpan(visit) {
	for (let i = 0, weight = 0; i < spans.length; i += 4) {
		weight = spans[i + 3] || weight;
		visit(spans[i], spans[i + 1], spans[i + 1] + spans[i + 2], weight);
	}
}

/** @param {Mode} mode */
export function isTime(mode) {
	return mode !== "cpu" || page.time;
}

/**
 * @param {number} state
 * @param {Mode} mode
 */
export function inMode(state, mode) {
	return mode === "wall" || (mode === "cpu") === (state === RUNNING);
}
