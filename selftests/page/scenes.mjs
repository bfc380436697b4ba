// SPDX-License-Identifier: GPL-2.0-only
// Recordings for the page's tests: mkrecording's, some with their records edited.

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { TIMEOUT } from "./browser.mjs";

/** From kprof.h and kprof_recording.h. */
export const Type = { LOST: 6, CHECKPOINT: 8, TASK: 9, CGROUP: 10, NAME: 259, HIT: 261, STALL: 262 };

const directory = mkdtempSync(join(tmpdir(), "kprof-page-"));
let files = 0;

process.on("exit", () => rmSync(directory, { recursive: true }));

function run(program, args) {
	const result = spawnSync(program, args.map(String), { maxBuffer: 1 << 28, timeout: TIMEOUT });

	if (result.status !== 0)
		throw new Error(`${program} ${args.join(" ")}: ${result.error ?? result.stderr}`);
	return result;
}

function save(bytes) {
	const file = join(directory, `${++files}.kprof`);

	writeFileSync(file, bytes);
	return file;
}

/** Returns the file, and the totals that its maker knows it to have. */
export function record(seed, samples, stacks, threads) {
	const { stdout, stderr } = run(process.env.MKRECORDING, [seed, samples, stacks, threads]);

	return { file: save(stdout), ...JSON.parse(stderr) };
}

/** The recording that a function of recordings.py describes. */
export function described(name) {
	const file = save("");

	run("python3", [fileURLToPath(new URL("recordings.py", import.meta.url)), name, file]);
	return file;
}

/** Copies a recording. edit(type, record) may change a record in place, or return others for it. */
export function rewrite(file, edit) {
	const bytes = readFileSync(file), records = [];

	for (let at = 0; at < bytes.length;) {
		const one = bytes.subarray(at, (at += bytes.readUInt32LE(at + 4)));

		records.push(...(edit(one.readUInt16LE(0), one) ?? [one]));
	}
	return save(Buffer.concat(records));
}

/** A record with another string after its fixed part. */
export function withString(original, offset, text) {
	const bytes = Buffer.from(text), copy = Buffer.alloc(offset + (bytes.length | 7) + 1);

	original.copy(copy, 0, 0, offset);
	bytes.copy(copy, offset);
	copy.writeUInt32LE(copy.length, 4);
	return copy;
}

export function html(command, ...args) {
	const file = join(directory, `${++files}.html`);

	run(process.env.PROFCTL, [command, ...args, "-o", file]);
	return file;
}

/** Calls a function with the profctl of unit/extended.mk, which has the dimension "reason". */
export function extended(body) {
	const usual = process.env.PROFCTL;

	process.env.PROFCTL = fileURLToPath(new URL("../../build/profctl-extended", import.meta.url));
	try {
		return body();
	} finally {
		process.env.PROFCTL = usual;
	}
}

export function findingsOf(file) {
	return JSON.parse(run(process.env.PROFCTL, ["report", file, "--format", "json"]).stdout).findings;
}

/** Each line's frames, and its last count in nanoseconds. */
export function folded(file, ...args) {
	return run(process.env.PROFCTL, ["report", file, "--format", "folded", ...args]).stdout.toString()
		.split("\n").filter(Boolean).map((line) => /^(.*) (\d+)$/.exec(line))
		.map(([, stack, count]) => ({ frames: stack.split(";"), ns: 1000 * count }));
}

export function total(lines, wanted = () => true) {
	return lines.filter(({ frames }) => wanted(frames)).reduce((sum, { ns }) => sum + ns, 0);
}
