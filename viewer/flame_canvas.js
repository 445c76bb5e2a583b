// SPDX-License-Identifier: GPL-2.0-or-later
// Paints a layout. The canvas covers only what is in sight, so a graph may be of any depth.
import { element } from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Box, Frame, Layout } from "./frames.js" */

export const ROW_HEIGHT = 20;
const PADDING = 4;
const MIN_NAMED_WIDTH = 26;
const MAX_NAME = 2000;
const MIN_ROUNDED_WIDTH = 6;
/** Rows are laid out so far beyond the sight, to give the scroll bar its length. */
const ROWS_AHEAD = 200;
const FADED = 0.3;
const ABOVE_ZOOM = 0.55;

/** An operator's name, whose brackets pair with nothing, or else any one character. */
const TOKENS = /\boperator(?:\(\)|<=>|<<?=?|>>?=?)(?: (?=<))?|->|[^]/g;

/**
 * Without template arguments, parameters and what qualifies those.
 * @param {string} name
 */
function outline(name) {
	let kept = "", depth = 0, followsName = false;
	for (const token of name.replaceAll("(anonymous namespace)::", "").match(TOKENS) ?? []) {
		if ((depth || followsName) && (token === "<" || token === "(")) {
			depth++;
		} else if (depth) {
			depth -= Number(token === ">" || token === ")");
		} else {
			kept += token.trimEnd() || token;
			followsName = /^\w/.test(token) || /operator\W+$/.test(kept.slice(-12));
		}
	}
	return depth ? name : kept.replace(/( const| &+| \[clone [^\]]*\])+$/, "");
}

/**
 * A long C++ or Java name is told by its end, so it loses its parameters and scopes first.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fit(pen, name, room) {
	let width = pen.measureText(name).width;
	if (width <= room)
		return name;
	let short = outline(name);
	while ((width = pen.measureText(short).width) > room && /^[^(]*\w::./.test(short))
		short = short.slice(short.indexOf("::") + 2);
	if (width <= room)
		return short;
	let length = Math.floor(short.length * room / width);
	while (length > 0 && pen.measureText(`${short.slice(0, length)}…`).width > room)
		length--;
	return length > 1 ? `${short.slice(0, length)}…` : "";
}

export class FlameCanvas {
	/** @type {Layout | undefined} */
	layout;
	/** @type {Frame | undefined} The frame that the pointer or the keys are at. */
	cursor;
	#app;
	#canvas = element("canvas");
	#sheet = element("div", { class: "sheet" }, this.#canvas);
	/** @type {Map<string, string>} */
	#colours = new Map();

	/** @param {App} app */
	constructor(app) {
		this.#app = app;
		this.element = element("div", {
			id: "flame",
			tabindex: 0,
			role: "application",
			"aria-label": "Flame graph. The arrow keys move, Enter zooms in and Backspace out.",
		}, this.#sheet);
	}

	get width() {
		return this.#sheet.clientWidth;
	}

	/**
	 * @param {MouseEvent} event
	 * @returns {Box | undefined}
	 */
	boxAt(event) {
		const { left, top } = this.#sheet.getBoundingClientRect(), x = event.clientX - left;
		return this.layout?.row(Math.floor((event.clientY - top) / ROW_HEIGHT))
			.find((box) => box.x <= x && x < box.x + box.width);
	}

	/**
	 * Scrolls a row into sight, and returns where the sheet's corner then is in the window.
	 * @param {number} depth
	 * @param {number} below So many more rows are to be seen.
	 */
	reveal(depth, below) {
		const { scrollTop, clientHeight } = this.element, top = depth * ROW_HEIGHT;
		this.#reach(depth);
		this.element.scrollTop =
			Math.min(top, Math.max(scrollTop, top + (below + 1) * ROW_HEIGHT - clientHeight));
		return this.#sheet.getBoundingClientRect();
	}

	/** @param {number} depth */
	#reach(depth) {
		this.layout?.row(depth + ROWS_AHEAD);
		this.#sheet.style.height = `${(this.layout?.rows.length ?? 0) * ROW_HEIGHT}px`;
	}

	/** @param {string} name */
	#colour(name) {
		let colour = this.#colours.get(name);
		if (!colour) {
			colour = getComputedStyle(this.element).getPropertyValue(`--${name}`);
			this.#colours.set(name, colour);
		}
		return colour;
	}

	draw() {
		const canvas = this.#canvas, pen = canvas.getContext("2d"), { layout, width } = this;
		const height = this.element.clientHeight;
		if (!pen || !layout)
			return;
		this.#reach(Math.ceil((this.element.scrollTop + height) / ROW_HEIGHT));
		const { scrollTop } = this.element;
		canvas.width = Math.round(width * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		canvas.style.cssText = `width: ${width}px; height: ${height}px`;
		pen.scale(devicePixelRatio, devicePixelRatio);
		this.#colours.clear();
		pen.font = `12px ${getComputedStyle(this.element).fontFamily}`;
		pen.textBaseline = "middle";
		const { selection } = this.#app, first = Math.floor(scrollTop / ROW_HEIGHT);
		for (let depth = first; depth * ROW_HEIGHT < scrollTop + height; depth++) {
			for (const box of layout.row(depth)) {
				const y = Math.round(depth * ROW_HEIGHT - scrollTop);
				this.#drawBox(pen, box, y, depth < layout.zoomed.depth);
				if (!box.hidden && (box.frame === this.cursor || box.frame.fn === selection))
					this.#outline(pen, box, y);
			}
		}
	}

	/**
	 * @param {Box} box
	 * @param {boolean} isAboveZoom
	 */
	#lookOf({ frame, hidden }, isAboveZoom) {
		const { matches, measure, profile } = this.#app;
		const isMatch = hidden
			? matches && frame.children.slice(-hidden).some(({ fn }) => matches[fn])
			: matches?.[frame.fn];
		const strength = matches && !isMatch ? FADED : isAboveZoom ? ABOVE_ZOOM : 1;
		if (hidden)
			return { colour: isMatch ? "match" : "narrow", strength: isMatch ? FADED : strength };
		const colour = profile.isDifferential
			? measure.change(frame.total).colour
			: profile.functions[frame.fn].kind;
		// A match that has changed keeps its red or blue, and stands out as the rest fades.
		return { colour: isMatch && !/^(more|less)/.test(colour) ? "match" : colour, strength };
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Box} box
	 * @param {number} y
	 * @param {boolean} isAboveZoom
	 */
	#drawBox(pen, box, y, isAboveZoom) {
		const { colour, strength } = this.#lookOf(box, isAboveZoom), { profile } = this.#app;
		const x = Math.round(box.x), width = Math.max(1, Math.round(box.x + box.width) - x - 1);
		// Neighbours of one kind differ a little, and a function always looks the same.
		const shade = profile.isDifferential ? 1 : 1 - 0.07 * (box.frame.fn * 7 % 4);
		pen.globalAlpha = strength * shade;
		pen.fillStyle = this.#colour(colour);
		if (width < MIN_ROUNDED_WIDTH) {
			pen.fillRect(x, y, width, ROW_HEIGHT - 1);
			return;
		}
		pen.beginPath();
		pen.roundRect(x, y, width, ROW_HEIGHT - 1, 3);
		pen.fill();
		if (width < MIN_NAMED_WIDTH)
			return;
		const name = box.hidden ? `${box.hidden} more` : profile.functions[box.frame.fn].name;
		pen.globalAlpha = box.hidden ? 0.6 : Math.max(strength, 0.65);
		pen.fillStyle = this.#colour("on-frame");
		pen.fillText(fit(pen, name.slice(0, MAX_NAME), width - PADDING - 2), x + PADDING,
			y + ROW_HEIGHT / 2);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Box} box
	 * @param {number} y
	 */
	#outline(pen, box, y) {
		pen.globalAlpha = 1;
		pen.strokeStyle = this.#colour(box.frame === this.cursor ? "accent" : "ink");
		pen.lineWidth = 1.5;
		pen.beginPath();
		pen.roundRect(Math.round(box.x) + 0.75, y + 0.75, Math.max(0.5, box.width - 2.5),
			ROW_HEIGHT - 2.5, 2.5);
		pen.stroke();
	}
}
