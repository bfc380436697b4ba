// SPDX-License-Identifier: GPL-2.0-only
// Ties the parts together. A change of view redoes only the steps that depend on it:
//
//	cells -> filter -> weigh in the range -> fold by mode and group -> tree -> search, zoom

import { showBadges } from "./badges.js";
import { Causes } from "./causes.js";
import { showChain } from "./chain.js";
import { addControls, followView, showModeTotals } from "./controls.js";
import { compared, isTime, isWakers, places, timeline } from "./data.js";
import { find } from "./dom.js";
import { explained } from "./explained.js";
import { showFindings } from "./findings.js";
import { Flame } from "./flame.js";
import { amount, percent } from "./format.js";
import { Functions } from "./functions.js";
import { showGraph } from "./graph.js";
import { Lanes } from "./lanes.js";
import { describeChange } from "./paint.js";
import { Entries, filterPlaces, fold, functionTotals, matchedTotal } from "./query.js";
import { weigh, weighHidden, widthOf } from "./query.js";
import { Strip } from "./strip.js";
import { showSummary } from "./summary.js";
import { Threads } from "./threads.js";
import { TreeNode } from "./tree.js";
import { FILTERS, matchingFrames, view, watchView } from "./view.js";

const flame = new Flame();
const strip = timeline && places.length ? new Strip(timeline) : null;
const threadLanes = timeline && explained.waits.length ? new Lanes(timeline) : null;
const causeTable = new Causes();
const threadTable = compared ? null : new Threads();
const functionTable = new Functions();

const latest = {
	passes: /** @type {boolean[]} */ ([]),
	weights: { ofCells: new Float64Array(), ofPlaces: new Float64Array() },
	entries: new Entries(0),
	functions: functionTotals(new Entries(0)),
	root: TreeNode.rootOf(),
	matches: /** @type {boolean[] | null} */ (null),
};

/** Wakers spent none of the time, so what matches in their stacks is told apart. */
function describeMatches() {
	const { entries, matches, root } = latest, zoomed = root.descend(view.zoom);
	const describe = (/** @type {boolean} */ inWakers) => {
		const wanted = matches?.map((match, frame) => match && isWakers(frame) === inWakers) ?? [];
		const matched = matchedTotal(entries, root.run, wanted), width = widthOf(matched);

		return matched.a || matched.b ? [
			`${inWakers ? "In wakers" : "Matched"} ${percent(width, root.width)} of all`,
			compared ? describeChange(matched) : amount(width, isTime(view.mode)),
			...(zoomed === root ? [] : [
				`${percent(widthOf(matchedTotal(entries, zoomed.run, wanted)), zoomed.width)} of the zoom`]),
		].join(" · ") : "";
	};

	return matches ? [false, true].map(describe).filter(Boolean).join("; ") || "No match" : "";
}

/** @param {string[]} changed */
function refresh(changed) {
	const touched = (/** @type {string[]} */ ...keys) => keys.some((key) => changed.includes(key));
	const refilter = touched(...FILTERS.map(({ name }) => name), "active");
	const reweigh = refilter || touched("from", "to");
	const refold = reweigh || touched("mode", "by");
	const regrow = refold || touched("callers", "width");

	followView();
	if (refilter) {
		latest.passes = filterPlaces();
		strip?.show(latest.passes);
	}
	if (reweigh) {
		const hidden = weighHidden();

		latest.weights = weigh(latest.passes);
		strip?.showRange();
		threadTable?.show(latest.weights.ofPlaces);
		causeTable.show(latest.weights.ofPlaces.map((weight, i) => weight + (compared ? 0 : hidden[i])));
		threadLanes?.rank(latest.weights.ofPlaces);
		showModeTotals(latest.weights.ofPlaces, hidden);
	}
	if (touched("from", "to"))
		showBadges();
	if (reweigh || touched("wait"))
		threadLanes?.draw();
	showChain();
	if (refold) {
		latest.entries = fold(latest.weights.ofCells);
		latest.functions = functionTotals(latest.entries);
	}
	if (regrow)
		latest.root = TreeNode.rootOf(latest.entries);
	if (regrow || touched("search")) {
		latest.matches = matchingFrames();
		functionTable.show(latest.functions, latest.root.width, latest.matches);
	}
	find("#matched").textContent = describeMatches();
	find("#empty").hidden = latest.root.width > 0;
	flame.show(latest.root, latest.matches);
}

function followTheme() {
	const system = matchMedia("(prefers-color-scheme: dark)");
	const { dataset } = document.documentElement;
	const setDark = (/** @type {boolean} */ dark) => {
		dataset.theme = dark ? "dark" : "light";
		flame.draw();
		strip?.draw();
		threadLanes?.draw();
	};

	dataset.theme = system.matches ? "dark" : "light";
	system.onchange = () => setDark(system.matches);
	find("#theme").onclick = () => setDark(dataset.theme !== "dark");
}

document.documentElement.classList.toggle("compared", compared);
find("#timeline").hidden = !strip;
find("#waits").hidden = !threadLanes;
find("#threads").hidden = !threadTable;
find("#empty").textContent =
	places.length ? "No time of this kind is selected." : "There are no samples.";
followTheme();
showSummary();
showFindings();
showGraph();
addControls();
watchView(refresh);
