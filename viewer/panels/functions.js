// SPDX-License-Identifier: GPL-2.0-or-later
// Every function with its self and its total. Its state is "sort".
import { panels } from "../app.js";
import { element } from "../dom.js";
import { baseName, formatCount } from "../figures.js";
import { Table, figureColumns, nameColumn } from "../table.js";

/** @import { App, View } from "../app.js" */
/** @import { Measure } from "../measure.js" */
/** @import { Column } from "../table.js" */

/**
 * @param {Measure} measure
 * @returns {Column[]}
 */
function columnsOf(measure) {
	const { self, total } = measure.functions, { functions } = measure.profile;
	return [
		...figureColumns(measure, "Self", self),
		...measure.metric.hasStacks ? figureColumns(measure, "Total", total) : [],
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

	function list() {
		const { measure, matches, profile } = app;
		const all = measure.functions.total.used()
			.filter((fn) => profile.functions[fn].kind !== "group");
		const functions = matches ? all.filter((fn) => matches[fn]) : all;
		tools.textContent = (matches ? `${formatCount(functions.length)} of ` : "") +
			formatCount(all.length);
		table.show({
			columns: columnsOf(measure),
			functions,
			order: app.state.get("sort") || (profile.isDifferential ? "self-change" : "self"),
			ifEmpty: matches ? "No function matches the search." : "Nothing was measured here.",
		});
	}

	return {
		element: table.element,
		tools,
		update(changed) {
			if (changed("measure", "search", "sort"))
				list();
			if (changed("measure", "search", "sort", "function"))
				table.mark(app.subject, changed("function") && app.selection !== undefined);
		},
	};
}

panels.push({ id: "functions", title: "Functions", place: "list", order: 0, create });
