// SPDX-License-Identifier: GPL-2.0-only
// Unpacks what html.c wrote: one profile, or two to compare.

import { find } from "./dom.js";

/**
 * @typedef {"cpu" | "offcpu" | "wall"} Mode
 *
 * @typedef {object} Dimension as struct profile_dimension
 * @property {string} name
 * @property {boolean} ofTask its value is the same in all of a task's samples
 * @property {boolean} groups
 * @property {string | null} prefix
 * @property {string | null} menu
 * @property {string[]} choices
 *
 * @typedef {Record<string, string>} Values by the name of a dimension
 * @typedef {{values: Values, ns: number[]}} Thread with its time in each of STATES
 * @typedef {{values: Values, thread: Thread | undefined}} Task a thread under one name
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
 * @property {{path: string, title: string, ns: number}[]} throttled
 * @property {Timeline | null} timeline
 * @property {string[]} strings which the tables of numbers below refer to
 * @property {string} frames
 * @property {string} paths
 * @property {string} tasks
 * @property {string} threads
 * @property {string} places
 * @property {string} cells
 * @property {number} cellCount
 * @property {number} kept how many samples and waits stand for all; 0 if all are here
 *
 * @typedef {object} Timeline times are from the capture's start
 * @property {number} start
 * @property {number} end
 * @property {number} step the length of a bucket
 * @property {number} first the number of the bucket that holds start
 * @property {number} buckets
 *
 * @typedef {object} Page
 * @property {Mode[]} modes
 * @property {Mode} mode
 * @property {string[]} by
 * @property {Dimension[]} dimensions
 * @property {string} event
 * @property {boolean} time whether the event's weights are nanoseconds
 * @property {import("./explained.js").Explained | null} explained
 * @property {Packed[]} profiles
 */

/** In the order of enum kprof_state. */
export const STATES = ["running", "runnable", "sleep", "io", "uninterruptible", "stopped", "waiting"];
export const RUNNING = 0;
export const RUNNABLE = 1;

/** As enum profile_frame_kind, then the code in a waker's stack, then enum kprof_runtime. */
export const Kind = {
	GROUP: 0, USER: 1, KERNEL: 2, STATE: 3, GAP: 4, WAKER: 5, WAKER_CODE: 6, PYTHON: 7, JAVA: 8, GO: 9,
};

/** The names of the kinds that are a language runtime's. */
export const RUNTIMES = new Map([[Kind.PYTHON, "Python"], [Kind.JAVA, "Java"], [Kind.GO, "Go"]]);

/** As CELL_* in html_cells.c. */
const Cell = { COUNT: 1, WEIGHT: 2, STEP: 4 };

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
 * Whether a frame names a waker, or is in its stack.
 * @param {number} frame
 */
export function isWakers(frame) {
	return allFrames[frame].kind === Kind.WAKER || allFrames[frame].kind === Kind.WAKER_CODE;
}

const DIGITS = new Uint8Array(128);

[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"]
	.forEach((digit, i) => (DIGITS[digit.charCodeAt(0)] = i));

/** Reads the numbers of packer_number() in html_pack.h. */
class Numbers {
	/** @param {string} text */
	constructor(text) {
		this.text = text;
		this.at = 0;
	}

	next() {
		let value = 0;

		for (let scale = 1; ; scale *= 32) {
			const digit = DIGITS[this.text.charCodeAt(this.at++)];

			value += (digit & 31) * scale;
			if (!(digit & 32))
				return value;
		}
	}

	/**
	 * @template Item
	 * @param {(next: () => number) => Item} read takes the numbers of one item
	 */
	items(read) {
		const items = [], next = () => this.next();

		while (this.at < this.text.length)
			items.push(read(next));
		return items;
	}
}

/**
 * All that filters and groups ask of a sample.
 * @typedef {object} Place
 * @property {Task} task
 * @property {number} state
 * @property {boolean} idle the thread was waiting for work
 * @property {Values} values its task's too
 * @property {boolean} before it is in the first of two profiles
 */

/** @type {Place[]} */
export const places = [];
/** @type {Thread[]} of each profile, the busiest first */
export const allThreads = [];

const cellCount = page.profiles.reduce((sum, profile) => sum + profile.cellCount, 0);

/**
 * The frames of stack i, the root first, are in the pool from starts[i] up to starts[i + 1]. If it is
 * a wait's, waiters[i] is the frame of the function that waited, and otherwise -1.
 */
export const stacks = {
	count: 0,
	starts: new Uint32Array(cellCount + 1),
	waiters: new Int32Array(cellCount),
	pool: new Uint32Array(1 << 20),
};

/**
 * What a stack weighs in a place, spread evenly over the buckets from first up to end. There may
 * be millions, so they are columns and not objects. They are in order of stack.
 */
export const cells = {
	count: 0,
	stack: new Uint32Array(cellCount),
	place: new Uint32Array(cellCount),
	first: new Uint16Array(cellCount),
	end: new Uint16Array(cellCount),
	weight: new Float64Array(cellCount),
};

/**
 * Returns a function that goes on by some paths, and adds the one that it comes to as a stack.
 * @param {Packed} profile
 */
function readPaths({ frames, strings, paths }) {
	const ids = new Numbers(frames).items((next) => frameId(strings[next()], next()));
	const numbers = new Numbers(paths);
	/** @type {number[]} */
	const trail = [];
	let depth = 0, wakerDepth = Infinity, waiter = -1;

	return (/** @type {number} */ steps) => {
		const start = stacks.starts[stacks.count];

		while (steps--) {
			depth = numbers.next();

			const frame = ids[numbers.next()], { name, kind } = allFrames[frame];

			waiter = kind === Kind.STATE ? ids[numbers.next()] : -1;
			if (depth <= wakerDepth)
				wakerDepth = kind === Kind.WAKER ? depth : Infinity;
			trail[depth - 1] = depth > wakerDepth && kind !== Kind.WAKER && kind !== Kind.STATE ?
				frameId(name, Kind.WAKER_CODE) : frame;
		}
		if (start + depth > stacks.pool.length) {
			const larger = new Uint32Array(4 * (start + depth));

			larger.set(stacks.pool);
			stacks.pool = larger;
		}
		for (let i = 0, { pool } = stacks; i < depth; i++)
			pool[start + i] = trail[i];
		stacks.waiters[stacks.count] = waiter;
		stacks.starts[++stacks.count] = start + depth;
	};
}

/**
 * @param {Packed} profile
 * @param {number} firstPlace
 * @param {number} scale
 */
function readCells(profile, firstPlace, scale) {
	const addStack = readPaths(profile), numbers = new Numbers(profile.cells);
	const start = cells.count;

	cells.count += profile.cellCount;
	for (let i = start, weight = 0; i < cells.count; i++) {
		const head = numbers.next(), step = Math.floor(head / Cell.STEP);

		if (step || i === start)
			addStack(step);
		cells.stack[i] = stacks.count - 1;
		cells.place[i] = firstPlace + numbers.next();
		cells.first[i] = numbers.next();
		cells.end[i] = cells.first[i] + (head & Cell.COUNT ? numbers.next() : 1);
		if (head & Cell.WEIGHT)
			weight = numbers.next();
		cells.weight[i] = weight * scale;
	}
}

page.profiles.forEach((profile, side) => {
	const { strings } = profile, before = compared && side === 0;
	/** Reads what packer_values() in html.c wrote. */
	const readValues = (/** @type {() => number} */ next, /** @type {Task | undefined} */ task) => {
		const values = { ...task?.values };

		for (const { name, ofTask } of page.dimensions) {
			if (ofTask === !task)
				values[name] = strings[next() - 1] ?? String(next());
		}
		return values;
	};
	const threads = new Numbers(profile.threads).items((next) => ({
		values: readValues(next, undefined),
		ns: STATES.map((state) => (state === "waiting" ? 0 : next())),
	}));
	const tasks = new Numbers(profile.tasks).items((next) =>
		({ values: readValues(next, undefined), thread: threads[next() - 1] }));

	readCells(profile, places.length, before ? page.profiles[1].duration / profile.duration : 1);
	new Numbers(profile.places).items((next) => {
		const task = tasks[next()];

		return places.push({ task, state: next(), idle: next() > 0, values: readValues(next, task), before });
	});
	threads.forEach((thread) => allThreads.push(thread));
});

export const threadsById = new Map(allThreads.map((thread) => [thread.values.tid, thread]));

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
