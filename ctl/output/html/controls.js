// SPDX-License-Identifier: GPL-2.0-only
// The buttons, the filters and the keys. They only change the view, and then follow it.

import { allThreads, compared, isTime, page, places } from "./data.js";
import { find, findInput, make } from "./dom.js";
import { amount, growth } from "./format.js";
import { hideable, modeTotal, threadKey } from "./query.js";
import { FILTERS, GROUPS, INITIAL, WIDTHS, change, choose, chosen, differences, view } from "./view.js";

/** A longer menu is slow and no help. The tables reach the rest. */
const MOST_CHOICES = 1000;
const MODE_TITLES = { cpu: page.time ? "CPU" : page.event, offcpu: "Off-CPU", wall: "Wall" };

/** @typedef {import("./data.js").Dimension} Dimension */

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

/**
 * @param {Dimension} dimension
 * @returns {string[][]} its menu's values, with their labels if those differ
 */
function filterChoices({ name, ofTask, prefix, choices }) {
	const { compare } = new Intl.Collator("en", { numeric: true });
	const distinct = (/** @type {string[]} */ values) => [...new Set(values)].filter(Boolean).sort(compare);

	if (name === "thread") {
		return [...new Map((compared ? allThreads : allThreads.slice(0, MOST_CHOICES)).map(({ values }) =>
			[threadKey(values), compared ? values.thread : `${values.thread} ${values.tid}`]))]
			.sort((x, y) => compare(x[1], y[1]));
	}

	const found = distinct([...(ofTask ? allThreads : []), ...places].map(({ values }) => values[name]));

	if (name === "cgroup")
		return distinct(found.flatMap(withAncestors)).map((path) => [path]);
	if (prefix)
		return found.filter((id) => id !== "?").map((id) => [id, prefix.replace("-", " ") + id]);
	return [...new Set([...choices.filter((word) => found.includes(word)), ...found])]
		.slice(0, MOST_CHOICES).map((word) => [word]);
}

/** @param {Dimension} dimension */
function filterMenu(dimension) {
	const { name } = dimension, choices = filterChoices(dimension);
	const menu = make("select", { id: name, hidden: choices.every(([value]) => value === "[none]") });

	menu.add(new Option(dimension.menu ?? "", ""));
	menu.setAttribute("aria-label", `Filter by ${name}`);
	for (const [value, label = value] of choices)
		menu.add(new Option(label, value));
	menu.onchange = () => choose(name, menu.value);
	followers.push(() => {
		menu.value = chosen(name);
		if (menu.selectedIndex < 0)
			menu.add(new Option(chosen(name), chosen(name), false, true));
		menu.classList.toggle("set", chosen(name) !== "");
	});
	return menu;
}

function addFilters() {
	const active = make("input", { id: "active", type: "checkbox" });
	const hidden = !hideable.includes(true);

	find("#filters").prepend(...FILTERS.map(filterMenu),
		make("label", { hidden, title: "Leave out the time in which threads waited for work" },
			active, "Hide idle", make("span", { id: "hidden-idle" })));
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
	for (const group of GROUPS) {
		find("#groups").append(toggle(make("button", {}, group), () => view.by.includes(group),
			() => ({ by: regrouped(group), zoom: [] })));
	}
}

/** Undoes the latest kind of narrowing that is in force. */
function stepBack() {
	const steps = [{ search: "" }, { zoom: [] }, { wait: -1 }, { from: INITIAL.from, to: INITIAL.to }];

	change(steps.find((step) => differences(step).length) ?? {});
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
	const press = (/** @type {string} */ selector) => () =>
		document.querySelector(selector)?.dispatchEvent(new MouseEvent("click"));
	const target = /** @type {HTMLElement} */ (event.target);
	/** @type {Record<string, () => void>} */
	const actions = target.matches("#search") ? {
		Enter: () => find("#flame").focus(),
		Escape: () => (view.search ? change({ search: "" }) : find("#flame").focus()),
	} : target.matches("input:not(#active)") ? {
		Escape: () => target.blur(),
	} : {
		"1": press("#mode-cpu"),
		"2": press("#mode-offcpu"),
		"3": press("#mode-wall"),
		"c": press("#callers"),
		"r": press("#reset"),
		"t": press("#theme"),
		"?": press("#keys"),
		"f": () => find("#flame").focus(),
		"w": () => find("#lane-list [tabindex='0']")?.focus(),
		"/": () => findInput("#search").select(),
		"Escape": stepBack,
	};

	if (event.ctrlKey || event.altKey || event.metaKey || !Object.hasOwn(actions, event.key) ||
		target.matches("dialog *"))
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

/**
 * @param {Float64Array} weights of the places in the view
 * @param {Float64Array} hidden of those that "Hide idle" hides
 */
export function showModeTotals(weights, hidden) {
	const idle = modeTotal(hidden, "offcpu").b;

	find("#hidden-idle").textContent = idle ? ` (${amount(idle)})` : "";
	for (const mode of page.modes) {
		const { a, b } = modeTotal(weights, mode);
		const total = Math.round(compared ? b : a + b);

		find(`#mode-${mode} span`).textContent = compared ? growth(a, b) : amount(total, isTime(mode));
		find(`#mode-${mode}`).title = `${total.toLocaleString("en")} ${isTime(mode) ? "ns" : "events"}`;
	}
}
