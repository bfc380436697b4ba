// SPDX-License-Identifier: GPL-2.0-only
// For the page's scripts and their tests. It is here because the npm packages are.

import js from "@eslint/js";

export default [js.configs.recommended, {
	rules: {
		// tsc finds these, and knows the browser's globals.
		"no-undef": "off",
		"eqeqeq": "error",
		"no-eval": "error",
		"no-new-func": "error",
		"no-shadow": "error",
		"no-var": "error",
		"prefer-const": "error",
		"indent": ["error", "tab", { flatTernaryExpressions: true }],
		"max-len": ["error", { code: 110, tabWidth: 4 }],
		"max-lines": ["error", 400],
		"quotes": ["error", "double"],
		"semi": "error",
		"no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"]
			.map((property) => ({ property, message: "Names must stay text: use make()." }))],
	},
}];
