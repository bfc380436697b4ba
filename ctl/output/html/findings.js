// SPDX-License-Identifier: GPL-2.0-only
// The findings of the text report, each a link to the view that shows it.

import { find, make } from "./dom.js";
import { explained } from "./explained.js";
import { linkTo, modeOrNearest, rangeAround } from "./links.js";

/** @param {import("./explained.js").Finding} finding */
function findingLink({ title, view: wanted }) {
	const { mode, cause = "", object = "", process = "", tid, range, wait } = wanted;

	return linkTo({
		mode: modeOrNearest(mode),
		cause,
		object,
		process: tid ? "" : process,
		thread: tid ? String(tid) : "",
		search: wanted.function ? `"${wanted.function}"` : "",
		...(range && rangeAround(...range, wait < 0 ? 0 : 0.5)),
		// What holds up a command, such as a sleep, may look idle by itself.
		active: cause !== "" && !explained.waits[wait]?.idle,
		wait,
	}, wait < 0 ? "#flame" : "#chain", title);
}

export function showFindings() {
	const { findings, allClear } = explained;

	find("#findings").hidden = !findings.length && !allClear;
	find("#all-clear").textContent = allClear;
	find("#findings ol").append(...findings.map((finding) => make("li", {},
		make("p", {}, findingLink(finding), " ", make("span", {}, finding.text)),
		make("p", { className: "sources" },
			make("code", { hidden: !finding.code }, finding.code),
			make("code", { className: "command", hidden: !finding.command }, finding.command)))));
}
