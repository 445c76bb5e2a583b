// SPDX-License-Identifier: GPL-2.0-or-later
// What was recorded, where and how, and what was lost.
import { panels } from "../app.js";
import { element } from "../dom.js";
import { formatAmount, formatCount, formatPercent, sentence } from "../figures.js";

/** @import { App, View } from "../app.js" */
/** @import { Profile, Side } from "../data.js" */

/** @typedef {[string, string | 0 | false | undefined]} Fact One without a value is left out. */

const DROPPED = "dropped.";

/**
 * @param {string} title
 * @param {Fact[]} facts
 */
function createGroup(title, facts) {
	const rows = facts.flatMap(([name, value]) =>
		(value ? [element("dt", {}, name), element("dd", {}, value)] : []));
	return rows.length > 0 &&
		element("section", {}, element("h2", {}, title), element("dl", {}, ...rows));
}

/**
 * @param {Side} side
 * @returns {Fact[]}
 */
function originOf({ recording }) {
	return [
		["Command", recording.command],
		["Started", recording.start && new Date(recording.start * 1000)
			.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" })],
		["Lasted", recording.seconds && formatAmount(recording.seconds * 1e9, "ns")],
		["Host", recording.host],
		["Kernel", `${recording.kernel} ${recording.machine}`.trim()],
		["CPU", recording.cpu + (recording.mhz ? `, ${formatCount(recording.mhz)} MHz` : "")],
	];
}

/**
 * @param {Side} side
 * @returns {Fact[]}
 */
function eventsOf({ classes }) {
	return classes.map((each) => {
		// Rounded down, so that 100 means all.
		const complete = Math.floor(10 * (each.percent_complete ?? 0)) / 10;
		return [[each.event, each.cgroup, each.comm].filter(Boolean).join(" "), [
			each.description || each.event,
			each.count && `a sample every ${formatCount(each.count)}`,
			!each.count && each.frequency && `sampled at ${formatCount(each.frequency)} Hz`,
			each.percent_counted < 100 &&
				`counted ${formatPercent(each.percent_counted)} of the time, and scaled up`,
			each.percent_complete !== undefined && `${complete}% of the stacks are complete`,
		].filter(Boolean).join("; ")];
	});
}

/**
 * @param {Profile} profile
 * @param {Side} side
 * @returns {Fact[]}
 */
function countsOf({ counterMeanings }, { recording: { counters } }) {
	const counts = Object.entries(counters)
		.filter(([name, value]) => value && !/^(time_|opmem\.)/.test(name));
	/** @type {Fact[]} */
	const facts = counts.map(([name, value]) => {
		const meaning = Object.hasOwn(counterMeanings, name) ? counterMeanings[name] : name;
		const hasShare = name.startsWith(DROPPED) && counters.received;
		return [formatCount(value),
			meaning + (hasShare ? ` (${formatPercent(100 * value / counters.received)})` : "")];
	});
	const isWhole = counters.received && !counts.some(([name]) => name.startsWith(DROPPED));
	return [...facts, ["0", isWhole && "samples were lost"]];
}

/**
 * @param {App} app
 * @returns {View}
 */
function create({ profile }) {
	const groups = profile.sides.flatMap((side, index) => {
		const suffix = profile.isDifferential ? [", new side", ", old side"][index] : "";
		return [
			createGroup(`Recording${suffix}`, originOf(side)),
			createGroup(`Events${suffix}`, eventsOf(side)),
			createGroup(`Samples and losses${suffix}`, countsOf(profile, side)),
		];
	});
	const report = createGroup("This page", [
		["Written by", `opscope ${profile.version}`],
		["Command", profile.commandLine.trim()],
	]);
	const warnings = profile.warnings.length > 0 && element("section", {},
		element("h2", {}, "Warnings"),
		element("ul", {}, ...profile.warnings.map((text) => element("li", {}, sentence(text)))));
	return {
		element: element("div", { id: "recording", tabindex: 0 }, ...groups, report, warnings),
		update() {},
	};
}

panels.push({ id: "recording", title: "Recording", place: "main", order: 100, create });
