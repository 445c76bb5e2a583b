// SPDX-License-Identifier: GPL-2.0-or-later
// The strip of load over time, on which a range is chosen for all the other panels.
import { panels } from "../app.js";
import { testFor } from "../choices.js";
import { button, element, onKeys } from "../dom.js";
import { formatAmount, formatCount } from "../figures.js";
import { formatMoment, timeKeyFor } from "../time.js";

/** @import { App } from "../app.js" */
/** @import { Slice } from "../data.js" */
/** @import { TimeRange } from "../time.js" */

/** However long nothing was recorded, that takes at most this share of the recorded time. */
const MAX_GAP_SHARE = 0.05;

/**
 * The chosen metric and process in each slice, whatever range is chosen.
 * @param {App} app
 */
function sliceValues({ profile, measure, state }) {
	const { rows, contexts, slices } = profile, takes = testFor(profile, state.get("process"));
	const sliceOf = contexts.map((context) =>
		(context.metric === measure.series.metric && (!takes || takes(context))
			? context.slice
			: -1));
	const values = slices.map(() => 0);
	for (let row = 0; row < rows.count; row++) {
		const slice = sliceOf[rows.context[row]];
		if (slice >= 0)
			values[slice] = measure.combine(
				values[slice], rows.values[row * rows.width + measure.series.column]);
	}
	return values;
}

/**
 * @param {App} app
 * @param {number} perSecond
 */
function formatLoad({ measure }, perSecond) {
	if (measure.column.unit === "ns")
		return `load ${(perSecond / 1e9).toFixed(2)}`;
	return measure.isSampled
		? `${formatCount(perSecond / measure.metric.sides[0].period)} samples a second`
		: `${formatAmount(perSecond, measure.column.unit)} a second`;
}

/**
 * @param {Slice} first
 * @param {Slice} last
 */
function formatSpan(first, last) {
	const from = formatMoment(first.start), to = formatMoment(last.end);
	return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

class TimeStrip {
	#app;
	#bars;
	#caption = element("span", { id: "time-caption", class: "faint", role: "status" });
	#clear;
	#track;
	/** @type {number[]} */
	#values = [];
	/** @type {{anchor: number, at: number} | undefined} While the pointer is down. */
	#drag;
	/** The end of the range that Shift and an arrow leave alone. */
	#anchor = 0;

	/** @param {App} app */
	constructor(app) {
		const { slices } = app.profile;
		const maxGap = MAX_GAP_SHARE * slices.reduce((sum, { seconds }) => sum + seconds, 0);
		this.#app = app;
		this.#bars = slices.map(({ start, end }) =>
			element("div", { class: "slice", style: `flex-grow: ${end - start}` }, element("i")));
		this.#track = element("div", {
			id: "time", tabindex: 0, role: "group",
			"aria-label": "Load over time. Drag, or use the arrows and Shift, to choose a range.",
		}, ...this.#bars.flatMap((bar, i) => {
			const gap = i && Math.min(slices[i].start - slices[i - 1].end, maxGap);
			return [gap > 1 && element("div", { style: `flex-grow: ${gap}` }), bar];
		}));
		this.#clear = button("All time", () => this.#choose(undefined), { id: "all-time" });
		this.tools = element("div", { class: "time-tools" }, this.#caption, this.#clear);
		this.element = element("div", { class: "history" }, this.#track,
			element("div", { class: "ends faint" },
				element("span", {}, formatMoment(slices[0].start)),
				element("span", {}, formatMoment(slices[slices.length - 1].end))));
		this.#followPointer();
		this.#followKeys();
	}

	/** @param {TimeRange | undefined} range */
	#choose(range) {
		const app = this.#app;
		app.state.set({ time: range ? timeKeyFor(app.profile, range) : "" }, { isStep: true });
		this.#show(app.timeRange);
	}

	/**
	 * @param {number} a
	 * @param {number} b
	 */
	static #between(a, b) {
		return { first: Math.min(a, b), last: Math.max(a, b) };
	}

	/** @param {PointerEvent} event */
	#sliceAt({ clientX }) {
		const at = this.#bars.findIndex((bar) => bar.getBoundingClientRect().right > clientX);
		return at < 0 ? this.#bars.length - 1 : at;
	}

	#followPointer() {
		const track = this.#track;
		track.addEventListener("pointerdown", (event) => {
			if (event.button)
				return;
			this.#anchor = event.shiftKey ? this.#anchor : this.#sliceAt(event);
			this.#drag = { anchor: this.#anchor, at: this.#sliceAt(event) };
			track.setPointerCapture(event.pointerId);
		});
		track.addEventListener("pointermove", (event) => {
			const at = this.#sliceAt(event);
			if (this.#drag)
				this.#show(TimeStrip.#between(this.#drag.anchor, this.#drag.at = at));
			else
				this.#describe({ first: at, last: at });
		});
		track.addEventListener("pointerup", () => {
			const drag = this.#drag;
			this.#drag = undefined;
			if (drag)
				this.#choose(TimeStrip.#between(drag.anchor, drag.at));
		});
		for (const name of ["pointercancel", "pointerleave"])
			track.addEventListener(name, () => {
				this.#drag = undefined;
				this.#show(this.#app.timeRange);
			});
	}

	#followKeys() {
		let extend = false;
		/** @param {number} by */
		const move = (by) => {
			const range = this.#app.timeRange, count = this.#bars.length;
			const end = range && (range.first === this.#anchor ? range.last : range.first);
			const at = Math.max(0, Math.min(count - 1, (end ?? (by > 0 ? -1 : count)) + by));
			this.#anchor = range && extend ? range.first + range.last - (end ?? 0) : at;
			this.#choose(TimeStrip.#between(this.#anchor, at));
		};
		this.#track.addEventListener("keydown", (event) => {
			extend = event.shiftKey;
		});
		onKeys(this.#track, {
			ArrowLeft: () => move(-1),
			ArrowRight: () => move(1),
			Escape: () => this.#choose(undefined),
		});
	}

	/** @param {TimeRange} range */
	#describe({ first, last }) {
		const { slices } = this.#app.profile;
		let value = 0, seconds = 0;
		for (let i = first; i <= last; i++) {
			value += this.#values[i];
			seconds += slices[i].seconds;
		}
		this.#caption.textContent =
			`${formatSpan(slices[first], slices[last])}: ` +
			formatLoad(this.#app, seconds && value / seconds);
	}

	/** @param {TimeRange | undefined} range */
	#show(range) {
		const shown = range ?? { first: 0, last: this.#bars.length - 1 };
		this.#bars.forEach((bar, i) => {
			bar.classList.toggle("chosen", !!range && i >= shown.first && i <= shown.last);
		});
		this.#track.classList.toggle("narrowed", !!range);
		this.#clear.disabled = !range;
		this.#describe(shown);
	}

	update() {
		const { slices } = this.#app.profile;
		this.#values = sliceValues(this.#app);
		const rates = this.#values.map((value, i) =>
			slices[i].seconds && value / slices[i].seconds);
		const peak = Math.max(...rates);
		this.#bars.forEach((bar, i) =>
			bar.style.setProperty("--height", `${peak && rates[i] / peak}`));
		this.#show(this.#app.timeRange);
	}
}

panels.push({
	id: "history",
	title: "Time",
	place: "strip",
	order: 0,
	applies: (profile) => profile.slices.length > 1,
	create(app) {
		const strip = new TimeStrip(app);
		return {
			element: strip.element,
			tools: strip.tools,
			update: (changed) => changed("measure") && strip.update(),
		};
	},
});
