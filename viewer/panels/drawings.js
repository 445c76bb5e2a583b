// SPDX-License-Identifier: GPL-2.0-or-later
// The histogram of sizes and the maps of fragmentation, which come ready drawn.
import { panels } from "../app.js";
import { element, fill, hint } from "../dom.js";
import { createMenu } from "../memory.js";

/** @import { App, View } from "../app.js" */
/** @import { Drawing } from "../memory.js" */

/**
 * @param {App} app
 * @param {string} key
 * @param {Drawing[]} drawings
 * @param {string} advice For when there is none.
 * @returns {View}
 */
function create(app, key, drawings, advice) {
	const body = element("div", { class: "drawing", tabindex: 0 }, hint(advice));
	const menu = createMenu(app, key, "Picture",
		drawings.map(({ resource, title }) => `${resource} ${title}`.trim()));
	return {
		element: body,
		tools: element("div", {}, menu.element),
		update(changed) {
			if (!drawings.length || !changed(key))
				return;
			const { svg } = drawings[menu.update()];
			fill(body, [new DOMParser().parseFromString(svg, "image/svg+xml").documentElement]);
		},
	};
}

panels.push({
	id: "sizes",
	title: "Sizes",
	place: "main",
	order: 51,
	applies: ({ memory }) => Boolean(memory?.sizes.length),
	create: (app) => create(app, "histogram", app.profile.memory?.sizes ?? [], ""),
}, {
	id: "fragmentation",
	title: "Fragmentation",
	place: "main",
	order: 52,
	applies: ({ memory }) => memory !== undefined,
	create: (app) => create(app, "map", app.profile.memory?.maps ?? [],
		"To see where the blocks lay, record with opmem --timeline, or run opmem --snapshot " +
		"while the program runs."),
});
