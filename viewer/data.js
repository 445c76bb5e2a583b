// SPDX-License-Identifier: GPL-2.0-or-later
// Reads what libpp/html*.c put into the page. libpp/flame.h explains the model.

/**
 * @typedef {"group" | "user" | "library" | "kernel" | "jit" | "interpreter" | "other"} Kind
 *
 * @typedef {object} Func A function; if its kind is "group", the root, a program or a label.
 * @property {string} name
 * @property {Kind} kind
 * @property {string} image
 * @property {string} [file] Where it is defined.
 * @property {number} [line]
 * @property {boolean} [inlined]
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} variant Tells events of the same name apart.
 * @property {string} description
 * @property {boolean} isSampled Its first columns are a weight and a number of samples.
 * @property {boolean} hasStacks
 * @property {{name: string, unit: string, isMax: boolean, isOffered: boolean}[]} columns
 * @property {{period: number, countedShare: number, wholes: number[]}[]} sides New, then old.
 *
 * @typedef {object} Context
 * @property {number} side 1 is the old one of a differential.
 * @property {number} metric
 * @property {number} program A function; 0 if unknown.
 * @property {number} slice 0 if there are none.
 * @property {number} [tgid]
 * @property {number} [started] Tells two uses of a tgid apart.
 * @property {number} [tid]
 * @property {number} [cpu]
 * @property {string} [comm]
 * @property {string} [cgroup]
 * @property {string} [state]
 * @property {string} [host]
 *
 * @typedef {object} Slice Some epochs.
 * @property {number} start In seconds since 1970.
 * @property {number} end
 * @property {number} seconds Those of them that were recorded.
 *
 * @typedef {object} SourceFile
 * @property {string} name
 * @property {Record<number, string>} [lines] Those that are quoted.
 * @property {boolean} [isNewer] It changed after the code was built.
 * @property {string} [error] Why it could not be read.
 *
 * @typedef {object} Side As in opreport's JSON.
 * @property {{command: string, host: string, kernel: string, machine: string, cpu: string,
 *   mhz: number, start: number, seconds: number, counters: Record<string, number>}} recording
 * @property {{event: string, description: string, count: number, frequency: number,
 *   comm?: string, cgroup?: string, percent_counted: number, percent_complete?: number}[]} classes
 * @property {string} [caveat] Why there are no whole stacks.
 *
 * @typedef {object} Tables
 * @property {string} title
 * @property {string} version
 * @property {string} commandLine
 * @property {string} firstView
 * @property {string[]} focus
 * @property {string[]} warnings
 * @property {Record<string, string>} counterMeanings
 * @property {Side[]} sides New, then old.
 * @property {Slice[]} slices In the order of time.
 * @property {Func[]} functions
 * @property {Metric[]} metrics
 * @property {{name: string, unit: string, numerator: number, denominator: number,
 *   scale: number}[]} ratios Derived from the first columns of two metrics.
 * @property {Context[]} contexts
 * @property {SourceFile[]} files
 * @property {number} [hotPercent] From where on source is quoted; absent if it never is.
 * @property {number} contextLines
 * @property {import("./memory.js").Memory} [memory]
 *
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 */

/** @param {string} id */
function unpack(id) {
	const text = atob(document.getElementById(id)?.textContent ?? "");
	const bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		bytes[i] = text.charCodeAt(i);
	const plain = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
	return new Response(plain).arrayBuffer();
}

export class Numbers {
	#bytes;
	#at = 0;

	/** @param {ArrayBuffer} buffer */
	constructor(buffer) {
		this.#bytes = new Uint8Array(buffer);
	}

	next() {
		let byte = this.#bytes[this.#at++];
		let value = byte & 0x7f;
		for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
			byte = this.#bytes[this.#at++];
			value += (byte & 0x7f) * scale;
		}
		return value;
	}
}

/** @param {Numbers} numbers */
function readSpots(numbers) {
	// A file of -1 is unknown.
	return Array.from({ length: numbers.next() }, () => (
		{ fn: numbers.next(), file: numbers.next() - 1, line: numbers.next() }));
}

/**
 * Node 0 is the root. A node's descendants follow it, up to its `end`.
 * @param {Numbers} numbers
 * @param {ReturnType<typeof readSpots>} spots
 */
function readNodes(numbers, spots) {
	const count = numbers.next();
	const [parent, end, spot, fn] = Array.from({ length: 4 }, () => new Int32Array(count));
	const functionOf = Int32Array.from(spots, (each) => each.fn);
	for (let i = 0; i < count; i++)
		parent[i] = i - numbers.next();
	for (let i = 0; i < count; i++) {
		spot[i] = numbers.next();
		fn[i] = functionOf[spot[i]];
	}
	for (let i = count - 1; i >= 0; i--) {
		end[i] ||= i + 1;
		end[parent[i]] ||= end[i];
	}
	return { count, parent, end, spot, fn };
}

/**
 * Each row has room for `width` values, of which its metric uses the first.
 * @param {Numbers} numbers
 * @param {Tables} tables
 */
function readRows(numbers, tables) {
	const count = numbers.next();
	const widths = tables.contexts.map((each) => tables.metrics[each.metric].columns.length);
	const width = widths.reduce((a, b) => Math.max(a, b), 0);
	const node = new Int32Array(count), context = new Int32Array(count);
	const values = new Float64Array(count * width);
	for (let i = 0, at = 0; i < count; i++) {
		node[i] = at += numbers.next();
		context[i] = numbers.next();
		for (let column = 0; column < widths[context[i]]; column++)
			values[i * width + column] = numbers.next();
	}
	return { count, width, node, context, values };
}

/** @param {Numbers} numbers */
function readArcs(numbers) {
	return Array.from({ length: numbers.next() }, () => ({
		caller: numbers.next(),
		callee: numbers.next(),
		context: numbers.next(),
		value: numbers.next(),
	}));
}

export async function loadProfile() {
	const [json, packed] = await Promise.all([unpack("json"), unpack("numbers")]);
	/** @type {Tables} */
	const tables = JSON.parse(new TextDecoder().decode(json));
	const numbers = new Numbers(packed);
	const spots = readSpots(numbers);
	return {
		...tables,
		isDifferential: tables.sides.length > 1,
		spots,
		nodes: readNodes(numbers, spots),
		rows: readRows(numbers, tables),
		arcs: readArcs(numbers),
		/** For panels that read their own numbers. */
		packed,
	};
}
