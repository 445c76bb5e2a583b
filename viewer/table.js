// SPDX-License-Identifier: GPL-2.0-or-later
// A table of functions. It has elements only for the rows in sight, so it may be of any length.
import { button, element, fill, hint, onKeys } from "./dom.js";
import { changeFigure, figure, functionName } from "./figures.js";

/** @import { Measure, Pairs } from "./measure.js" */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} width As in CSS grid.
 * @property {(fn: number) => Node | string} cell
 * @property {(fn: number) => number | string} rank Numbers sort downwards first, and text upwards.
 * @property {boolean} [isText]
 *
 * @typedef {object} Content
 * @property {Column[]} columns
 * @property {number[]} functions In any order.
 * @property {string} order A column's id; after a "-", for the opposite order.
 * @property {string} ifEmpty
 *
 * @typedef {object} Actions
 * @property {(order: string) => void} sort
 * @property {(fn: number) => void} open For a click, and for Enter.
 * @property {(fn: number) => void} [visit] For the keys that move.
 */

/** As in page.css. */
const ROW_HEIGHT = 26;
const SPARE_ROWS = 8;

/**
 * The column of these figures, and in a differential that of their change.
 * @param {Measure} measure
 * @param {string} title
 * @param {Pairs} pairs By function.
 * @returns {Column[]}
 */
export function figureColumns(measure, title, pairs) {
	const id = title.toLowerCase(), { isDifferential } = measure.profile;
	/** @type {Column} */
	const change = {
		id: `${id}-change`,
		title: "Change",
		width: "90px",
		cell: (fn) => changeFigure(measure, pairs.at(fn)),
		rank: (fn) => measure.change(pairs.at(fn)).points,
	};
	return [{
		id,
		title,
		width: "144px",
		cell: (fn) => figure(measure, pairs.at(fn)),
		rank: (fn) => measure.size(pairs.at(fn)),
	}, ...isDifferential ? [change] : []];
}

/**
 * @param {Measure} measure
 * @param {string} title
 * @returns {Column}
 */
export function nameColumn({ profile: { functions } }, title) {
	return {
		id: "name",
		title,
		width: "minmax(120px, 3fr)",
		cell: (fn) => functionName(functions[fn]),
		rank: (fn) => functions[fn].name.toLowerCase(),
		isText: true,
	};
}

/**
 * @param {number[]} functions
 * @param {Column} column
 * @param {boolean} isReversed
 */
function sorted(functions, column, isReversed) {
	const sign = (column.isText ? 1 : -1) * (isReversed ? -1 : 1);
	return functions.map((fn) => ({ fn, rank: column.rank(fn) }))
		.sort((a, b) => sign * (Number(a.rank > b.rank) - Number(a.rank < b.rank)))
		.map(({ fn }) => fn);
}

export class Table {
	/** @type {Column[]} */
	#columns = [];
	/** @type {number[]} */
	#functions = [];
	#current = -1;
	/** It had no height yet when the current row was to be brought into sight. */
	#wantsReveal = false;
	#actions;
	#titles = element("div", { role: "row", class: "titles" });
	#rows = element("div", { role: "rowgroup", class: "rows" });
	#notice = element("div");

	/**
	 * @param {string} id
	 * @param {string} label
	 * @param {Actions} actions
	 */
	constructor(id, label, actions) {
		this.#actions = actions;
		this.element = element("div",
			{ id, class: "table", role: "grid", tabindex: 0, "aria-label": label },
			this.#titles, this.#rows, this.#notice);
		const page = () => Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
		onKeys(this.element, {
			ArrowUp: () => this.#move(-1),
			ArrowDown: () => this.#move(1),
			PageUp: () => this.#move(-page()),
			PageDown: () => this.#move(page()),
			Home: () => this.#move(-Infinity),
			End: () => this.#move(Infinity),
			Enter: () => this.#current >= 0 && actions.open(this.#functions[this.#current]),
		});
		// Enter on a title sorts.
		this.#titles.addEventListener("keydown", (event) => {
			if (event.key === "Enter")
				event.stopPropagation();
		});
		this.element.addEventListener("scroll", () => this.#draw());
		new ResizeObserver(() => (this.#wantsReveal ? this.#reveal() : this.#draw()))
			.observe(this.element);
	}

	/** @param {Content} content */
	show({ columns, functions, order, ifEmpty }) {
		const isReversed = order.startsWith("-");
		const sorter = columns.find(({ id }) => id === order.replace(/^-/, "")) ?? columns[0];
		const focused = [...this.#titles.children].findIndex((title) =>
			title.contains(document.activeElement));
		this.#columns = columns;
		this.#functions = sorted(functions, sorter, isReversed);
		this.#current = -1;
		fill(this.#titles, columns.map((column) => {
			const direction = !!column.isText === isReversed ? "descending" : "ascending";
			const next = column === sorter && !isReversed ? `-${column.id}` : column.id;
			return element("div", {
				role: "columnheader",
				class: column.isText ? "text" : "number",
				"aria-sort": column === sorter ? direction : "none",
			}, button(column.title, () => this.#actions.sort(next), { "data-column": column.id }));
		}));
		this.#titles.children[focused]?.querySelector("button")?.focus();
		fill(this.#notice, [!functions.length && hint(ifEmpty)]);
		this.element.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
		this.element.setAttribute("aria-rowcount", String(functions.length + 1));
		this.#rows.style.height = `${functions.length * ROW_HEIGHT}px`;
		this.element.scrollTop = 0;
		this.#draw();
	}

	/**
	 * @param {number} fn
	 * @param {boolean} isToBeSeen
	 */
	mark(fn, isToBeSeen) {
		this.#current = this.#functions.indexOf(fn);
		if (isToBeSeen)
			this.#reveal();
		else
			this.#draw();
	}

	#reveal() {
		const top = this.#current * ROW_HEIGHT, { clientHeight, scrollTop } = this.element;
		this.#wantsReveal = !clientHeight;
		if (this.#current >= 0 && clientHeight)
			this.element.scrollTop =
				Math.min(top, Math.max(scrollTop, top + 2 * ROW_HEIGHT - clientHeight));
		this.#draw();
	}

	/** @param {number} step */
	#move(step) {
		if (!this.#functions.length)
			return;
		this.#current = Math.max(0, Math.min(this.#functions.length - 1, this.#current + step));
		this.#reveal();
		this.#actions.visit?.(this.#functions[this.#current]);
	}

	/** @param {number} index */
	#createRow(index) {
		const fn = this.#functions[index];
		const row = element("div", {
			id: `${this.element.id}-${index}`,
			role: "row",
			"aria-rowindex": index + 2,
			"aria-selected": index === this.#current,
			style: `top: ${index * ROW_HEIGHT}px`,
		}, ...this.#columns.map((column) => element("div",
			{ role: "gridcell", class: column.isText ? "text" : "number" }, column.cell(fn))));
		row.addEventListener("click", () => this.#actions.open(fn));
		return row;
	}

	#draw() {
		const { scrollTop, clientHeight } = this.element;
		const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
		const end = Math.min(this.#functions.length,
			Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
		fill(this.#rows, Array.from({ length: end - first }, (_, i) => this.#createRow(first + i)));
		this.element.setAttribute("aria-activedescendant",
			this.#rows.querySelector("[aria-selected=true]")?.id ?? "");
	}
}
