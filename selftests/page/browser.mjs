// SPDX-License-Identifier: GPL-2.0-only
// Opens pages in the headless Firefox that $FIREFOX names, or else in the Chromium of $CHROMIUM.

import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** A loaded machine is no fault of the page. */
export const TIMEOUT = 120000;

const DISABLED_FEATURES = [
	// Headless or not, each window would load its address bar as web pages, for seconds of CPU.
	"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI",
	// This list replaces Playwright's own, which has these.
	"AvoidUnnecessaryBeforeUnloadCheckSync", "BoundaryEventDispatchTracksNodeRemoval", "MediaRouter",
	"OptimizationHints", "PaintHolding", "RenderDocument", "Translate",
];

/** No name is looked up, so none of Firefox's own services can be reached. */
const FIREFOX_PREFERENCES = {
	"network.dns.disabled": true,
	"network.trr.mode": 5,
	"network.proxy.type": 0,
	"network.captive-portal-service.enabled": false,
	"network.connectivity-service.enabled": false,
	"dom.push.connection.enabled": false,
	"dom.ipc.processPrelaunch.enabled": false,
};

let opened;

export function launch() {
	// The channel makes Playwright speak WebDriver BiDi, which needs no patched browser or driver.
	if (process.env.FIREFOX) {
		return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX,
			firefoxUserPrefs: FIREFOX_PREFERENCES });
	}
	return chromium.launch({
		executablePath: process.env.CHROMIUM,
		args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync",
			"--disable-component-update", `--disable-features=${DISABLED_FEATURES}`],
	});
}

/** Returns a page, and a list that gathers each console message, error, dialog and request. */
export async function newTab(context) {
	const page = await context.newPage(), faults = [];

	page.setDefaultTimeout(TIMEOUT);
	page.on("console", (message) => faults.push(`console: ${message.text()}`));
	page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
	page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
	page.on("request", (request) => request.url() === opened || faults.push(`request: ${request.url()}`));
	return { page, faults };
}

export function open(page, file) {
	opened = pathToFileURL(file).href;
	return page.goto(opened);
}
