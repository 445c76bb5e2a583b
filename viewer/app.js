// SPDX-License-Identifier: GPL-2.0-or-later
// What panels share: the profile, the state, and what follows from the two.
import { testFor } from "./choices.js";
import { Measure, listSeries } from "./measure.js";
import { findNames } from "./search.js";
import { State } from "./state.js";
import { timeRangeFor } from "./time.js";

/** @import { Func, Profile } from "./data.js" */

/**
 * @typedef {(...keys: string[]) => boolean} Changed Whether any of these keys of the state has
 *   changed. "measure" stands for all that the figures depend on.
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {HTMLElement} [tools] They go beside the tabs.
 * @property {(changed: Changed) => void} update Called only while it is shown. When it comes into
 *   sight, everything counts as changed.
 *
 * @typedef {object} Panel
 * @property {string} id
 * @property {string} title
 * @property {"strip" | "main" | "list" | "detail"} place The page's top, its middle, and its bottom
 *   left and right. Panels in one place are tabs.
 * @property {number} order Among those.
 * @property {(profile: Profile) => boolean} [applies] By default, it always does.
 * @property {(app: App) => View} create Called when it is first shown.
 */

/** @type {Panel[]} Each file in panels/ adds itself. */
export const panels = [];

/**
 * A short name that holds when the page is written again from another recording.
 * @param {Func} func
 */
function hashOf({ name, kind, image }) {
	const text = `${kind} ${name} ${image.slice(image.lastIndexOf("/") + 1)}`;
	let hash = 0x811c9dc5;
	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
	return (hash >>> 0).toString(36);
}

export class App {
	/** @type {((changed: Changed) => void)[]} */
	#listeners = [];
	/** @type {Map<string, number>} */
	#functionsByKey = new Map();
	#hottest;
	#darkness = matchMedia("(prefers-color-scheme: dark)");

	/** @param {Profile} profile */
	constructor(profile) {
		this.profile = profile;
		this.series = listSeries(profile);
		/** By function: what stands for it in the state. */
		this.keys = profile.functions.map((func, index) => {
			let key = hashOf(func);
			if (this.#functionsByKey.has(key))
				key += `-${index}`;
			this.#functionsByKey.set(key, index);
			return key;
		});
		this.state = new State((keys) => this.#update(keys));
		this.measure = this.#takeMeasure();
		this.#hottest = this.#findHottest();
		/** By function; null without a search. */
		this.matches = this.#search();
		this.#darkness.addEventListener("change", () => this.#update(new Set(["theme"])));
	}

	/** What the details are about: at first, the function that is hottest or grew most. */
	get subject() {
		return this.selection ?? this.#hottest;
	}

	get selection() {
		return this.#functionsByKey.get(this.state.get("function"));
	}

	get timeRange() {
		return timeRangeFor(this.profile, this.state.get("time"));
	}

	get isDark() {
		const theme = this.state.get("theme");
		return theme ? theme === "dark" : this.#darkness.matches;
	}

	/**
	 * @param {number} fn
	 * @param {{isStep?: boolean}} [options]
	 */
	select(fn, options) {
		this.state.set({ function: this.keys[fn] }, options);
	}

	/**
	 * Calls it now, and after each change.
	 * @param {(changed: Changed) => void} listener
	 */
	watch(listener) {
		this.#listeners.push(listener);
		listener(() => true);
	}

	#findHottest() {
		const { measure } = this, { self } = measure.functions;
		let hottest = 0, most = -Infinity;
		for (const fn of self.used()) {
			const { now, old } = measure.shares(self.at(fn));
			if (now - old > most)
				[hottest, most] = [fn, now - old];
		}
		return hottest;
	}

	#takeMeasure() {
		const { profile, state } = this;
		const series = this.series.find(({ name }) => name === state.get("metric")) ??
			this.series.find((each) => profile.metrics[each.metric].sides[0].wholes[each.column]) ??
			this.series[0];
		const takes = testFor(profile, state.get("process")), range = this.timeRange;
		return new Measure(profile, series, !range ? takes : (context) =>
			context.slice >= range.first && context.slice <= range.last &&
			(!takes || takes(context)));
	}

	#search() {
		const query = this.state.get("search").trim();
		if (!query)
			return null;
		// The root's name is ours, and no find.
		const names = this.profile.functions.slice(1).map((func) => func.name);
		return [false, ...findNames(query, names)];
	}

	/** @param {Set<string>} keys */
	#update(keys) {
		if (keys.has("metric") || keys.has("process") || keys.has("time")) {
			this.measure = this.#takeMeasure();
			this.#hottest = this.#findHottest();
			keys.add("measure");
		}
		if (keys.has("search"))
			this.matches = this.#search();
		for (const listener of this.#listeners)
			listener((...wanted) => wanted.some((key) => keys.has(key)));
	}
}
