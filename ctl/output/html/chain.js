// SPDX-License-Identifier: GPL-2.0-only
// The chain of the wait that is open.

import { threadsById } from "./data.js";
import { find, make } from "./dom.js";
import { explained } from "./explained.js";
import { linkTo, modeOrNearest, rangeAround } from "./links.js";
import { view } from "./view.js";

/** @param {import("./explained.js").Step} step */
function stepItem({ tid, start, end, text, code, others }) {
	const stacks = {
		mode: modeOrNearest("wall"),
		thread: String(tid),
		active: false,
		...rangeAround(start, end),
		wait: view.wait,
	};

	return make("li", {},
		make("span", {}, text), " ",
		threadsById.has(String(tid)) ? linkTo(stacks, "#flame", "Its stacks") : "",
		make("code", { hidden: !code }, code),
		...others.map((other) => make("div", { className: "caption" }, `It also ${other}.`)));
}

export function showChain() {
	const wait = explained.waits[view.wait];

	find("#chain").hidden = !wait;
	if (!wait)
		return;

	const [{ start, end }] = wait.steps;

	find("#chain").replaceChildren(
		make("p", {}, make("span", { className: "caption" }, `${wait.clock} `), make("b", {}, wait.text)),
		make("ol", {}, ...wait.steps.map(stepItem)),
		make("p", {}, make("span", {}, wait.ending), " ",
			linkTo({ ...view, ...rangeAround(start, end, 0.5) }, "#chain", "Zoom to this wait")));
}
