// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph: its zoom, its keys and its tooltip. Its state is "view" and "zoom".
import { panels } from "../app.js";
import { button, element, fill, hint, onKeys, swatch } from "../dom.js";
import { KIND_NAMES, changeFigure, formatPercent, longValue, whereabouts } from "../figures.js";
import { FlameCanvas, ROW_HEIGHT } from "../flame_canvas.js";
import { Frame, Layout } from "../frames.js";

/** @import { App, Changed } from "../app.js" */
/** @import { Box } from "../frames.js" */
/** @import { Measure, Pair } from "../measure.js" */

const TOOLTIP_GAP = 14;
const MAX_TOOLTIP_NAME = 600;
const ROWS_BELOW_ZOOM = 8;

/**
 * @param {Measure} measure
 * @param {string} title
 * @param {Pair} pair
 */
function tooltipRows(measure, title, pair) {
	const shares = measure.shares(pair);
	/**
	 * @param {string} label
	 * @param {"now" | "old"} side
	 */
	const row = (label, side) => element("tr", {}, element("th", {}, label),
		element("td", {}, formatPercent(shares[side])),
		element("td", { class: "faint" }, longValue(measure, pair, side)));
	if (!measure.profile.isDifferential)
		return [row(title, "now")];
	return [row(`${title}, old`, "old"), row(`${title}, new`, "now")];
}

/** @param {Box} box */
function describe({ frame, hidden }) {
	const { measure } = frame, func = measure.profile.functions[frame.fn];
	if (hidden)
		return [`${hidden} more, too narrow to show. Zoom in, or search.`];
	const isCut = func.name.length > MAX_TOOLTIP_NAME;
	return [
		element("strong", {}, swatch(func.kind),
			element("bdi", {}, func.name.slice(0, MAX_TOOLTIP_NAME), isCut && "…")),
		element("p", { class: "faint" }, whereabouts(func)),
		element("table", {},
			...tooltipRows(measure, measure.column.isMax ? "Maximum" : "Total", frame.total),
			...frame.self.now || frame.self.old ? tooltipRows(measure, "Self", frame.self) : [],
			measure.profile.isDifferential && element("tr", {}, element("th", {}, "Change"),
				element("td", {}, changeFigure(measure, frame.total)),
				element("td", { class: "faint" },
					measure.change(frame.total).isNoise ? "points, within noise" : "points"))),
	];
}

/** @param {Measure} measure */
function legendOf(measure) {
	const { functions, isDifferential } = measure.profile;
	const kinds = new Set(measure.functions.total.used().map((fn) => String(functions[fn].kind)));
	const keys = isDifferential
		? [["more3", "Grew"], ["less3", "Shrank"], ["same", "The same, or within noise"]]
		: Object.entries(KIND_NAMES).filter(([kind, name]) => name && kinds.has(kind));
	return [
		measure.column.isMax && element("span", {}, "Maxima: widths compare only among siblings"),
		isDifferential && element("span", {}, "Width is the mean of both shares"),
		...keys.map(([colour, name]) => element("span", {}, swatch(colour), name)),
	];
}

class FlamePanel {
	#app;
	#canvas;
	#root;
	#zoomed;
	#tooltip = element("div", { id: "tooltip", role: "status", hidden: "" });
	#legend = element("div", { id: "legend" });
	#notice = element("div");
	#reset = button("Reset zoom", () => this.#zoom(this.#root), { id: "reset" });
	#views = [["top-down", "Top down"], ["inverted", "Inverted"]].map(([id, title]) =>
		button(title, () => this.#invert(id === "inverted"), { id }));

	/** @param {App} app */
	constructor(app) {
		this.#app = app;
		this.#canvas = new FlameCanvas(app);
		this.#root = this.#zoomed = new Frame(app.measure, this.#isInverted);
		this.element = element("div", { class: "flame" },
			this.#notice, this.#canvas.element, this.#tooltip);
		this.tools = element("div", {}, this.#legend, this.#reset,
			element("div", { class: "segments" }, ...this.#views));
		this.#listen(this.#canvas.element);
		onKeys(document.body, { i: () => this.#invert(!this.#isInverted) });
	}

	get #isInverted() {
		return (this.#app.state.get("view") || this.#app.profile.firstView) === "inverted";
	}

	/** @param {HTMLElement} graph */
	#listen(graph) {
		const canvas = this.#canvas;
		graph.addEventListener("mousemove", (event) =>
			this.#point(canvas.boxAt(event), event.clientX, event.clientY));
		graph.addEventListener("mouseleave", () => this.#point(undefined));
		graph.addEventListener("blur", () => this.#point(undefined));
		graph.addEventListener("click", (event) => {
			const box = canvas.boxAt(event);
			if (box)
				this.#zoom(box.frame);
		});
		graph.addEventListener("scroll", () => canvas.draw());
		onKeys(graph, {
			ArrowUp: () => this.#walk((frame) => frame.parent),
			ArrowDown: () => this.#walk((frame) => this.#shownAt(frame.depth + 1)
				.find((child) => child.parent === frame)),
			ArrowLeft: () => this.#walk((frame) => this.#beside(frame, -1)),
			ArrowRight: () => this.#walk((frame) => this.#beside(frame, 1)),
			Enter: () => this.#zoomByKey(canvas.cursor ?? this.#zoomed),
			Backspace: () => this.#zoomByKey(this.#zoomed.parent ?? this.#root),
		});
		let width = 0;
		new ResizeObserver(() => {
			if (canvas.width !== width)
				this.#layOut();
			width = canvas.width;
			canvas.draw();
		}).observe(graph);
	}

	/** @param {number} depth */
	#shownAt(depth) {
		const row = this.#canvas.layout?.row(depth) ?? [];
		return row.filter((box) => !box.hidden).map((box) => box.frame);
	}

	/**
	 * @param {Frame} frame
	 * @param {number} step
	 */
	#beside(frame, step) {
		const row = this.#shownAt(frame.depth);
		return row[row.indexOf(frame) + step];
	}

	/** @param {(frame: Frame) => Frame | undefined} next */
	#walk(next) {
		const from = this.#canvas.cursor ?? this.#zoomed, frame = next(from) ?? from;
		const box = this.#canvas.layout?.row(frame.depth).find((each) => each.frame === frame);
		const { left, top } = this.#canvas.reveal(frame.depth, 0);
		this.#point(box, left + (box?.x ?? 0), top + (frame.depth + 0.5) * ROW_HEIGHT);
	}

	/**
	 * Moves the cursor, and puts the tooltip beside that place in the window.
	 * @param {Box | undefined} box
	 */
	#point(box, x = 0, y = 0) {
		const tooltip = this.#tooltip, frame = box?.hidden ? undefined : box?.frame;
		const hasMoved = frame !== this.#canvas.cursor;
		if (box && (hasMoved || box.hidden || tooltip.hidden))
			fill(tooltip, describe(box));
		tooltip.hidden = !box;
		this.#canvas.cursor = frame;
		this.#canvas.element.style.cursor = box ? "pointer" : "";
		if (hasMoved)
			this.#canvas.draw();
		const { offsetWidth, offsetHeight } = tooltip;
		const isLow = y + offsetHeight + 2 * TOOLTIP_GAP > innerHeight;
		const left = Math.min(x + TOOLTIP_GAP, innerWidth - offsetWidth - TOOLTIP_GAP);
		const top = isLow ? y - offsetHeight - TOOLTIP_GAP : y + TOOLTIP_GAP;
		tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
	}

	/** @param {Frame} frame */
	#zoom(frame) {
		const { keys, state } = this.#app;
		state.set({
			zoom: frame.path.map(({ fn }) => keys[fn]).join("."),
			function: frame.parent ? keys[frame.fn] : "",
		}, { isStep: true });
	}

	/** @param {Frame} frame */
	#zoomByKey(frame) {
		this.#zoom(frame);
		this.#walk(() => frame);
	}

	/** @param {boolean} isInverted */
	#invert(isInverted) {
		if (isInverted !== this.#isInverted)
			this.#app.state.set({ view: isInverted ? "inverted" : "top-down", zoom: "" },
				{ isStep: true });
	}

	/** Under another metric or process the path may end early. */
	#findZoomed() {
		let frame = this.#root;
		for (const key of this.#app.state.get("zoom").split(".")) {
			const child = frame.children.find(({ fn }) => this.#app.keys[fn] === key);
			if (!child)
				break;
			frame = child;
		}
		return frame;
	}

	#layOut() {
		this.#canvas.layout = new Layout(this.#zoomed, this.#canvas.width);
		this.#point(undefined);
		this.#canvas.reveal(this.#zoomed.depth, ROWS_BELOW_ZOOM);
	}

	/** @param {Changed} changed */
	update(changed) {
		const { measure } = this.#app;
		if (changed("measure", "view")) {
			this.#root = new Frame(measure, this.#isInverted);
			this.#views.forEach((view, index) =>
				view.setAttribute("aria-pressed", String(this.#isInverted === Boolean(index))));
			fill(this.#legend, legendOf(measure));
			fill(this.#notice, [!this.#root.size && hint("Nothing was measured here.")]);
		}
		if (changed("measure", "view", "zoom")) {
			this.#zoomed = this.#findZoomed();
			this.#reset.disabled = this.#zoomed === this.#root;
			this.#layOut();
		}
		if (changed("measure", "view", "zoom", "search", "function", "theme"))
			this.#canvas.draw();
	}
}

panels.push({
	id: "flame",
	title: "Flame graph",
	place: "main",
	order: 0,
	create: (app) => new FlamePanel(app),
});
