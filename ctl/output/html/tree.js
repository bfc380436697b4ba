// SPDX-License-Identifier: GPL-2.0-only
// The call tree. A node finds its children when first asked, so the cost follows what is visible.

import { allFrames, compared, stackPool } from "./data.js";
import { widthOf } from "./query.js";
import { view } from "./view.js";

/** @typedef {import("./query.js").Entry} Entry */

/**
 * Returns -1 past the entry's end. Groups stay on top when callers come first.
 * @param {Entry} entry
 * @param {number} depth
 */
function frameAt({ group, stack }, depth) {
	const i = depth - group.length;

	if (i < 0)
		return group[depth];
	if (i >= stack.length)
		return -1;
	return stackPool[stack.start + (view.callers ? stack.length - 1 - i : i)];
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
	/** @type {Entry[]} */
	#entries = [];
	/** @type {TreeNode[] | undefined} */
	#children;

	/**
	 * @param {TreeNode | null} parent
	 * @param {number} frame -1 for the root
	 */
	constructor(parent, frame) {
		this.parent = parent;
		this.frame = frame;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
	}

	/** @param {Entry[]} entries */
	static rootOf(entries) {
		const root = new TreeNode(null, -1);

		for (const entry of entries)
			root.#add(entry);
		return root;
	}

	/** @param {Entry} entry */
	#add(entry) {
		this.#entries.push(entry);
		this.a += entry.a;
		this.b += entry.b;
		this.width += widthOf(entry);
	}

	#split() {
		/** @type {Map<number, TreeNode>} */
		const found = new Map();

		for (const entry of this.#entries) {
			const frame = frameAt(entry, this.depth);
			let child = found.get(frame);

			if (frame < 0)
				continue;
			if (!child)
				found.set(frame, (child = new TreeNode(this, frame)));
			child.#add(entry);
		}
		this.#entries = [];

		const children = [...found.values()].filter((child) => child.width).sort(byPlace);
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

	/** The nodes from the root down to this one. */
	get lineage() {
		/** @type {TreeNode[]} */
		const nodes = [this];

		for (let node = this.parent; node; node = node.parent)
			nodes.push(node);
		return nodes.reverse();
	}

	get path() {
		return this.lineage.slice(1).map((node) => node.name);
	}

	/**
	 * Follows a path as far as it exists.
	 * @param {string[]} path
	 */
	descend(path) {
		/** @type {TreeNode} */
		let node = this;

		for (const name of path) {
			const child = node.children.find((other) => other.name === name);

			if (!child)
				break;
			node = child;
		}
		return node;
	}
}
