// SPDX-License-Identifier: GPL-2.0-or-later
// The frames of a flame graph. Each finds its children only when they are wanted, so that the cost
// follows what is on the screen and not the size of the profile.

/** @import { Measure, Pair } from "./measure.js" */

/**
 * @typedef {object} Box A frame's place in its row, in pixels.
 * @property {Frame} frame
 * @property {number} x
 * @property {number} width
 * @property {number} hidden If not 0, it stands for so many children of `frame`, each too narrow.
 */

const MIN_WIDTH = 1.5;

export class Frame {
	/** @type {Frame[] | undefined} */
	#children;
	/** @type {number[]} The profile's nodes that it stands for. */
	#nodes = [];
	/** @type {number[]} If inverted: for each of those, the node at which the stack ends. */
	#leaves = [];
	/** @type {Pair} */
	total = { now: 0, old: 0 };
	/** @type {Pair} Always 0 if inverted. */
	self = { now: 0, old: 0 };
	size = 0;
	/** What its width stands for. That is its size, unless its children are maxima. */
	span = 0;

	/**
	 * @param {Measure} measure
	 * @param {boolean} isInverted
	 * @param {Frame} [parent]
	 * @param {number} [fn]
	 */
	constructor(measure, isInverted, parent, fn = 0) {
		this.measure = measure;
		this.isInverted = isInverted;
		this.parent = parent;
		this.fn = fn;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		if (!parent) {
			this.#nodes = [0];
			this.total = measure.total.at(0);
			this.size = measure.size(this.total);
		}
	}

	/** The largest first. */
	get children() {
		if (this.#children)
			return this.#children;
		const { functions } = this.measure.profile;
		/** @type {Map<number, Frame>} */
		const found = new Map();
		if (this.isInverted)
			this.#findCallers(found);
		else
			this.#findCallees(found);
		let sum = 0;
		for (const child of found.values())
			sum += child.size = this.measure.size(child.total);
		this.span = Math.max(sum, this.size);
		this.#nodes = this.#leaves = [];
		this.#children = [...found.values()].sort((a, b) =>
			b.size - a.size || (functions[a.fn].name < functions[b.fn].name ? -1 : 1));
		return this.#children;
	}

	/** From the root's child down to itself. */
	get path() {
		const path = [];
		for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
			path.push(frame);
		return path.reverse();
	}

	/**
	 * @param {Map<number, Frame>} found
	 * @param {number} node
	 */
	#childWith(found, node) {
		const fn = this.measure.profile.nodes.fn[node];
		let child = found.get(fn);
		if (!child)
			found.set(fn, child = new Frame(this.measure, this.isInverted, this, fn));
		child.#nodes.push(node);
		return child;
	}

	/**
	 * @param {Pair} sum
	 * @param {Measure["self"]} pairs
	 * @param {number} node
	 */
	#add(sum, pairs, node) {
		sum.now = this.measure.combine(sum.now, pairs.now[node]);
		sum.old = this.measure.combine(sum.old, pairs.old[node]);
	}

	/** @param {Map<number, Frame>} found */
	#findCallees(found) {
		const { total, self, profile: { nodes: { end } } } = this.measure;
		for (const parent of this.#nodes) {
			for (let node = parent + 1; node < end[parent]; node = end[node]) {
				if (!total.has(node))
					continue;
				const child = this.#childWith(found, node);
				this.#add(child.total, total, node);
				this.#add(child.self, self, node);
			}
		}
	}

	/** @param {Map<number, Frame>} found */
	#findCallers(found) {
		const { self, profile: { nodes: { count, parent } } } = this.measure;
		/**
		 * @param {number} node
		 * @param {number} leaf
		 */
		const take = (node, leaf) => {
			const child = this.#childWith(found, node);
			child.#leaves.push(leaf);
			this.#add(child.total, self, leaf);
		};
		for (let node = 1; !this.parent && node < count; node++)
			if (self.has(node))
				take(node, node);
		this.#leaves.forEach((leaf, index) => {
			if (parent[this.#nodes[index]])
				take(parent[this.#nodes[index]], leaf);
		});
	}
}

/**
 * @param {Box} box
 * @param {Box[]} row
 */
function addChildren({ frame, x, width }, row) {
	const { children } = frame, scale = width / frame.span;
	let at = 0;
	for (; at < children.length && children[at].size * scale >= MIN_WIDTH; at++) {
		row.push({ frame: children[at], x, width: children[at].size * scale, hidden: 0 });
		x += children[at].size * scale;
	}
	let rest = 0;
	for (let i = at; i < children.length; i++)
		rest += children[i].size * scale;
	if (rest >= MIN_WIDTH)
		row.push({ frame, x, width: rest, hidden: children.length - at });
}

/** The rows of a graph in which one frame has the whole width. They too are made on demand. */
export class Layout {
	/**
	 * @param {Frame} zoomed
	 * @param {number} width
	 */
	constructor(zoomed, width) {
		this.zoomed = zoomed;
		const above = zoomed.path;
		/** @type {Box[][]} Each from left to right. */
		this.rows = [above[0]?.parent ?? zoomed, ...above]
			.map((frame) => [{ frame, x: 0, width, hidden: 0 }]);
	}

	/**
	 * Empty below the last one.
	 * @param {number} depth
	 */
	row(depth) {
		while (this.rows.length <= depth) {
			/** @type {Box[]} */
			const row = [];
			for (const box of this.rows[this.rows.length - 1])
				if (!box.hidden)
					addChildren(box, row);
			if (!row.length)
				break;
			this.rows.push(row);
		}
		return this.rows[depth] ?? [];
	}
}
