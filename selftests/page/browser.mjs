// SPDX-License-Identifier: GPL-2.0-only
// Opens pages in the headless Chromium that $CHROMIUM names.

import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export function launch() {
	return chromium.launch({
		executablePath: process.env.CHROMIUM,
		args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync",
			"--disable-component-update"],
	});
}

/** Returns the page, and a list that gathers each console message, error, dialog and request. */
export async function open(context, file, hash = "") {
	const page = await context.newPage(), url = pathToFileURL(file).href;
	const faults = [];

	// A loaded machine is no fault of the page.
	page.setDefaultTimeout(120000);
	page.on("console", (message) => faults.push(`console: ${message.text()}`));
	page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
	page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
	page.on("request", (request) => request.url() === url || faults.push(`request: ${request.url()}`));
	await page.goto(url + hash);
	return { page, faults };
}
