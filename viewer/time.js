// SPDX-License-Identifier: GPL-2.0-or-later
// The range of time that is chosen. The state has it in seconds, so a link outlives the recording.

/** @import { Profile } from "./data.js" */

/** @typedef {{first: number, last: number}} TimeRange Indexes of slices. */

/**
 * The slices whose middles are in the range; undefined if there are none.
 * @param {Profile} profile
 * @param {string} key
 * @returns {TimeRange | undefined}
 */
export function timeRangeFor({ slices }, key) {
	const [since, until] = key.split("-").map(Number);
	const isIn = slices.map(({ start, end }) =>
		start + end >= 2 * since && start + end <= 2 * until);
	const first = isIn.indexOf(true);
	return first < 0 ? undefined : { first, last: isIn.lastIndexOf(true) };
}

/**
 * @param {Profile} profile
 * @param {TimeRange} range
 */
export function timeKeyFor({ slices }, { first, last }) {
	return `${slices[first].start}-${slices[last].end}`;
}

/**
 * In the reader's zone, as opreport prints it.
 * @param {number} seconds
 */
export function formatMoment(seconds) {
	const date = new Date(Math.round(seconds) * 1000);
	const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
	return local.toISOString().slice(0, 19).replace("T", " ");
}
