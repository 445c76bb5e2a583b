// SPDX-License-Identifier: GPL-2.0-or-later
// What is above the panels: the title, the choices that hold for all of them, and the warnings.
import { listChoices, testFor } from "./choices.js";
import { button, element, fill, onKeys } from "./dom.js";
import { formatAmount, formatPercent, formatShare, longValue, sentence } from "./figures.js";

/** @import { App } from "./app.js" */

const MAX_WARNINGS = 3;
const KEYS = [
	["/", "Search, by text or by regular expression"],
	["i", "Invert the flame graph"],
	["Arrows", "Move among frames, rows or tabs"],
	["Enter", "Zoom into the frame; go to the caller or callee"],
	["Backspace", "Zoom out by one frame"],
	["Esc", "Clear the search, or else the zoom and the selection"],
	["t", "Change between light and dark"],
	["?", "Show these keys"],
];

/** @param {App} app */
function createSummary(app) {
	const summary = element("p", { id: "summary" });
	app.watch((changed) => {
		if (!changed("measure"))
			return;
		const { measure, profile } = app, total = measure.total.at(0);
		const { host, seconds, start } = profile.sides[0].recording;
		const before = profile.isDifferential ? `${longValue(measure, total, "old")} → ` : "";
		const date = new Date(start * 1000);
		summary.textContent = [
			(measure.column.isMax ? "At most " : "") + before + longValue(measure, total),
			profile.focus.length && `through ${profile.focus.join(" or ")}`,
			seconds >= 0.01 && `recorded for ${formatAmount(seconds * 1e9, "ns")}`,
			host,
			start && date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
		].filter(Boolean).join(" · ");
	});
	return summary;
}

/**
 * @param {App} app
 * @param {string} key
 */
function createMenu(app, key) {
	const menu = element("select", { id: key });
	menu.addEventListener("change", () => app.state.set({ [key]: menu.value }, { isStep: true }));
	return menu;
}

/** @param {App} app */
function createMetricMenu(app) {
	const menu = createMenu(app, "metric");
	fill(menu, app.series.map(({ name, metric }) =>
		element("option", { value: name, title: app.profile.metrics[metric].description }, name)));
	menu.disabled = app.series.length < 2;
	app.watch(() => {
		menu.value = app.measure.series.name;
	});
	return element("label", {}, "Metric", menu);
}

/** @param {App} app */
function createProcessMenu(app) {
	const menu = createMenu(app, "process");
	app.watch((changed) => {
		const { measure, profile } = app, chosen = app.state.get("process");
		if (changed("metric")) {
			const groups = listChoices(profile, measure.series, (a, b) => measure.combine(a, b));
			fill(menu, [element("option", { value: "" }, "All"), ...groups.map((group) =>
				element("optgroup", { label: group.title }, ...group.choices.map((choice) =>
					element("option", { value: choice.key },
						`${choice.label} · ${formatPercent(choice.share)}`))))]);
		}
		if (!changed("measure"))
			return;
		const value = testFor(profile, chosen) ? chosen : "";
		if (![...menu.options].some((option) => option.value === value))
			menu.append(element("option", { value }, value));
		menu.value = value;
		menu.disabled = menu.length < 2;
	});
	return element("label", {}, "Process", menu);
}

/** @param {App} app */
function createSearch(app) {
	const input = element("input", {
		id: "search",
		type: "search",
		placeholder: "Search functions",
		"aria-label": "Search functions",
		spellcheck: false,
		autocomplete: "off",
	});
	const result = element("output", { id: "matched", title: "The stacks that have a match" });
	input.addEventListener("input", () => app.state.set({ search: input.value }));
	onKeys(document.body, { "/": () => input.select() });
	app.watch((changed) => {
		if (!changed("search", "measure"))
			return;
		const { matches, measure } = app;
		if (input.value !== app.state.get("search"))
			input.value = app.state.get("search");
		const sum = matches && measure.totalThrough(matches);
		const share = sum?.now || sum?.old ? formatShare(measure, sum) : "No match";
		result.value = sum ? share : "";
	});
	return element("div", { class: "search" }, input, result, element("kbd", {}, "/"));
}

/** @param {App} app */
function createThemeButton(app) {
	const toggle = () => app.state.set({ theme: app.isDark ? "light" : "dark" });
	const label = "Change between light and dark";
	onKeys(document.body, { t: toggle });
	app.watch(() => {
		document.documentElement.dataset.theme = app.isDark ? "dark" : "light";
	});
	return button(element("i", { class: "half-moon" }), toggle,
		{ id: "theme", class: "icon", title: label, "aria-label": label });
}

function createHelp() {
	const rows = KEYS.flatMap(([key, meaning]) =>
		[element("dt", {}, element("kbd", {}, key)), element("dd", {}, meaning)]);
	const dialog = element("dialog", { "aria-label": "Keys" },
		element("h2", {}, "Keys"), element("dl", {}, ...rows),
		element("p", { class: "faint" }, "The address keeps the view: copy it to show someone."),
		button("Close", () => dialog.close()));
	// Its Escape closes it, and must do no more.
	dialog.addEventListener("keydown", (event) => event.stopPropagation());
	onKeys(document.body, { "?": () => dialog.showModal() });
	return [button("?", () => dialog.showModal(),
		{ class: "icon", title: "Keys", "aria-label": "Keys" }), dialog];
}

/** @param {App} app */
export function createHeader(app) {
	const { title } = app.profile;
	const [reset, clear] = [{ zoom: "", function: "" }, { search: "" }];
	onKeys(document.body, {
		Escape: () => app.state.set(app.state.get("search") ? clear : reset, { isStep: true }),
	});
	return element("header", {},
		element("span", { class: "logo", role: "img", "aria-label": "opscope", title: "opscope" }),
		element("div", { class: "title" }, element("h1", { title }, title), createSummary(app)),
		element("div", { class: "controls" }, createMetricMenu(app), createProcessMenu(app),
			createSearch(app), createThemeButton(app), ...createHelp()));
}

/** @param {App} app */
export function createWarnings({ profile, state }) {
	const caveats = new Set(profile.sides.flatMap((side) => side.caveat ?? []));
	const all = [...caveats, ...profile.warnings], more = all.length - MAX_WARNINGS;
	return all.length > 0 && element("ul", { id: "warnings", "aria-label": "Warnings" },
		...all.slice(0, MAX_WARNINGS).map((text) => element("li", {}, sentence(text))),
		more > 0 && element("li", {},
			button(`${more} more`, () => state.set({ main: "recording" }), { class: "link" })));
}
