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
		return series.filter(({ column }) => metric.columns[column].isOffered);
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
		this.takes = takes;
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
		this.functions = this.sumBy(profile.functions.length, nodes.fn);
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
	 * The self and the total of each key. However often a stack has a key, it counts once.
	 * @param {number} count Of the keys.
	 * @param {Int32Array} keys By node.
	 * @param {ArrayLike<number>} [among] Only these nodes, in ascending order.
	 * @param {Int32Array} [via] By node: another one, whose key it has.
	 */
	sumBy(count, keys, among, via) {
		const { end } = this.profile.nodes, length = (among ?? end).length;
		const sums = { self: new Pairs(count), total: new Pairs(count) };
		for (const side of this.#sides) {
			const self = this.self[side], selfSum = sums.self[side];
			const total = this.total[side], totalSum = sums.total[side];
			const countedUntil = new Int32Array(count);
			for (let i = 0; i < length; i++) {
				const node = among ? among[i] : i, key = keys[via ? via[node] : node];
				selfSum[key] = this.combine(selfSum[key], self[node]);
				if (node < countedUntil[key])
					continue;
				countedUntil[key] = end[node];
				totalSum[key] = this.combine(totalSum[key], total[node]);
			}
		}
		return sums;
	}

	/**
	 * In ascending order.
	 * @param {number} subject A function.
	 */
	nodesOf(subject) {
		const { fn } = this.profile.nodes, found = [];
		for (let node = 0; (node = fn.indexOf(subject, node)) >= 0; node++)
			found.push(node);
		return found;
	}

	/**
	 * Of the stacks that have any of these functions.
	 * @param {boolean[]} isWanted By function.
	 * @returns {Pair}
	 */
	totalThrough(isWanted) {
		const { fn, end } = this.profile.nodes;
		let now = 0, old = 0;
		for (let node = 0; node < end.length; node++) {
			if (!isWanted[fn[node]])
				continue;
			now = this.combine(now, this.total.now[node]);
			old = this.combine(old, this.total.old[node]);
			node = end[node] - 1;
		}
		return { now, old };
	}

	/**
	 * What passed between a function and each of those next to it.
	 * @param {number} subject
	 * @param {"caller" | "callee"} role Theirs.
	 */
	callsOf(subject, role) {
		const { nodes: { fn, parent, end }, functions, arcs, contexts } = this.profile;
		const own = this.nodesOf(subject), children = [];
		for (const node of role === "callee" ? own : [])
			for (let child = node + 1; child < end[node]; child = end[child])
				children.push(child);
		const { total: sums } = role === "caller"
			? this.sumBy(functions.length, fn, own, parent)
			: this.sumBy(functions.length, fn, Int32Array.from(children).sort());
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
