// SPDX-License-Identifier: GPL-2.0-only
// Elements and canvases. Names enter the page only as text nodes and property values.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties, ...children) {
	const element = document.createElement(tag);

	Object.assign(element, properties);
	element.append(...children);
	return element;
}

/** @param {string} selector */
export function find(selector) {
	return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} selector */
export function findInput(selector) {
	return /** @type {HTMLInputElement} */ (find(selector));
}

/** @param {string} colour the name of a property in theme.css */
export function swatch(colour) {
	const element = make("i", { className: "swatch" });

	element.style.background = `var(--${colour})`;
	return element;
}

/** Returns a lookup of the theme's colours as they are now. */
export function palette() {
	const style = getComputedStyle(document.documentElement);
	/** @type {Record<string, string>} */
	const known = {};

	return (/** @type {string} */ name) => (known[name] ??= style.getPropertyValue(`--${name}`));
}

/**
 * Clears a canvas and sizes it for the screen's density.
 * @param {string} selector
 * @param {number} width
 * @param {number} height
 */
export function blankCanvas(selector, width, height) {
	const canvas = /** @type {HTMLCanvasElement} */ (find(selector));
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	context.scale(devicePixelRatio, devicePixelRatio);
	return context;
}

/**
 * @param {MouseEvent} event
 * @param {Node[]} lines
 */
export function showTip(event, lines) {
	const tip = find("#tip");
	const gap = 14;

	tip.replaceChildren(...lines);
	tip.hidden = false;

	const { width, height } = tip.getBoundingClientRect();
	const below = event.clientY + gap + height < innerHeight;

	tip.style.left = `${Math.max(0, Math.min(event.clientX + gap, innerWidth - width - 2 * gap))}px`;
	tip.style.top = `${below ? event.clientY + gap : Math.max(0, event.clientY - gap - height)}px`;
}

export function hideTip() {
	find("#tip").hidden = true;
}
