// SPDX-License-Identifier: GPL-2.0-or-later
// Lays out and paints the bands of lifetimes, and the total in use.
import { formatAmount, formatCount } from "./figures.js";

/** @import { Band, Bar, Picture } from "./memory.js" */

/**
 * @typedef {object} Strip Where a band is.
 * @property {Band} band
 * @property {number} top
 * @property {number} height
 * @property {number} pitch Of the rows that are painted.
 * @property {number} stride Every so-manyth of its rows is.
 */

export const GUTTER = 220;
export const CURVE_HEIGHT = 92;
const MARGIN = 10, GAP = 3, AXIS_HEIGHT = 20;
const MAX_PITCH = 8, MIN_HEIGHT = 14, OPEN_PITCH = 5, MAX_OPEN_HEIGHT = 4000;

/**
 * The index of the first bar that ends at the time or later.
 * @param {Bar[]} bars
 * @param {number} time
 */
function firstAfter(bars, time) {
	let low = 0, high = bars.length;
	while (low < high) {
		const middle = (low + high) >> 1;
		if (bars[middle].end < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepare(canvas, width, height) {
	const style = getComputedStyle(canvas);
	canvas.width = width * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.font = `12px ${style.fontFamily}`;
	/** @param {string} name */
	const colour = (name) => style.getPropertyValue(`--${name}`);
	return { pen, colour };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {(name: string) => string} colour
 * @param {string} label
 * @param {string} figure
 * @param {number} y
 */
function paintLabel(pen, colour, label, figure, y) {
	const room = GUTTER - 2 * MARGIN - 6 - pen.measureText(figure).width;
	pen.fillStyle = colour("faint");
	pen.textAlign = "right";
	pen.fillText(figure, GUTTER - MARGIN, y);
	while (label.length > 1 && pen.measureText(label).width > room)
		label = `${label.slice(0, Math.min(label.length - 2, 60))}…`;
	pen.fillStyle = colour("ink");
	pen.textAlign = "left";
	pen.fillText(label, MARGIN, y);
}

export class Plot {
	/**
	 * @param {Picture} picture
	 * @param {{start: number, end: number, width: number, open: number}} view `open` is the index
	 *   of a band that gets all the room that it needs.
	 */
	constructor(picture, { start, end, width, open }) {
		this.picture = picture;
		this.start = start;
		this.end = end;
		this.width = width;
		this.scale = (width - GUTTER - MARGIN) / (end - start);
		this.height = GAP;
		/** @type {Strip[]} */
		this.strips = picture.bands.map((band, index) => {
			const rows = band.shown.length, top = this.height;
			const room = index === open ?
				Math.max(Math.min(rows * OPEN_PITCH, MAX_OPEN_HEIGHT), band.height) : band.height;
			const stride = Math.ceil(rows / room), painted = Math.ceil(rows / stride);
			const pitch = Math.min(Math.floor(room / painted), MAX_PITCH);
			const height = Math.max(pitch * painted, MIN_HEIGHT);
			this.height += height + GAP;
			return { band, top, height, pitch, stride };
		});
	}

	/** @param {number} time */
	x(time) {
		return GUTTER + (Math.min(Math.max(time, this.start), this.end) - this.start) * this.scale;
	}

	/** @param {number} x */
	time(x) {
		return Math.min(Math.max(this.start + (x - GUTTER) / this.scale, this.start), this.end);
	}

	/** @param {number} y */
	bandAt(y) {
		return this.strips.findIndex(({ top, height }) => y >= top && y < top + height + GAP);
	}

	/**
	 * The band, row and index of the bar that is nearest, within a few pixels.
	 * @param {number} x
	 * @param {number} y
	 */
	barAt(x, y) {
		const index = this.bandAt(y), time = this.time(x);
		if (index < 0 || x < GUTTER)
			return undefined;
		const { band, top, pitch, stride } = this.strips[index];
		let best, least = 4;
		for (const shift of [0, -1, 1, -2, 2]) {
			const row = (Math.floor((y - top) / pitch) + shift) * stride;
			const bars = band.shown[row] ?? [], after = firstAfter(bars, time);
			for (const at of [after, after - 1].filter((each) => bars[each])) {
				const distance = Math.abs(shift) * pitch +
					Math.max(bars[at].start - time, time - bars[at].end, 0) * this.scale;
				if (distance < least)
					[best, least] = [[index, row, at], distance];
			}
		}
		return best;
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Bar[]} bars
	 * @param {number} y
	 * @param {number} thickness
	 * @param {string[]} colours
	 */
	#paintRow(pen, bars, y, thickness, colours) {
		let reached = 0;
		for (let i = firstAfter(bars, this.start); bars[i]?.start <= this.end; i++) {
			const bar = bars[i], left = Math.max(Math.round(this.x(bar.start)), reached);
			const right = Math.round(this.x(bar.end));
			if (right < reached)
				continue;
			const hasGap = right - left > 3 && bar.count === 1 && bar.end < this.end;
			const width = Math.max(right - left - Number(hasGap), 1);
			// Where blocks are too short to tell apart, they must not look like one long one.
			pen.globalAlpha = bar.count > 1 || (left === reached && width < 3) ? 0.45 : 1;
			pen.fillStyle = colours[bar.colour];
			pen.fillRect(left, y, width, thickness);
			reached = left + width;
		}
		pen.globalAlpha = 1;
	}

	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {string[]} colours
	 * @param {number[]} chosen As from barAt().
	 */
	paintBands(canvas, colours, [index, chosenRow, at]) {
		const { pen, colour } = prepare(canvas, this.width, this.height);
		for (const { band, top, height, pitch, stride } of this.strips) {
			pen.fillStyle = colour("well");
			pen.fillRect(0, top, this.width, height);
			paintLabel(pen, colour, band.label, formatCount(band.blocks), top + 11);
			for (let row = 0; row < band.shown.length; row += stride)
				this.#paintRow(pen, band.shown[row], top + row / stride * pitch,
					pitch - Number(pitch >= 3), colours);
		}
		const strip = this.strips[index], bar = strip?.band.shown[chosenRow]?.[at];
		if (!bar || bar.end < this.start || bar.start > this.end)
			return;
		pen.strokeStyle = colour("ink");
		pen.lineWidth = 2;
		pen.strokeRect(this.x(bar.start) - 1,
			strip.top + Math.floor(chosenRow / strip.stride) * strip.pitch - 1,
			this.x(bar.end) - this.x(bar.start) + 2, strip.pitch + 1);
	}

	/** @param {HTMLCanvasElement} canvas */
	paintCurve(canvas) {
		const { pen, colour } = prepare(canvas, this.width, CURVE_HEIGHT);
		const { curve, start, end, hasBytes } = this.picture;
		const bottom = CURVE_HEIGHT - AXIS_HEIGHT;
		/** @param {number} x */
		const pointAt = (x) => Math.min(
			Math.floor((this.time(x) - start) / (end - start) * curve.length), curve.length - 1);
		const levels = Array.from({ length: this.width - GUTTER - MARGIN }, (_, x) =>
			Math.max(...curve.subarray(pointAt(GUTTER + x), pointAt(GUTTER + x + 1) + 1)));
		const most = Math.max(1, ...levels);
		pen.fillStyle = colour("thumb");
		for (const [x, level] of levels.entries())
			pen.fillRect(GUTTER + x, bottom, 1, -level / most * (bottom - 6));
		paintLabel(pen, colour, "Total in use", formatAmount(most, hasBytes ? "bytes" : ""), 16);

		const rough = 110 / this.scale, power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
		const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
		const unit = Math.min(Math.floor(Math.log10(Math.max(this.end / 2, 1)) / 3), 3);
		pen.fillStyle = colour("faint");
		for (let time = Math.ceil(this.start / step) * step; time <= this.end; time += step) {
			const x = Math.round(this.x(time));
			pen.textAlign = x > this.width - 40 ? "right" : "center";
			pen.fillRect(x, bottom, 1, 4);
			pen.fillText(`${time / 1000 ** unit} ${["ns", "µs", "ms", "s"][unit]}`, x, bottom + 16);
		}
	}
}
