// SPDX-License-Identifier: GPL-2.0-only
// The call tree. A node finds its children when first asked, so the cost follows what is visible.

import { Kind, RUNTIMES, allFrames, compared, stacks } from "./data.js";
import { Entries, widthOf } from "./query.js";
import { view } from "./view.js";

/**
 * What the nodes of a tree share. Each owns a run of order[], which it sorts by child.
 * @typedef {object} Shared
 * @property {Entries} entries
 * @property {Uint32Array} order
 * @property {Int32Array} frames scratch: the frame at each place of the run that is being sorted
 * @property {Uint32Array} slots scratch, zero between uses: for each frame, its child's number + 1
 */

/**
 * Finds each entry's frame at one depth, or -1 past its end. Groups stay on top when callers come
 * first. The loop does nothing else, so that its cache misses overlap.
 * @param {Shared} shared
 * @param {Uint32Array} run
 * @param {number} depth
 */
function findFrames({ entries: { group, groupDepth, stack }, frames }, run, depth) {
	const { starts, pool } = stacks, { callers } = view;

	for (let at = 0; at < run.length; at++) {
		const entry = run[at], i = depth - groupDepth[entry];
		const start = starts[stack[entry]], end = starts[stack[entry] + 1];

		if (i < 0)
			frames[at] = group[entry][depth];
		else
			frames[at] = i < end - start ? pool[callers ? end - 1 - i : start + i] : -1;
	}
}

/**
 * The widest first, but on a CPU before off it: warm frames then line up down the left.
 * @param {TreeNode} x
 * @param {TreeNode} y
 */
function byPlace(x, y) {
	return (compared ? 0 : y.a / y.width - x.a / x.width) || y.width - x.width || x.frame - y.frame;
}

export class TreeNode {
	a = 0;
	b = 0;
	width = 0;
	/** How much of the root's width lies to its left. */
	left = 0;
	#shared;
	#start = 0;
	#count = 0;
	/** @type {TreeNode[] | undefined} */
	#children;

	/**
	 * @param {Shared} shared
	 * @param {TreeNode | null} parent
	 * @param {number} frame -1 for the root
	 */
	constructor(shared, parent, frame) {
		this.#shared = shared;
		this.parent = parent;
		this.frame = frame;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
	}

	static rootOf(entries = new Entries(0)) {
		const order = new Uint32Array(entries.count), slots = new Uint32Array(allFrames.length);
		const root = new TreeNode({ entries, order, frames: new Int32Array(entries.count), slots }, null, -1);

		for (let entry = 0; entry < entries.count; entry++) {
			order[entry] = entry;
			root.#add(entry);
		}
		root.width = widthOf(root);
		return root;
	}

	/** @param {number} entry */
	#add(entry) {
		this.#count++;
		this.a += this.#shared.entries.a[entry];
		this.b += this.#shared.entries.b[entry];
	}

	/** A counting sort of this node's run. The entries that end here come last. */
	#split() {
		const { order, frames, slots } = this.#shared;
		const run = order.slice(this.#start, this.#start + this.#count);
		/** @type {TreeNode[]} */
		const found = [];
		let end = this.#start;

		findFrames(this.#shared, run, this.depth);
		for (let i = 0; i < run.length; i++) {
			if (frames[i] < 0)
				continue;
			slots[frames[i]] ||= found.push(new TreeNode(this.#shared, this, frames[i]));
			found[slots[frames[i]] - 1].#add(run[i]);
		}
		for (const child of found)
			child.#start = end += child.#count;
		for (let i = run.length - 1; i >= 0; i--)
			order[frames[i] < 0 ? end++ : --found[slots[frames[i]] - 1].#start] = run[i];
		for (const child of found) {
			slots[child.frame] = 0;
			child.width = widthOf(child);
		}

		const children = found.filter((child) => child.width).sort(byPlace);
		let left = this.left;

		for (const child of children) {
			child.left = left;
			left += child.width;
		}
		return children;
	}

	/** @returns {TreeNode[]} */
	get children() {
		return (this.#children ??= this.#split());
	}

	get name() {
		return this.parent ? allFrames[this.frame].name : "all";
	}

	/** Tells it from its siblings: the kernel and a program may each have a memcpy. */
	get key() {
		const kind = allFrames[this.frame]?.kind;
		const owner = kind === Kind.KERNEL ? "kernel" : RUNTIMES.get(kind);

		return owner ? `${this.name} [${owner}]` : this.name;
	}

	/** The nodes from the root down to this one. */
	get lineage() {
		/** @type {TreeNode[]} */
		const nodes = [this];

		for (let node = this.parent; node; node = node.parent)
			nodes.push(node);
		return nodes.reverse();
	}

	/** The entries that pass through it. */
	get run() {
		return this.#shared.order.subarray(this.#start, this.#start + this.#count);
	}

	get path() {
		return this.lineage.slice(1).map((node) => node.key);
	}

	/**
	 * Follows a path as far as it exists.
	 * @param {string[]} path
	 */
	descend(path) {
		/** @type {TreeNode} */
		let node = this;

		for (const key of path) {
			const child = node.children.find((other) => other.key === key);

			if (!child)
				break;
			node = child;
		}
		return node;
	}
}
