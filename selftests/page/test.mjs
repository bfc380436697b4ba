// SPDX-License-Identifier: GPL-2.0-only
// Uses the page as a person would. One process runs all the cases, so that they share a browser.

import "./harness.mjs";
import "./cases_stacks.mjs";
import "./cases_causes.mjs";
import "./cases_controls.mjs";
