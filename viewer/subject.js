// SPDX-License-Identifier: GPL-2.0-or-later
import { element } from "./dom.js";
import { formatShare, functionName, whereabouts } from "./figures.js";

/** @import { App } from "./app.js" */
/** @import { Pairs } from "./measure.js" */

/**
 * The heading of a panel that is about the selected function.
 * @param {App} app
 */
export function subjectHeading({ subject, measure, profile }) {
	const func = profile.functions[subject];
	/**
	 * @param {string} title
	 * @param {Pairs} pairs
	 */
	const share = (title, pairs) => element("div", { class: "share" },
		element("span", { class: "faint" }, title),
		element("b", {}, formatShare(measure, pairs.at(subject))));
	return element("div", { id: "subject" },
		element("div", {}, element("h2", {}, functionName(func)),
			element("p", { class: "faint", title: func.image }, whereabouts(func))),
		share("Self", measure.functions.self),
		measure.metric.hasStacks && share("Total", measure.functions.total));
}
