// SPDX-License-Identifier: GPL-2.0-or-later
// One column of one metric, for the chosen contexts, added up in all the ways that panels show.

/** @import { Context, Metric, Profile } from "./data.js" */

/**
 * @typedef {object} Series What can be chosen as the metric.
 * @property {string} name
 * @property {number} metric
 * @property {number} column
 *
 * @typedef {{now: number, old: number}} Pair Without a differential, `old` is 0.
 */

/** Standard errors that chance exceeds one time in twenty, as in libpp/diff.c. */
const NOISE_SIGMAS = 1.96;
/** Relative changes at which the colour deepens, as in libpp/svg.c. */
const CHANGE_STEPS = [0.005, 0.1, 0.3, 0.6];

/**
 * @param {Profile} profile
 * @returns {Series[]}
 */
export function listSeries({ metrics }) {
	return metrics.flatMap((metric, index) => {
		const hasNamesake = metrics.some((other) => other !== metric && other.name === metric.name);
		const event = metric.name + (hasNamesake ? metric.variant : "");
		const series = metric.columns.map(({ name }, column) => {
			const isPlain = metric.isSampled ? !column : metric.columns.length === 1;
			return { name: isPlain ? event : `${event}: ${name}`, metric: index, column };
		});
		// The number of samples says what their weight says, but less well.
		return series.filter(({ column }) => !metric.isSampled || column !== 1);
	});
}

/** A pair for each node, function or spot. */
export class Pairs {
	/** @param {number} count */
	constructor(count) {
		this.now = new Float64Array(count);
		this.old = new Float64Array(count);
	}

	/**
	 * @param {number} index
	 * @returns {Pair}
	 */
	at(index) {
		return { now: this.now[index], old: this.old[index] };
	}

	/** @param {number} index */
	has(index) {
		return this.now[index] > 0 || this.old[index] > 0;
	}

	/** The indexes that have a value. */
	used() {
		return [...this.now.keys()].filter((index) => this.has(index));
	}
}

export class Measure {
	/** @type {("now" | "old")[]} */
	#sides;
	/** By context. */
	#isChosen;

	/**
	 * @param {Profile} profile
	 * @param {Series} series
	 * @param {(context: Context) => boolean} [takes] Without it, shares are of the whole profile.
	 */
	constructor(profile, series, takes) {
		const { nodes } = profile;
		this.profile = profile;
		this.series = series;
		/** @type {Metric} */
		this.metric = profile.metrics[series.metric];
		this.column = this.metric.columns[series.column];
		/** Values are weights, to be shown as numbers of samples. */
		this.isSampled = this.metric.isSampled && !series.column;
		this.#sides = profile.isDifferential ? ["now", "old"] : ["now"];
		this.#isChosen = profile.contexts.map((context) =>
			context.metric === series.metric && (!takes || takes(context)));
		/** By node. */
		this.self = new Pairs(nodes.count);
		this.total = new Pairs(nodes.count);
		this.#addUp();
		const [now, old = 0] = this.metric.sides.map((side) => side.wholes[series.column]);
		/** @type {Pair} */
		this.whole = takes ? this.total.at(0) : { now, old };
		/** By function. */
		this.functions = {
			self: this.selfBy(profile.functions.length, nodes.fn),
			total: this.totalBy(profile.functions.length, (node) => nodes.fn[node]),
		};
	}

	/**
	 * @param {number} a
	 * @param {number} b
	 */
	combine(a, b) {
		return this.column.isMax ? Math.max(a, b) : a + b;
	}

	#addUp() {
		const { nodes: { count, parent }, rows, contexts } = this.profile;
		for (let row = 0; row < rows.count; row++) {
			if (!this.#isChosen[rows.context[row]])
				continue;
			const self = contexts[rows.context[row]].side ? this.self.old : this.self.now;
			const value = rows.values[row * rows.width + this.series.column];
			self[rows.node[row]] = this.combine(self[rows.node[row]], value);
		}
		for (const side of this.#sides) {
			const total = this.total[side];
			total.set(this.self[side]);
			for (let node = count - 1; node > 0; node--)
				total[parent[node]] = this.combine(total[parent[node]], total[node]);
		}
	}

	/**
	 * @param {number} count Of the keys.
	 * @param {Int32Array} keys By node.
	 */
	selfBy(count, keys) {
		const sums = new Pairs(count);
		for (const side of this.#sides) {
			const sum = sums[side], self = this.self[side];
			for (let node = 0; node < self.length; node++)
				if (self[node])
					sum[keys[node]] = this.combine(sum[keys[node]], self[node]);
		}
		return sums;
	}

	/**
	 * However often a stack has a key, it counts once.
	 * @param {number} count Of the keys.
	 * @param {(node: number) => number} keyOf -1 for a node that has none.
	 */
	totalBy(count, keyOf) {
		const { end } = this.profile.nodes;
		const sums = new Pairs(count), countedUntil = new Int32Array(count);
		const { now, old } = this.total, hasOld = this.profile.isDifferential;
		for (let node = 0; node < end.length; node++) {
			const key = keyOf(node);
			if (key < 0 || node < countedUntil[key])
				continue;
			countedUntil[key] = end[node];
			sums.now[key] = this.combine(sums.now[key], now[node]);
			if (hasOld)
				sums.old[key] = this.combine(sums.old[key], old[node]);
		}
		return sums;
	}

	/**
	 * What passed between a function and each of those next to it.
	 * @param {number} subject
	 * @param {"caller" | "callee"} role Theirs.
	 */
	callsOf(subject, role) {
		const { nodes: { fn, parent }, functions, arcs, contexts } = this.profile;
		const sums = this.totalBy(functions.length, role === "caller"
			? (node) => (node && fn[node] === subject ? fn[parent[node]] : -1)
			: (node) => (node && fn[parent[node]] === subject ? fn[node] : -1));
		for (const arc of this.series.column ? [] : arcs)
			if (arc[role === "caller" ? "callee" : "caller"] === subject &&
				this.#isChosen[arc.context])
				sums[contexts[arc.context].side ? "old" : "now"][arc[role]] += arc.value;
		return sums;
	}

	/**
	 * In percent.
	 * @param {Pair} pair
	 * @returns {Pair}
	 */
	shares({ now, old }) {
		return { now: now && 100 * now / this.whole.now, old: old && 100 * old / this.whole.old };
	}

	/**
	 * What things are ranked and drawn by. Both sides count, so that what is gone can be seen.
	 * @param {Pair} pair
	 */
	size(pair) {
		const { now, old } = this.shares(pair);
		return now + old;
	}

	/**
	 * The test for two proportions, with Yates's correction for small counts.
	 * @param {Pair} shares
	 */
	#isNoise(shares) {
		const [n, oldN] = this.metric.sides.map((side, index) =>
			(index ? this.whole.old : this.whole.now) / side.period * side.countedShare);
		const pooled = (shares.now * n + shares.old * oldN) / 100 / (n + oldN);
		const spread = 1 / n + 1 / oldN;
		const gap = Math.abs(shares.now - shares.old) / 100 - spread / 2;
		return n > 0 && oldN > 0 && gap <= NOISE_SIGMAS * Math.sqrt(pooled * (1 - pooled) * spread);
	}

	/**
	 * The percentage points gained, and the variable of theme.css that shows it.
	 * @param {Pair} pair
	 */
	change(pair) {
		const shares = this.shares(pair), points = shares.now - shares.old;
		const isNoise = this.isSampled && this.#isNoise(shares);
		const ratio = Math.abs(points) / Math.max(shares.now, shares.old);
		const step = isNoise ? 0 : CHANGE_STEPS.filter((least) => ratio >= least).length;
		return { points, isNoise, colour: step ? (points > 0 ? "more" : "less") + step : "same" };
	}
}
