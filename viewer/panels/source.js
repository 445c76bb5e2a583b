// SPDX-License-Identifier: GPL-2.0-or-later
// The selected function's lines, with what each cost in itself and with the calls that it made.
import { panels } from "../app.js";
import { element, fill, hint } from "../dom.js";
import { baseName, figure } from "../figures.js";
import { subjectHeading } from "../subject.js";

/** @import { App, View } from "../app.js" */
/** @import { Profile, SourceFile } from "../data.js" */
/** @import { Pairs } from "../measure.js" */

/** @typedef {Map<number, number>} Lines From a line's number to its spot. */

const LINES_BEFORE_START = 2;

/**
 * By file. Files and lines are in order of their totals.
 * @param {App} app
 * @param {Pairs} totals By spot.
 */
function linesByFile({ profile }, totals) {
	/** @type {Map<SourceFile, Lines>} */
	const files = new Map();
	const spots = totals.used().filter((spot) => profile.spots[spot].file >= 0);
	for (const spot of spots.sort((a, b) => totals.now[b] - totals.now[a])) {
		const file = profile.files[profile.spots[spot].file];
		files.set(file, (files.get(file) ?? new Map()).set(profile.spots[spot].line, spot));
	}
	return files;
}

/**
 * The lines with a value, and the quoted ones around them and after the function's start.
 * @param {SourceFile} file
 * @param {Lines} lines
 * @param {number | undefined} start
 * @param {number} reach
 */
function numbersToShow(file, lines, start, reach) {
	const numbers = new Set(lines.keys());
	const marks = [...numbers, start ?? 0].filter(Boolean);
	const first = marks.reduce((a, b) => Math.min(a, b), Infinity);
	const top = first === start ? first - LINES_BEFORE_START : 1;
	for (const mark of marks)
		for (let number = Math.max(top, mark - reach); number <= mark + reach; number++)
			if (file.lines?.[number] !== undefined)
				numbers.add(number);
	return [...numbers].sort((a, b) => a - b);
}

/**
 * What is amiss with a file's text, if anything.
 * @param {Profile} profile
 * @param {SourceFile} file
 * @param {Lines} lines
 */
function remarkOn({ hotPercent }, file, lines) {
	if (hotPercent === undefined)
		return "This page was written without source code.";
	if (file.error)
		return `Not read: ${file.error}. If it has moved, give opreport --search-dirs.`;
	if (file.isNewer)
		return "It has changed since the build, so figures may be beside the wrong lines.";
	if ([...lines.keys()].some((number) => number && file.lines?.[number] === undefined))
		return `The page has the text only of functions with ${hotPercent}% or more (opreport -t).`;
	return "";
}

/**
 * @param {App} app
 * @param {SourceFile} file
 * @param {Lines} lines
 * @param {Pairs[]} columns By spot.
 */
function createFile({ profile, measure, subject }, file, lines, columns) {
	const func = profile.functions[subject], remark = remarkOn(profile, file, lines);
	const start = baseName(func.file ?? "") === baseName(file.name) ? func.line : undefined;
	const [[hottest, hottestSpot]] = lines, totals = columns[columns.length - 1];
	const numbers = numbersToShow(file, lines, start, profile.contextLines);
	const rows = numbers.map((number, index) => {
		const spot = lines.get(number);
		const classes = [
			spot !== undefined && "sampled",
			number === hottest && "hottest",
			index && number > numbers[index - 1] + 1 && file.lines && "after-gap",
		];
		const heat = spot === undefined ? 0 : totals.now[spot] / (totals.now[hottestSpot] || 1);
		return element("tr", { class: classes.filter(Boolean).join(" "), style: `--heat: ${heat}` },
			...columns.map((pairs) => element("td", { class: "cost" },
				spot !== undefined && figure(measure, pairs.at(spot), false))),
			element("th", { scope: "row" }, number ? String(number) : ""),
			element("td", { class: "code" }, number ? file.lines?.[number] : "(code of no line)"));
	});
	const titles = ["Self", "Total"].slice(0, columns.length);
	return element("table", {},
		element("thead", {},
			element("tr", {}, ...titles.map((title) => element("th", {}, title)),
				element("th", { class: "file", colspan: 2 }, file.name)),
			remark && element("tr", {},
				element("td", { class: "remark", colspan: columns.length + 2 }, remark))),
		element("tbody", {}, ...rows));
}

/** @param {App} app */
function createFiles(app) {
	const { measure, profile, subject } = app;
	const { self, total } =
		measure.sumBy(profile.spots.length, profile.nodes.spot, measure.nodesOf(subject));
	const files = [...linesByFile(app, total)];
	if (files.length)
		return files.map(([file, lines]) =>
			createFile(app, file, lines, measure.metric.hasStacks ? [self, total] : [self]));
	if (profile.functions[subject].kind === "group" || !measure.functions.total.now[subject])
		return [hint(`Select a function${profile.isDifferential ? " of the new side" : ""}.`)];
	return [hint("Its lines are not known. Build it with -g, or install its debug package.")];
}

/**
 * @param {App} app
 * @returns {View}
 */
function create(app) {
	const heading = element("div");
	const text = element("div",
		{ id: "source", tabindex: 0, role: "region", "aria-label": "Source" });
	return {
		element: element("div", { class: "source" }, heading, text),
		tools: element("span", { class: "faint" }, app.profile.isDifferential && "Of the new side"),
		update(changed) {
			if (!changed("measure", "function"))
				return;
			fill(heading, [subjectHeading(app)]);
			fill(text, createFiles(app));
			requestAnimationFrame(() => {
				const line = text.querySelector(".hottest")?.getBoundingClientRect();
				const { top, height } = text.getBoundingClientRect();
				text.scrollTop += line ? line.top - top - height / 2 : 0;
			});
		},
	};
}

panels.push({ id: "source", title: "Source", place: "detail", order: 1, create });
