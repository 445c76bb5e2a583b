// SPDX-License-Identifier: GPL-2.0-or-later
// The parts of a profile that can be shown on their own: a process, a program, a thread...
import { baseName } from "./figures.js";

/** @import { Context, Profile } from "./data.js" */
/** @import { Series } from "./measure.js" */

/**
 * @typedef {object} Axis
 * @property {string} tag
 * @property {string} title
 * @property {(context: Context, profile: Profile) => string | number | undefined} valueOf
 * @property {(context: Context, profile: Profile) => string} [labelOf] By default, its value.
 * @property {boolean} [isOfOneRun] Its values mean nothing on the other side of a differential.
 */

/** A menu of thousands helps nobody, and the rest are small. */
const MAX_CHOICES = 200;

/**
 * @param {Context} context
 * @param {Profile} profile
 */
function programOf(context, { functions }) {
	return context.program ? functions[context.program].image : undefined;
}

/**
 * @param {Context} context
 * @param {Profile} profile
 */
function processName(context, profile) {
	const isThreadsName = context.tid !== undefined && context.tid !== context.tgid;
	return (!isThreadsName && context.comm) || baseName(programOf(context, profile) ?? "process");
}

/** @type {Axis[]} */
const AXES = [
	{
		tag: "tgid",
		title: "Processes",
		valueOf: ({ tgid, started }) => (started ? `${tgid}-${started}` : tgid),
		labelOf: (context, profile) => `${processName(context, profile)} (${context.tgid})`,
		isOfOneRun: true,
	},
	{
		tag: "image",
		title: "Programs",
		valueOf: programOf,
		labelOf: (context, { functions }) => functions[context.program].name,
	},
	{ tag: "comm", title: "Names", valueOf: (context) => context.comm },
	{
		tag: "tid",
		title: "Threads",
		valueOf: (context) => context.tid,
		labelOf: ({ comm, tid }) => `${comm ?? "thread"} (${tid})`,
		isOfOneRun: true,
	},
	{ tag: "cgroup", title: "Cgroups", valueOf: (context) => context.cgroup },
	{ tag: "state", title: "Thread states", valueOf: (context) => context.state },
	{
		tag: "cpu",
		title: "CPUs",
		valueOf: (context) => context.cpu,
		labelOf: (context) => `CPU ${context.cpu}`,
	},
	{ tag: "host", title: "Hosts", valueOf: (context) => context.host, isOfOneRun: true },
];

/**
 * @param {Axis} axis
 * @param {Context} context
 * @param {Profile} profile
 */
function keyOf(axis, context, profile) {
	const value = axis.valueOf(context, profile);
	return value === undefined ? "" : `${axis.tag}:${value}`;
}

/**
 * The test for a choice's contexts; undefined if the profile has no such choice.
 * @param {Profile} profile
 * @param {string} key
 */
export function testFor(profile, key) {
	const axis = AXES.find(({ tag }) => key.startsWith(`${tag}:`));
	/** @param {Context} context */
	const takes = (context) => !!axis && keyOf(axis, context, profile) === key;
	return profile.contexts.some(takes) ? takes : undefined;
}

/**
 * Each context's share of a series on the new side, in percent.
 * @param {Profile} profile
 * @param {Series} series
 * @param {(a: number, b: number) => number} combine
 */
function contextShares({ rows, contexts, metrics }, series, combine) {
	const whole = metrics[series.metric].sides[0].wholes[series.column];
	const shares = contexts.map(() => 0);
	for (let row = 0; whole && row < rows.count; row++) {
		const at = rows.context[row], value = rows.values[row * rows.width + series.column];
		if (contexts[at].metric === series.metric && !contexts[at].side)
			shares[at] = combine(shares[at], 100 * value / whole);
	}
	return shares;
}

/**
 * The axes that divide the profile, each in a way of its own. Short ones come first, as do large
 * choices.
 * @param {Profile} profile
 * @param {Series} series
 * @param {(a: number, b: number) => number} combine
 */
export function listChoices(profile, series, combine) {
	const shares = contextShares(profile, series, combine);
	const divisions = new Set([profile.contexts.map(() => 0).join()]);
	// The busiest context of a process names it, since it may have run several programs.
	const order = [...shares.keys()].sort((a, b) => shares[b] - shares[a]);
	return AXES.filter((axis) => !axis.isOfOneRun || !profile.isDifferential).flatMap((axis) => {
		/** @type {Map<string, {key: string, label: string, share: number, rank: number}>} */
		const choices = new Map();
		const division = order.map((index) => {
			const context = profile.contexts[index], key = keyOf(axis, context, profile);
			const label = key && (axis.labelOf ?? axis.valueOf)(context, profile);
			const choice = choices.get(key) ??
				{ key, label: String(label), share: 0, rank: choices.size };
			choices.set(key, choice);
			choice.share = combine(choice.share, shares[index]);
			return choice.rank;
		}).join();
		if (divisions.has(division))
			return [];
		divisions.add(division);
		choices.delete("");
		const largest = [...choices.values()].sort((a, b) => b.share - a.share);
		return [{ title: axis.title, choices: largest.slice(0, MAX_CHOICES) }];
	}).sort((a, b) => a.choices.length - b.choices.length);
}
