// SPDX-License-Identifier: GPL-2.0-only
// Numbers for people.

const TIME_UNITS = [" ns", " µs", " ms", " s"];
const COUNT_UNITS = ["", " k", " M", " G", " T"];

/**
 * @param {number} value nanoseconds, or a count
 * @param {boolean} time
 */
export function amount(value, time = true) {
	const units = time ? TIME_UNITS : COUNT_UNITS;
	let unit = 0;

	if (value < 0.5)
		return "0";
	for (; value >= 999.5 && unit < units.length - 1; unit++)
		value /= 1000;

	const digits = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;

	return (digits ? value.toFixed(digits) : whole(value)) + units[unit];
}

/**
 * @param {number} value
 * @param {boolean} time
 */
export function signedAmount(value, time) {
	const text = amount(Math.abs(value), time);

	return text === "0" ? text : (value < 0 ? "−" : "+") + text;
}

/** @param {number} value */
export function whole(value) {
	return Math.round(value).toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
	return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Rounding never turns some into none, or most into all.
 * @param {number} part
 * @param {number} total
 */
export function percent(part, total) {
	const share = total ? (100 * part) / total : 0;

	if (share > 0 && share < 0.05)
		return "<0.1%";
	if (share >= 99.95 && share < 100 - 1e-9)
		return ">99.9%";
	return `${share.toFixed(1)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function growth(before, after) {
	if (!before || !after)
		return after ? "new" : before ? "gone" : "";
	return `${after < before ? "−" : "+"}${((100 * Math.abs(after - before)) / before).toFixed(1)}%`;
}
