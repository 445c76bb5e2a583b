import js from "@eslint/js";

const message = "Names are users' text: build elements with dom.js.";

export default [
	js.configs.recommended,
	{
		rules: {
			// tsc knows the browser's globals, and checks this.
			"no-undef": "off",
			eqeqeq: "error",
			"max-len": ["error", { code: 100, tabWidth: 4 }],
			"max-lines-per-function": ["error", 60],
			"no-eval": "error",
			"no-restricted-properties": [
				"error",
				...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
					property,
					message,
				})),
			],
			"no-shadow": "error",
			"no-var": "error",
			"prefer-const": "error",
		},
	},
];
