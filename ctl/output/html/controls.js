// SPDX-License-Identifier: GPL-2.0-only
// The buttons, the filters and the keys. They only change the view, and then follow it.

import { RUNNING, STATES, allThreads, compared, isTime, page, places } from "./data.js";
import { find, findInput, make } from "./dom.js";
import { amount, growth } from "./format.js";
import { modeTotal, threadKey } from "./query.js";
import { GROUPS, INITIAL, WIDTHS, change, differences, view } from "./view.js";

/** A longer menu is slow and no help. The table of threads reaches the rest. */
const MOST_THREADS = 1000;
const MODE_TITLES = { cpu: page.time ? "CPU" : page.event, offcpu: "Off-CPU", wall: "Wall" };
const FILTER_TITLES = {
	cgroup: "All cgroups",
	process: "All processes",
	thread: "All threads",
	cpu: "All CPUs",
	state: "All states",
};

/** @typedef {keyof typeof FILTER_TITLES} Filter */

/** @type {(() => void)[]} each brings one control in line with the view */
const followers = [];

/**
 * @param {HTMLElement} button
 * @param {() => boolean} pressed
 * @param {() => Partial<import("./view.js").View>} changes
 */
function toggle(button, pressed, changes) {
	button.onclick = () => change(changes());
	followers.push(() => button.setAttribute("aria-pressed", String(pressed())));
	return button;
}

/** @param {string} path */
function withAncestors(path) {
	return path.split("/").map((_, i, parts) => parts.slice(0, i + 1).join("/"));
}

/** @returns {Record<Filter, string[][]>} each filter's values, with their labels if those differ */
function filterChoices() {
	const { compare } = new Intl.Collator("en", { numeric: true });
	const tasks = [...allThreads, ...new Set(places.map(({ task }) => task))];
	const threads = compared ? allThreads : allThreads.slice(0, MOST_THREADS);
	const sorted = (/** @type {string[]} */ values) => [...new Set(values)].filter(Boolean).sort(compare);
	const states = new Set(places.map(({ state }) => state));

	return {
		cgroup: sorted(sorted(tasks.map((task) => task.cgroup)).flatMap(withAncestors)).map((path) => [path]),
		process: sorted(tasks.map((task) => task.process)).map((name) => [name]),
		thread: [...new Map(threads.map((thread) =>
			[threadKey(thread), compared ? thread.comm : `${thread.comm} ${thread.tid}`]))]
			.sort((x, y) => compare(x[1], y[1])),
		cpu: sorted([...new Set(places.map(({ cpu }) => cpu))].filter((cpu) => cpu >= 0).map(String))
			.map((cpu) => [cpu, `CPU ${cpu}`]),
		state: STATES.filter((_, state) => states.has(state)).map((name) => [name]),
	};
}

/**
 * @param {Filter} filter
 * @param {string[][]} choices
 */
function filterMenu(filter, choices) {
	const menu = make("select", { id: filter, hidden: !choices.length });

	menu.add(new Option(FILTER_TITLES[filter], ""));
	menu.setAttribute("aria-label", `Filter by ${filter}`);
	for (const [value, label = value] of choices)
		menu.add(new Option(label, value));
	menu.onchange = () => change({ [filter]: menu.value });
	followers.push(() => {
		menu.value = view[filter];
		if (menu.selectedIndex < 0)
			menu.add(new Option(view[filter], view[filter], false, true));
		menu.classList.toggle("set", view[filter] !== "");
	});
	return menu;
}

function addFilters() {
	const active = make("input", { id: "active", type: "checkbox" });
	const hidden = allThreads.every(({ ns }) => ns[RUNNING]);

	for (const [filter, choices] of Object.entries(filterChoices()))
		find("#filters").append(filterMenu(/** @type {Filter} */ (filter), choices));
	find("#filters").append(
		make("label", { hidden, title: "Leave out the threads that never ran" }, active, "Hide idle"));
	active.onchange = () => change({ active: active.checked });
	followers.push(() => (active.checked = view.active));
}

/** @param {string} group */
function regrouped(group) {
	if (view.by.includes(group))
		return view.by.filter((other) => other !== group);

	const place = view.by.findIndex((other) => GROUPS.indexOf(other) > GROUPS.indexOf(group));

	return place < 0 ? [...view.by, group] : [...view.by.slice(0, place), group, ...view.by.slice(place)];
}

function addGroups() {
	// A diff has these two only if --by asked for them.
	const known = (/** @type {string} */ group) =>
		!compared || page.by.includes(group) || (group !== "cpu" && group !== "sched");

	for (const group of GROUPS.filter(known)) {
		find("#groups").append(toggle(make("button", {}, group), () => view.by.includes(group),
			() => ({ by: regrouped(group), zoom: [] })));
	}
}

/** Undoes the latest kind of narrowing that is in force. */
function stepBack() {
	const steps = [{ search: "" }, { zoom: [] }, { from: INITIAL.from, to: INITIAL.to }];

	change(steps.find((step) => differences(step).length) ?? {});
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
	const press = (/** @type {string} */ selector) => () =>
		document.querySelector(selector)?.dispatchEvent(new MouseEvent("click"));
	const target = /** @type {Element} */ (event.target);
	/** @type {Record<string, () => void>} */
	const actions = target.matches("#search") ? {
		Enter: () => find("#flame").focus(),
		Escape: () => (view.search ? change({ search: "" }) : find("#flame").focus()),
	} : {
		"1": press("#mode-cpu"),
		"2": press("#mode-offcpu"),
		"3": press("#mode-wall"),
		"c": press("#callers"),
		"r": press("#reset"),
		"t": press("#theme"),
		"?": press("#keys"),
		"f": () => find("#flame").focus(),
		"/": () => findInput("#search").select(),
		"Escape": stepBack,
	};

	if (event.ctrlKey || event.altKey || event.metaKey || !Object.hasOwn(actions, event.key) ||
		target.matches("input:not(#search, #active), select, dialog *"))
		return;
	event.preventDefault();
	actions[event.key]();
}

export function addControls() {
	const search = findInput("#search");
	const cleared = () => ({ ...INITIAL, mode: view.mode });

	for (const mode of page.modes) {
		const button = make("button", { id: `mode-${mode}` },
			make("b", {}, MODE_TITLES[mode]), make("span", {}));

		find("#modes").append(toggle(button, () => view.mode === mode, () => ({ mode })));
	}
	for (const width of WIDTHS) {
		const button = make("button", {}, width);

		find("#widths").append(toggle(button, () => view.width === width, () => ({ width })));
	}
	addFilters();
	addGroups();
	toggle(find("#callers"), () => view.callers, () => ({ callers: !view.callers, zoom: [] }));
	find("#unzoom").onclick = () => change({ zoom: [] });
	find("#reset").onclick = () => change(cleared());
	find("#keys").onclick = () => /** @type {HTMLDialogElement} */ (find("#help")).showModal();
	search.oninput = () => change({ search: search.value });
	followers.push(() => {
		search.value = view.search;
		find("#unzoom").toggleAttribute("disabled", !view.zoom.length);
		find("#reset").toggleAttribute("disabled", !differences(cleared()).length);
	});
	document.addEventListener("keydown", onShortcut);
}

export function followView() {
	for (const follow of followers)
		follow();
}

/** @param {Float64Array} weights */
export function showModeTotals(weights) {
	for (const mode of page.modes) {
		const { a, b } = modeTotal(weights, mode);
		const total = Math.round(compared ? b : a + b);

		find(`#mode-${mode} span`).textContent = compared ? growth(a, b) : amount(total, isTime(mode));
		find(`#mode-${mode}`).title = `${total.toLocaleString("en")} ${isTime(mode) ? "ns" : "events"}`;
	}
}
