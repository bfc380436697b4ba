// SPDX-License-Identifier: GPL-2.0-only
// The flame graph, root on top. A canvas holds the boxes, and elements hold the few labels that
// fit. Both cover only the rows in sight: stacks can be deeper than a canvas may be high.

import { blankCanvas, find, hideTip, make, palette, showTip } from "./dom.js";
import { describe, layersOf, legend, matchedLayers } from "./paint.js";
import { TreeNode } from "./tree.js";
import { change, view } from "./view.js";

const ROW = 18;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 28;

export class Flame {
	#port = find("#flame");
	#sheet = find("#frames");
	#root = TreeNode.rootOf();
	#zoomed = this.#root;
	/** @type {TreeNode | undefined} */
	#cursor;
	/** @type {TreeNode[][]} those wide enough to draw, by depth and from the left */
	#levels = [];
	/** @type {boolean[] | null} */
	#matches = null;
	#width = 0;

	constructor() {
		this.#port.addEventListener("scroll", () => this.draw());
		this.#port.addEventListener("keydown", (event) => this.#onKey(event));
		this.#port.addEventListener("focus", () => this.#point(this.#cursor ?? this.#zoomed));
		this.#sheet.addEventListener("mousemove", (event) => this.#onHover(event));
		this.#sheet.addEventListener("mouseleave", hideTip);
		this.#sheet.addEventListener("click", (event) => this.#zoom(this.#nodeAt(event)));
		document.addEventListener("copy", (event) => this.#onCopy(event));
		new ResizeObserver(() => {
			if (this.#sheet.clientWidth !== this.#width)
				requestAnimationFrame(() => this.#layOut());
		}).observe(this.#sheet);
	}

	/**
	 * @param {TreeNode} root
	 * @param {boolean[] | null} matches
	 */
	show(root, matches) {
		if (root !== this.#root)
			this.#cursor = undefined;
		this.#root = root;
		this.#zoomed = root.descend(view.zoom);
		this.#matches = matches;
		find("#legend").replaceChildren(...legend());
		hideTip();
		this.#layOut();
	}

	/** @param {TreeNode} node */
	#boxOf(node) {
		const scale = this.#width / this.#zoomed.width;

		if (node.depth <= this.#zoomed.depth)
			return { x: 0, y: node.depth * ROW, width: this.#width };
		return { x: (node.left - this.#zoomed.left) * scale, y: node.depth * ROW, width: node.width * scale };
	}

	#layOut() {
		this.#width = this.#sheet.clientWidth;
		this.#levels = this.#root.width ? this.#zoomed.lineage.map((node) => [node]) : [];

		const least = (NARROWEST_BOX * this.#zoomed.width) / this.#width;

		// Depth first: a subtree's stacks are then still in the cache when its nodes are split.
		for (let node, pending = this.#root.width ? [this.#zoomed] : []; (node = pending.pop());) {
			const wide = node.children.filter((child) => child.width >= least);

			// The last, empty level leaves room for what is too narrow.
			(this.#levels[node.depth + 1] ??= []).push(...wide);
			pending.push(...wide.reverse());
		}
		this.#sheet.style.height = `${this.#levels.length * ROW}px`;
		this.draw();
		this.#point(this.#levels[this.#cursor?.depth ?? 0]?.find((node) => node === this.#cursor));
	}

	draw() {
		const first = Math.floor(this.#port.scrollTop / ROW);
		const levels = this.#levels.slice(first, first + Math.ceil(this.#port.clientHeight / ROW) + 1);
		const context = blankCanvas("#frames canvas", this.#width, levels.length * ROW);
		const colour = palette();
		const labels = document.createDocumentFragment();

		context.canvas.style.top = `${first * ROW}px`;
		context.translate(0, -first * ROW);
		for (const node of levels.flat()) {
			const { x, y, width } = this.#boxOf(node);
			const inner = width > 3 ? width - 1 : width;
			const matched = this.#matches?.[node.frame];
			const faint = !matched && (this.#matches !== null || node.depth < this.#zoomed.depth);

			for (const layer of matched ? matchedLayers(node) : layersOf(node)) {
				context.fillStyle = colour(layer.colour);
				context.globalAlpha = layer.alpha * (faint ? 0.4 : 1);
				context.fillRect(x + inner * layer.from, y, inner * (layer.to - layer.from), ROW - 1);
			}
			this.#drawNarrow(context, node, colour("stopped"));
			if (width >= NARROWEST_LABEL) {
				const label = make("span", { className: faint ? "faint" : "" }, node.name);

				label.style.cssText = `left:${x}px;top:${y}px;width:${inner}px`;
				labels.append(label);
			}
		}
		find("#labels").replaceChildren(labels);
	}

	/**
	 * Marks the children that are too narrow to draw, or their time would look like the parent's own.
	 * @param {CanvasRenderingContext2D} context
	 * @param {TreeNode} node
	 * @param {string} colour
	 */
	#drawNarrow(context, node, colour) {
		if (node.depth < this.#zoomed.depth)
			return;

		let start = 0, length = 0;
		const flush = () => length && context.fillRect(start, (node.depth + 1) * ROW, length, ROW / 4);

		context.fillStyle = colour;
		context.globalAlpha = 0.6;
		for (const child of node.children) {
			const { x, width } = this.#boxOf(child);

			if (width >= NARROWEST_BOX) {
				flush();
				length = 0;
			} else {
				start = length ? start : x;
				length += width;
			}
		}
		flush();
	}

	/** @param {MouseEvent} event */
	#nodeAt(event) {
		const { left, top } = this.#sheet.getBoundingClientRect();

		return this.#levels[Math.floor((event.clientY - top) / ROW)]?.find((node) => {
			const { x, width } = this.#boxOf(node);

			return event.clientX - left >= x && event.clientX - left < x + width;
		});
	}

	/** @param {TreeNode | undefined} node */
	#point(node) {
		const outline = find("#cursor"), shown = node ?? this.#zoomed;

		this.#cursor = node;
		outline.hidden = !node?.width;
		if (node?.width) {
			const { x, y, width } = this.#boxOf(node);

			outline.style.cssText = `left:${x}px;top:${y}px;width:${Math.max(width - 1, 2)}px`;
		}
		find("#detail").replaceChildren(make("b", {}, shown.name), " · ",
			describe(shown, this.#root, this.#zoomed).join(" · "));
	}

	/** @param {TreeNode | null | undefined} node */
	#zoom(node) {
		if (!node)
			return;
		this.#cursor = node;
		change({ zoom: node.path });
	}

	/** @param {MouseEvent} event */
	#onHover(event) {
		const node = this.#nodeAt(event);

		this.#point(node);
		if (!node) {
			hideTip();
			return;
		}
		showTip(event, [
			make("b", {}, node.name),
			...describe(node, this.#root, this.#zoomed).map((line) => make("div", {}, line)),
		]);
	}

	/** @param {KeyboardEvent} event */
	#onKey(event) {
		const node = this.#cursor ?? this.#zoomed;
		const level = this.#levels[node.depth] ?? [];
		const below = this.#levels[node.depth + 1] ?? [];
		/** @type {Record<string, () => void>} */
		const actions = {
			ArrowUp: () => this.#point(node.parent ?? node),
			ArrowDown: () => this.#point(below.find((child) => child.parent === node) ?? node),
			ArrowLeft: () => this.#point(level[level.indexOf(node) - 1] ?? node),
			ArrowRight: () => this.#point(level[level.indexOf(node) + 1] ?? node),
			Enter: () => this.#zoom(node),
			Backspace: () => this.#zoom(this.#zoomed.parent),
		};

		if (event.altKey || event.metaKey || !Object.hasOwn(actions, event.key))
			return;
		event.preventDefault();
		hideTip();
		actions[event.key]();
		find("#cursor").scrollIntoView({ block: "nearest" });
	}

	/** @param {ClipboardEvent} event */
	#onCopy(event) {
		if (document.activeElement !== this.#port || !this.#cursor || getSelection()?.toString())
			return;
		event.clipboardData?.setData("text/plain", this.#cursor.path.join("\n"));
		event.preventDefault();
	}
}
