// SPDX-License-Identifier: GPL-2.0-only
// What html_explain.c and html_graph.c wrote. Times are nanoseconds from the capture's start.

import { page } from "./data.js";

/**
 * @typedef {object} Finding
 * @property {string} title
 * @property {string} text
 * @property {string} code
 * @property {string} command
 * @property {FindingView} view
 *
 * @typedef {object} FindingView as struct finding_view
 * @property {import("./data.js").Mode} mode
 * @property {string} [cause]
 * @property {string} [object]
 * @property {string} [process]
 * @property {string} [function]
 * @property {number} tid or 0
 * @property {[number, number]} [range]
 * @property {number} wait or -1
 *
 * @typedef {object} Step one thread of a chain, while the one before waited for it
 * @property {number} tid
 * @property {number} start
 * @property {number} end
 * @property {string} text
 * @property {string} code
 * @property {string[]} others what else it did
 *
 * @typedef {object} Wait
 * @property {Step[]} steps the first is the wait itself
 * @property {number} woken
 * @property {string} clock
 * @property {number} state
 * @property {boolean} idle
 * @property {string} cause
 * @property {string} object
 * @property {string} text
 * @property {string} ending
 *
 * @typedef {object} Box a thread, or several of one name
 * @property {string} name
 * @property {string} process
 * @property {string} thread
 * @property {number} tid 0 for several
 * @property {boolean} outside the recording has nothing of its own
 *
 * @typedef {object} Arrow
 * @property {number} from
 * @property {number} to
 * @property {string} cause
 * @property {string} object
 * @property {number} state
 * @property {number} ns
 * @property {boolean} deadlock
 *
 * @typedef {object} Explained
 * @property {Finding[]} findings
 * @property {string | null} allClear
 * @property {Wait[]} waits
 * @property {number} waitCount with those that are left out
 * @property {{boxes: Box[], arrows: Arrow[], arrowCount: number}} graph
 */

/** @type {Explained} */
export const explained = page.explained ?? {
	findings: [],
	allClear: null,
	waits: [],
	waitCount: 0,
	graph: { boxes: [], arrows: [], arrowCount: 0 },
};
