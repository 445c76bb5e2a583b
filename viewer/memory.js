// SPDX-License-Identifier: GPL-2.0-or-later
// What opmem has recorded, as libpp/html_memory.c packs it.
import { Numbers } from "./data.js";
import { element } from "./dom.js";

/**
 * @typedef {object} Drawing
 * @property {string} resource
 * @property {string} title
 * @property {string} svg
 *
 * @typedef {object} PackedBand
 * @property {string} label
 * @property {number} blocks
 * @property {number} rows
 * @property {number} rowStep Only every so-manyth row has its bars.
 * @property {number} height
 * @property {number} bars
 *
 * @typedef {object} PackedPicture
 * @property {string} resource
 * @property {string} noun
 * @property {string} freed
 * @property {boolean} hasBytes
 * @property {boolean} byStack
 * @property {boolean} isAbridged
 * @property {number} start In ns, as all times are.
 * @property {number} end
 * @property {number} points
 * @property {string[]} allocators By colour.
 * @property {PackedBand[]} bands
 *
 * @typedef {{name: string, where: string, isWrapper: boolean}} StackFrame
 *
 * @typedef {object} Timeline
 * @property {number} offset Of its numbers.
 * @property {string} process
 * @property {string[]} colours
 * @property {PackedPicture[]} pictures
 * @property {number} nodes
 * @property {StackFrame[][]} places
 *
 * @typedef {{sizes: Drawing[], maps: Drawing[], timeline?: Timeline}} Memory
 *
 * @typedef {object} Bar
 * @property {number} start
 * @property {number} end
 * @property {number} count Of blocks. The rest is about the one that lived longest.
 * @property {boolean} isFreed
 * @property {number} colour
 * @property {number} bytes
 * @property {number} address
 * @property {number} from A node.
 * @property {number} to
 *
 * @typedef {PackedBand & {shown: Bar[][]}} Band Its rows' bars are in the order of time.
 * @typedef {Omit<PackedPicture, "bands"> & {bands: Band[], curve: Float64Array}} Picture
 */

const NUMBERS_PER_BAR = 8;

/**
 * @param {Numbers} numbers
 * @param {PackedBand} band
 * @param {number} colours
 * @returns {Band}
 */
function readBand(numbers, band, colours) {
	/** @type {Bar[][]} */
	const shown = Array.from({ length: Math.ceil(band.rows / band.rowStep) }, () => []);
	for (let i = 0, row = 0, start = 0, address = 0; i < band.bars; i++) {
		const down = numbers.next();
		row += down;
		start = (down ? 0 : start) + numbers.next();
		const end = start + numbers.next(), look = numbers.next(), bytes = numbers.next();
		const step = numbers.next();
		address += step % 2 ? -(step + 1) / 2 : step / 2;
		shown[row].push({
			start, end, bytes, address,
			count: Math.floor(look / colours / 2),
			isFreed: Math.floor(look / colours) % 2 === 1,
			colour: look % colours,
			from: numbers.next(),
			to: numbers.next(),
		});
	}
	return { ...band, shown };
}

/** The lifetimes. A picture is unpacked when it is first asked for. */
export class Lives {
	#timeline;
	#packed;
	/** @type {number[]} Where each picture starts, and then the nodes. */
	#offsets;
	/** @type {Picture[]} */
	#pictures = [];
	#parents;
	#places;

	/**
	 * @param {Timeline} timeline
	 * @param {ArrayBuffer} packed
	 */
	constructor(timeline, packed) {
		const bytes = new Uint8Array(packed);
		let at = timeline.offset;
		this.#timeline = timeline;
		this.#packed = packed;
		this.#offsets = [at, ...timeline.pictures.map(({ points, bands }) => {
			let left = bands.reduce((sum, band) => sum + NUMBERS_PER_BAR * band.bars, points);
			for (; left && at < bytes.length; at++)
				left -= Number(bytes[at] < 0x80);
			return at;
		})];
		const numbers = new Numbers(packed.slice(at));
		this.#parents = new Uint32Array(timeline.nodes);
		this.#places = new Uint32Array(timeline.nodes);
		for (let node = 2; node < timeline.nodes; node++) {
			this.#parents[node] = node - (numbers.next() || node);
			this.#places[node] = numbers.next();
		}
	}

	/** @param {number} index */
	picture(index) {
		if (!this.#pictures[index]) {
			const { pictures, colours } = this.#timeline, picture = pictures[index];
			const numbers = new Numbers(
				this.#packed.slice(this.#offsets[index], this.#offsets[index + 1]));
			this.#pictures[index] = {
				...picture,
				curve: Float64Array.from({ length: picture.points }, () => numbers.next()),
				bands: picture.bands.map((band) => readBand(numbers, band, colours.length)),
			};
		}
		return this.#pictures[index];
	}

	/**
	 * From the inside out.
	 * @param {number} node
	 */
	stack(node) {
		/** @type {StackFrame[]} */
		const frames = [];
		for (; node > 1; node = this.#parents[node])
			frames.push(...(this.#timeline.places[this.#places[node] - 1] ?? []));
		return node ? [...frames, { name: "[truncated]", where: "", isWrapper: true }] : frames;
	}
}

/**
 * A menu whose choice is kept in the state. It is hidden if there is nothing to choose.
 * @param {import("./app.js").App} app
 * @param {string} key
 * @param {string} label
 * @param {string[]} titles
 */
export function createMenu(app, key, label, titles) {
	const menu = element("select", { "aria-label": label, id: key },
		...titles.map((title) => element("option", {}, title)));
	menu.hidden = titles.length < 2;
	menu.addEventListener("change", () =>
		app.state.set({ [key]: menu.selectedIndex ? String(menu.selectedIndex) : "" }));
	return {
		element: menu,
		/** Shows the state's choice, and returns it. */
		update() {
			const index = Number(app.state.get(key));
			return menu.selectedIndex = titles[index] === undefined ? 0 : index;
		},
	};
}
