// SPDX-License-Identifier: GPL-2.0-or-later
// One place of the page, with a tab for each of its panels. The state has the one that is shown.
import { panels } from "./app.js";
import { button, element, fill, onKeys } from "./dom.js";

/** @import { App, Panel, View } from "./app.js" */

/**
 * Returns nothing if no panel wants the place.
 * @param {App} app
 * @param {Panel["place"]} place
 */
export function createPlace(app, place) {
	const own = panels
		.filter((panel) => panel.place === place && (panel.applies?.(app.profile) ?? true))
		.sort((a, b) => a.order - b.order);
	if (!own.length)
		return undefined;
	/** @type {View[]} */
	const views = [];
	let shown = -1;

	/** @param {number} index */
	const show = (index) => app.state.set({ [place]: index ? own[index].id : "" });
	/** @param {number} step */
	const move = (step) => {
		show((shown + step + own.length) % own.length);
		tabs[shown].focus();
	};
	const tabs = own.map((panel, index) =>
		button(panel.title, () => show(index), { role: "tab", id: `tab-${panel.id}` }));
	const list = element("div", { role: "tablist" }, ...tabs);
	const tools = element("div", { class: "tools" });
	const body = element("div", { role: "tabpanel" });
	onKeys(list, { ArrowLeft: () => move(-1), ArrowRight: () => move(1) });

	app.watch((changed) => {
		const index = Math.max(0, own.findIndex((panel) => panel.id === app.state.get(place)));
		if (index === shown) {
			views[index].update(changed);
			return;
		}
		shown = index;
		tabs.forEach((tab, each) => {
			tab.setAttribute("aria-selected", String(each === index));
			tab.tabIndex = each === index ? 0 : -1;
		});
		views[index] ??= own[index].create(app);
		body.setAttribute("aria-labelledby", tabs[index].id);
		fill(tools, [views[index].tools]);
		fill(body, [views[index].element]);
		views[index].update(() => true);
	});
	return element("section", { class: `card ${place}` },
		element("div", { class: "bar" }, list, tools), body);
}
