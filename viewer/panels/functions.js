// SPDX-License-Identifier: GPL-2.0-or-later
// Every function with its self and its total. Its state is "sort".
import { panels } from "../app.js";
import { element } from "../dom.js";
import { baseName, formatCount } from "../figures.js";
import { Measure } from "../measure.js";
import { Table, figureColumns, nameColumn } from "../table.js";

/** @import { App, View } from "../app.js" */
/** @import { Column } from "../table.js" */

/**
 * Derived metrics, such as IPC, of each function's own code.
 * @param {Measure} measure
 * @returns {Column[]}
 */
function ratioColumns({ profile, takes }) {
	return profile.ratios.map(({ name, unit, numerator, denominator, scale }) => {
		const [above, below] = [numerator, denominator].map((metric) =>
			new Measure(profile, { name, metric, column: 0 }, takes).functions.self.now);
		/** @param {number} fn */
		const rank = (fn) => (below[fn] ? scale * above[fn] / below[fn] : -1);
		return {
			id: `ratio-${name}`,
			title: `${name} ${unit}`.trim(),
			width: `${Math.max(9, name.length + unit.length + 6)}ch`,
			cell: (fn) => (below[fn] ? rank(fn).toFixed(2) : ""),
			rank,
		};
	});
}

/**
 * @param {Measure} measure
 * @returns {Column[]}
 */
function columnsOf(measure) {
	const { self, total } = measure.functions, { functions } = measure.profile;
	return [
		...figureColumns(measure, "Self", self),
		...measure.metric.hasStacks ? figureColumns(measure, "Total", total) : [],
		...ratioColumns(measure),
		nameColumn(measure, "Function"),
		{
			id: "image",
			title: "Image",
			width: "minmax(70px, 1fr)",
			cell: (fn) => element("span", { class: "faint", title: functions[fn].image },
				baseName(functions[fn].image)),
			rank: (fn) => baseName(functions[fn].image).toLowerCase(),
			isText: true,
		},
	];
}

/**
 * @param {App} app
 * @returns {View}
 */
function create(app) {
	const tools = element("span", { id: "function-count", class: "faint" });
	const table = new Table("functions", "Functions", {
		sort: (order) => app.state.set({ sort: order }),
		open: (fn) => app.select(fn, { isStep: true }),
		visit: (fn) => app.select(fn),
	});

	/** @type {Column[]} */
	let columns = [];

	function list() {
		const { measure, matches, profile } = app;
		const all = measure.functions.total.used()
			.filter((fn) => profile.functions[fn].kind !== "group");
		const functions = matches ? all.filter((fn) => matches[fn]) : all;
		tools.textContent = (matches ? `${formatCount(functions.length)} of ` : "") +
			formatCount(all.length);
		table.show({
			columns,
			functions,
			order: app.state.get("sort") || (profile.isDifferential ? "self-change" : "self"),
			ifEmpty: matches ? "No function matches the search." : "Nothing was measured here.",
		});
	}

	return {
		element: table.element,
		tools,
		update(changed) {
			if (changed("measure"))
				columns = columnsOf(app.measure);
			if (changed("measure", "search", "sort"))
				list();
			if (changed("measure", "search", "sort", "function"))
				table.mark(app.subject, changed("function") && app.selection !== undefined);
		},
	};
}

panels.push({ id: "functions", title: "Functions", place: "list", order: 0, create });
