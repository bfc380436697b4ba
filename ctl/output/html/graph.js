// SPDX-License-Identifier: GPL-2.0-only
// Who waited for whom. The boxes stand in one column, with waiters above their culprits. Each lists
// what it waited for, and an arrow runs beside the column from each such line to the culprit's box.

import { STATES } from "./data.js";
import { find, make } from "./dom.js";
import { explained } from "./explained.js";
import { amount, whole } from "./format.js";
import { linkTo, modeOrNearest } from "./links.js";

const ARROW_HEAD = 9;

/** @typedef {import("./explained.js").Arrow} Arrow */

/** In topological order as far as cycles allow, with the heaviest arrow's boxes on top. */
function boxOrder() {
	const { arrows } = explained.graph, seen = new Set(), lightestFirst = [...arrows].reverse();
	/** @type {number[]} */
	const order = [];
	const visit = (/** @type {number} */ box) => {
		if (seen.has(box))
			return;
		seen.add(box);
		lightestFirst.filter(({ from }) => from === box).forEach(({ to }) => visit(to));
		order.unshift(box);
	};

	for (const { from } of lightestFirst)
		visit(from);
	return order;
}

/** @param {import("./explained.js").Box} box */
function boxFilters({ process, tid }) {
	return tid ? { thread: String(tid) } : { process };
}

/** @param {Arrow} arrow */
function arrowLine({ from, to, cause, object, ns, deadlock }) {
	const { boxes } = explained.graph;
	const wanted = { ...boxFilters(boxes[from]), cause, object, culprit: boxes[to].thread || "[unnamed]" };

	return linkTo({ mode: modeOrNearest("offcpu"), ...wanted }, "#flame",
		make("b", {}, amount(ns)), ` ${cause} ${object}`,
		make("span", { className: "caption" }, ` → ${boxes[to].name}`),
		deadlock ? make("span", { className: "deadlock" }, " deadlock") : "");
}

/**
 * @param {string} tag
 * @param {string} style
 */
function shape(tag, style, outline = "") {
	const { namespaceURI } = find("#graph svg");
	const element = /** @type {SVGElement} */ (document.createElementNS(namespaceURI, tag));

	element.style.cssText = style;
	if (outline)
		element.setAttribute("d", outline);
	return element;
}

/**
 * @param {HTMLElement[]} lines of the arrows
 * @param {HTMLElement[]} headings of the boxes
 */
function drawArrows(lines, headings) {
	const { arrows } = explained.graph, svg = find("#graph svg"), frame = svg.getBoundingClientRect();
	const heaviest = Math.max(1, ...arrows.map(({ ns }) => ns));
	const middle = (/** @type {HTMLElement} */ element) => {
		const { top, height } = element.getBoundingClientRect();

		return top + height / 2 - frame.top;
	};

	svg.replaceChildren();
	arrows.forEach(({ to, state, ns, deadlock }, i) => {
		const start = middle(lines[i]), end = middle(headings[to]);
		const colour = `var(--${deadlock ? "text" : STATES[state]})`;
		// Longer arrows swing wider. A curve goes three quarters of the way to its control points.
		const swing = frame.width * (0.4 + 0.85 * (Math.abs(end - start) / frame.height) ** 0.75);
		const group = shape("g", `color: ${colour}`);

		group.append(
			shape("path", `fill: none; stroke: currentcolor; stroke-width: ${1.5 + (3.5 * ns) / heaviest}px`,
				`M0,${start} C${swing},${start} ${swing},${end} ${ARROW_HEAD},${end}`),
			shape("path", "fill: currentcolor", `M0,${end} l${ARROW_HEAD + 2},-6 v12 z`));
		lines[i].onmouseenter = lines[i].onfocus = () => group.classList.add("pointed");
		lines[i].onmouseleave = lines[i].onblur = () => group.classList.remove("pointed");
		svg.append(group);
	});
}

export function showGraph() {
	const { boxes, arrows, arrowCount } = explained.graph, lines = arrows.map(arrowLine);
	const headings = boxes.map((box) => make("h3", {},
		box.outside ? box.name :
		linkTo({ mode: modeOrNearest("wall"), active: false, ...boxFilters(box) }, "#flame", box.name),
		make("span", { className: "caption" },
			box.outside ? " outside the capture" : box.process === box.thread ? "" : ` ${box.process}`)));

	find("#graph").hidden = !arrows.length;
	find("#graph .caption").textContent = "in the middle of work, in the whole recording" +
		(arrowCount > arrows.length ? `; the ${arrows.length} largest of ${whole(arrowCount)}` : "");
	find("#boxes").append(...boxOrder().map((box) =>
		make("div", {}, headings[box], ...lines.filter((_, i) => arrows[i].from === box))));
	new ResizeObserver(() => drawArrows(lines, headings)).observe(find("#boxes"));
}
