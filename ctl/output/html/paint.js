// SPDX-License-Identifier: GPL-2.0-only
// What a frame's colours and words say.

import { Kind, RUNTIMES, STATES, allFrames, compared, isTime, isWakers } from "./data.js";
import { make, swatch } from "./dom.js";
import { amount, growth, percent, signedAmount } from "./format.js";
import { view } from "./view.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */

const hasWakers = allFrames.some(({ kind }) => kind === Kind.WAKER);
const runtimes = [...RUNTIMES].filter(([kind]) => allFrames.some((frame) => frame.kind === kind))
	.map(([, name]) => name).join(" or ");

/**
 * The colours of a frame's time on a CPU and off it.
 * @param {number} frame
 */
export function coloursOf(frame) {
	const { name, kind } = allFrames[frame] ?? { name: "", kind: Kind.GROUP };
	const state = name.slice(1, -1);

	switch (kind) {
	case Kind.USER:
		return ["user", "user-waiting"];
	case Kind.PYTHON:
	case Kind.JAVA:
	case Kind.GO:
		return ["runtime", "runtime-waiting"];
	case Kind.KERNEL:
		return ["kernel", "kernel-waiting"];
	case Kind.STATE:
		return Array(2).fill(STATES.includes(state) ? state : "waiting");
	case Kind.GAP:
		return ["gap", "gap"];
	case Kind.WAKER:
	case Kind.WAKER_CODE:
		return ["waker", "waker"];
	default:
		return ["group", "group"];
	}
}

/** @param {import("./query.js").Pair} pair */
export function changeColour({ a, b }) {
	return Math.abs(b - a) <= 0.01 * a ? "same" : b > a ? "grew" : "shrank";
}

/**
 * What to fill a frame with if a search finds it. That of a waker keeps some of its own colour.
 * @param {TreeNode} node
 */
export function matchedLayers({ frame }) {
	const waker = !compared && isWakers(frame);

	return [
		{ colour: "match", from: 0, to: waker ? 0.25 : 1, alpha: 1 },
		{ colour: "waker", from: waker ? 0.25 : 1, to: 1, alpha: 1 },
	];
}

/**
 * What to fill a frame with. A layer covers its width from one share of it to another.
 * @param {TreeNode} node
 * @returns {{colour: string, from: number, to: number, alpha: number}[]}
 */
export function layersOf({ frame, a, b }) {
	if (compared) {
		// A threefold change gets the full colour. The square root keeps a 10% change visible.
		const alpha = Math.min(1, (2 * Math.abs(b - a)) / (a + b)) ** 0.7;

		return [
			{ colour: "same", from: 0, to: 1, alpha: 1 },
			{ colour: changeColour({ a, b }), from: 0, to: 1, alpha },
		];
	}

	const [on, off] = coloursOf(frame);
	const share = a / (a + b);
	// A shade for each function sets neighbours apart.
	const alpha = 1 - (Math.imul(frame + 1, 0x9e3779b1) >>> 29) * 0.03;

	if (on === off)
		return [{ colour: on, from: 0, to: 1, alpha: 1 }];
	return [{ colour: on, from: 0, to: share, alpha }, { colour: off, from: share, to: 1, alpha }];
}

export function legend() {
	const on = [["user", "user"], ["kernel", "kernel"]];
	const off = [["user-waiting", "user, waiting"], ["kernel-waiting", "kernel, waiting"]];

	if (runtimes) {
		on.unshift(["runtime", runtimes]);
		off.unshift(["runtime-waiting", `${runtimes}, waiting`]);
	}

	const items = compared ? [["grew", "grew"], ["same", "the same"], ["shrank", "shrank"]] : [
		...(view.mode === "offcpu" ? [] : on),
		...(view.mode === "cpu" ? [] : off),
		...(view.mode !== "cpu" && hasWakers ? [["waker", "waker"]] : []),
		["gap", "lost or broken"],
	];

	return items.map(([colour, text]) => make("span", {}, swatch(colour), text));
}

/** @param {import("./query.js").Pair} pair */
export function describeChange({ a, b }, time = isTime(view.mode)) {
	return `${amount(a, time)} → ${amount(b, time)} (${signedAmount(b - a, time)}, ${growth(a, b)})`;
}

/**
 * @param {TreeNode} node
 * @param {TreeNode} root
 * @param {TreeNode} zoomed
 * @returns {string[]} its figures, the main ones first
 */
export function describe(node, root, zoomed) {
	const time = isTime(view.mode);
	const self = node.children.reduce((rest, child) => rest - child.width, node.width);
	const kind = allFrames[node.frame]?.kind;
	const code = kind === Kind.USER ? "user" : kind === Kind.KERNEL ? "kernel" : RUNTIMES.get(kind);
	const lines = [
		compared ? describeChange(node) : amount(node.width, time),
		`${percent(node.width, root.width)} of all`,
	];

	if (zoomed !== root && node.depth > zoomed.depth)
		lines.push(`${percent(node.width, zoomed.width)} of the zoomed frame`);
	if (!compared && view.mode === "wall")
		lines.push(`${amount(node.a)} on a CPU, ${amount(node.b)} off`);
	if (!compared && code && !view.callers)
		lines.push(`${amount(self, time)} in itself`);
	if (code)
		lines.push(`${code} code`);
	if (kind === Kind.WAKER_CODE)
		lines.push("the waker's code; the time is that of the thread it woke");
	return lines;
}
