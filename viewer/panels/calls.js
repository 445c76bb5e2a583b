// SPDX-License-Identifier: GPL-2.0-or-later
// Who calls the selected function, and whom it calls.
import { panels } from "../app.js";
import { element, fill } from "../dom.js";
import { subjectHeading } from "../subject.js";
import { Table, figureColumns, nameColumn } from "../table.js";

/** @import { App, View } from "../app.js" */

/**
 * @param {App} app
 * @param {"caller" | "callee"} role
 * @param {string} title
 * @returns {View}
 */
function createList(app, role, title) {
	const id = `${role}s`, sortKey = `sort-${id}`;
	const table = new Table(id, title, {
		sort: (order) => app.state.set({ [sortKey]: order }),
		open: (fn) => app.select(fn, { isStep: true }),
	});
	return {
		element: table.element,
		update(changed) {
			if (!changed("measure", "function", sortKey))
				return;
			const { measure, profile, subject } = app, calls = measure.callsOf(subject, role);
			const hasCalls = measure.metric.hasStacks || profile.arcs.length;
			// Without stacks a program is above every function, and yet has called none.
			const functions = calls.used().filter((fn) =>
				fn && (measure.metric.hasStacks || profile.functions[fn].kind !== "group"));
			table.show({
				columns: [...figureColumns(measure, "Total", calls), nameColumn(measure, title)],
				functions,
				order: app.state.get(sortKey),
				ifEmpty: hasCalls ? `No ${role} was seen.` : "Calls were not recorded.",
			});
		},
	};
}

/**
 * @param {App} app
 * @returns {View}
 */
function create(app) {
	const heading = element("div");
	const lists = [createList(app, "caller", "Callers"), createList(app, "callee", "Callees")];
	return {
		element: element("div", { class: "calls" }, heading, ...lists.map((list) => list.element)),
		update(changed) {
			if (changed("measure", "function"))
				fill(heading, [subjectHeading(app)]);
			for (const list of lists)
				list.update(changed);
		},
	};
}

panels.push({ id: "calls", title: "Callers and callees", place: "detail", order: 0, create });
