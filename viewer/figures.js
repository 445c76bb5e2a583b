// SPDX-License-Identifier: GPL-2.0-or-later
// Values and names as people read them.
import { element, swatch } from "./dom.js";

/** @import { Func, Kind } from "./data.js" */
/** @import { Measure, Pair } from "./measure.js" */

/** @type {Record<Kind, string>} */
export const KIND_NAMES = {
	user: "User",
	library: "Library",
	kernel: "Kernel",
	jit: "JIT",
	interpreter: "Interpreter",
	other: "Other",
	group: "",
};

/** @type {Map<string, {step: number, units: string[]}>} */
const SCALES = new Map([
	["ns", { step: 1000, units: ["ns", "µs", "ms", "s"] }],
	["bytes", { step: 1024, units: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] }],
]);

/** A shorter bar would look like a speck of dirt. */
const MIN_BAR_PERCENT = 2;
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value */
export function formatCount(value) {
	return WHOLE.format(value);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatAmount(value, unit) {
	const scale = SCALES.get(unit);
	if (!scale)
		return formatCount(value);
	let power = 0;
	for (; value >= scale.step && power + 1 < scale.units.length; power++)
		value /= scale.step;
	return `${(value < 100 ? ROUNDED : WHOLE).format(value)} ${scale.units[power]}`;
}

/** @param {number} percent */
export function formatPercent(percent) {
	return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * In a differential, the old share and the new one.
 * @param {Measure} measure
 * @param {Pair} pair
 */
export function formatShare(measure, pair) {
	const { now, old } = measure.shares(pair);
	return (measure.profile.isDifferential ? `${formatPercent(old)} → ` : "") + formatPercent(now);
}

/**
 * For a column of a table.
 * @param {Measure} measure
 * @param {Pair} pair
 * @param {"now" | "old"} [side]
 */
export function shortValue(measure, pair, side = "now") {
	return measure.isSampled
		? formatCount(pair[side] / measure.metric.sides[side === "old" ? 1 : 0].period)
		: formatAmount(pair[side], measure.column.unit);
}

/**
 * Exact, with its unit, and rounded too where that helps.
 * @param {Measure} measure
 * @param {Pair} pair
 * @param {"now" | "old"} [side]
 */
export function longValue(measure, pair, side = "now") {
	const { unit } = measure.column, scale = SCALES.get(unit);
	const count = measure.isSampled ? shortValue(measure, pair, side) : formatCount(pair[side]);
	const name = measure.isSampled ? (count === "1" ? "sample" : "samples") : unit;
	const exact = name === "count" ? count : `${count} ${name}`;
	return scale && pair[side] >= scale.step
		? `${exact} (${formatAmount(pair[side], unit)})`
		: exact;
}

/**
 * A share with its value, over a bar; in a differential, the old share and the new one.
 * @param {Measure} measure
 * @param {Pair} pair
 */
export function figure(measure, pair, isDifferential = measure.profile.isDifferential) {
	const shares = measure.shares(pair);
	if (!pair.now && !pair.old)
		return element("span", { class: "figure" });
	const before = isDifferential ? `${longValue(measure, pair, "old")} → ` : "";
	const attributes = {
		class: "figure",
		style: `--share: ${shares.now < MIN_BAR_PERCENT ? 0 : shares.now}%`,
		title: before + longValue(measure, pair),
	};
	return element("span", attributes,
		element("span", { class: "faint" },
			isDifferential ? `${formatPercent(shares.old)} →` : shortValue(measure, pair)),
		element("span", { class: "percent" }, formatPercent(shares.now)));
}

/**
 * The percentage points gained. A tilde marks noise, as in the text.
 * @param {Measure} measure
 * @param {Pair} pair
 */
export function changeFigure(measure, pair) {
	const { points, isNoise, colour } = measure.change(pair);
	const text = `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(2)}${isNoise ? "~" : ""}`;
	const title = `Percentage points${isNoise ? "; sampling alone could give as much" : ""}`;
	const direction = colour.replace(/\d/, "");
	return element("span", { class: `change ${direction}`, title },
		Math.abs(points) > 1e-9 ? text : "0");
}

/** @param {string} path */
export function baseName(path) {
	return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {Func} func */
export function functionName(func) {
	return element("span", { class: "name", title: func.name },
		swatch(func.kind), element("bdi", {}, func.name),
		func.inlined && element("small", {}, "inlined"));
}

/**
 * Its kind of code, its image and its definition, as far as they are known.
 * @param {Func} func
 */
export function whereabouts({ name, kind, image, file, line }) {
	const definition = file && baseName(file) + (line ? `:${line}` : "");
	return [KIND_NAMES[kind], baseName(image), definition]
		.filter((part) => part && part !== name).join(" · ");
}

/** @param {string} notice As opreport gives it on a terminal. */
export function sentence(notice) {
	return notice.replace(/^(th(e|is)) /, (word) => word[0].toUpperCase() + word.slice(1)) + ".";
}
