// SPDX-License-Identifier: GPL-2.0-or-later
// Each block as a bar in time, and where the chosen one was allocated and freed.
import { panels } from "../app.js";
import { button, element, fill, hint, onKeys } from "../dom.js";
import { formatAmount, formatCount } from "../figures.js";
import { GUTTER, Plot } from "../lifetime_canvas.js";
import { Lives, createMenu } from "../memory.js";

/** @import { App, View } from "../app.js" */
/** @import { Bar, Picture, StackFrame, Timeline } from "../memory.js" */

const MIN_SPAN_NS = 50, MIN_DRAG = 5, MIN_PLOT_WIDTH = 200;

/**
 * @param {string} title
 * @param {StackFrame[]} frames
 */
function createStack(title, frames) {
	return element("section", {}, element("h2", {}, title),
		element("ol", {}, ...frames.map(({ name, where, isWrapper }) =>
			element("li", { class: isWrapper ? "wrapper" : "", title: name },
				element("span", {}, name), element("small", {}, where)))));
}

/**
 * @param {Lives} lives
 * @param {Picture} picture
 * @param {Bar} bar
 */
function describeBar(lives, { hasBytes, noun, freed }, bar) {
	const length = formatAmount(bar.end - bar.start, "ns");
	const size = `${formatCount(bar.bytes)} ${bar.bytes === 1 ? "byte" : "bytes"}`;
	const what = hasBytes ? `${size} at 0x${bar.address.toString(16)}` :
		`Descriptor ${bar.address - 1}`;
	const life = bar.isFreed ? `lived for ${length}` : `was never ${freed}`;
	return [
		element("h2", { id: "chosen-block" }, what),
		element("p", {}, bar.count > 1 ?
			`It lived longest of the ${formatCount(bar.count)} ${noun}s in these ${length}.` :
			`It began after ${formatAmount(bar.start, "ns")}, and ${life}.`),
		createStack(hasBytes ? "Allocated" : "Opened", lives.stack(bar.from)),
		bar.to > 0 && createStack(freed[0].toUpperCase() + freed.slice(1), lives.stack(bar.to)),
	];
}

/**
 * @param {Timeline} timeline
 * @param {Picture} picture
 */
function describePicture({ colours, process }, { allocators, isAbridged, noun }) {
	const names = allocators.length + 1 < colours.length ? allocators : [...allocators, "others"];
	return [
		element("h2", {}, "Allocators"),
		element("ol", {}, ...names.map((name, index) => element("li", { title: name },
			element("span", {},
				element("i", { class: "swatch", style: `background: ${colours[index]}` }), name)))),
		hint(`Click a bar to see where its ${noun} came from and went, or a band's name to ` +
			"widen it. Drag to zoom; + and − and the arrow keys work too."),
		isAbridged && hint(`There are too many ${noun}s for one page: a pale bar is a run of ` +
			"short ones, and crowded bands have a sample of their rows. For more of a short " +
			"time, write the page with --between."),
		hint(process),
	];
}

/** @implements {View} */
class LifetimesView {
	#app;
	#timeline;
	#lives;
	#menu;
	/** @type {Plot | undefined} */
	#plot;
	#bands = element("canvas", { id: "lifetime-bands" });
	#curve = element("canvas");
	#scroller = element("div", { class: "scroller" }, this.#bands);
	#marquee = element("div", { class: "marquee", hidden: "" });
	#aside = element("aside", { "aria-live": "polite" });
	#stage = element("div", { class: "stage", tabindex: 0, "aria-label": "Lifetimes" },
		this.#scroller, this.#curve, this.#marquee);
	element = element("div", { id: "lifetimes" }, this.#stage, this.#aside);

	/**
	 * @param {App} app
	 * @param {Timeline} timeline
	 */
	constructor(app, timeline) {
		this.#app = app;
		this.#timeline = timeline;
		this.#lives = new Lives(timeline, app.profile.packed);
		this.#menu = createMenu(app, "lives", "Resource and bands", timeline.pictures.map(
			({ resource, byStack }) => `${resource}, by size${byStack ? " and stack" : ""}`));
		this.#menu.element.addEventListener("change", () => app.state.set({ bar: "", band: "" }));
		const showAll = () => app.state.set({ span: "" }, { isStep: true });
		this.tools = element("div", {}, this.#menu.element,
			button("−", () => this.#zoom(2), { "aria-label": "Zoom out" }),
			button("+", () => this.#zoom(0.5), { "aria-label": "Zoom in" }),
			button("All", showAll));
		onKeys(this.#stage, {
			"+": () => this.#zoom(0.5),
			"=": () => this.#zoom(0.5),
			"-": () => this.#zoom(2),
			0: showAll,
			Escape: () => app.state.set({ bar: "" }),
			ArrowLeft: () => this.#pan(-0.25),
			ArrowRight: () => this.#pan(0.25),
		});
		for (const canvas of [this.#bands, this.#curve]) {
			canvas.addEventListener("pointerdown", (event) => this.#drag(canvas, event));
			canvas.addEventListener("wheel", (event) => this.#turn(event), { passive: false });
		}
		new ResizeObserver(() => this.update()).observe(this.#scroller);
	}

	/**
	 * @param {number} start
	 * @param {number} length
	 * @param {boolean} [isStep]
	 */
	#show(start, length, isStep = false) {
		const picture = this.#plot?.picture ?? { start: 0, end: 0 };
		length = Math.round(Math.min(Math.max(length, MIN_SPAN_NS), picture.end - picture.start));
		start = Math.round(Math.min(Math.max(start, picture.start), picture.end - length));
		this.#app.state.set({ span: `${start}-${start + length}` }, { isStep });
	}

	/**
	 * @param {number} factor
	 * @param {number} [time] It stays where it is.
	 */
	#zoom(factor, time) {
		const { start, end } = this.#plot ?? { start: 0, end: 0 };
		time ??= (start + end) / 2;
		this.#show(time - (time - start) * factor, (end - start) * factor);
	}

	/** @param {number} share */
	#pan(share) {
		const { start, end } = this.#plot ?? { start: 0, end: 0 };
		this.#show(start + share * (end - start), end - start);
	}

	/** @param {WheelEvent} event Plain turning scrolls the bands. */
	#turn(event) {
		if (event.ctrlKey || event.metaKey)
			this.#zoom(2 ** (event.deltaY / 200), this.#plot?.time(event.offsetX));
		else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
			this.#pan(event.deltaX / this.#scroller.clientWidth);
		else
			return;
		event.preventDefault();
	}

	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {PointerEvent} down
	 */
	#drag(canvas, { offsetX: from, offsetY: y, pointerId, button: which }) {
		const plot = this.#plot, { state } = this.#app;
		if (!plot || which)
			return;
		canvas.setPointerCapture(pointerId);
		canvas.onpointermove = ({ offsetX: x }) => {
			this.#marquee.hidden = Math.abs(x - from) < MIN_DRAG;
			this.#marquee.style.left = `${Math.min(x, from)}px`;
			this.#marquee.style.width = `${Math.abs(x - from)}px`;
		};
		canvas.onpointerup = canvas.onpointercancel = ({ offsetX: x, type }) => {
			canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
			this.#marquee.hidden = true;
			const [start, end] = [Math.min(x, from), Math.max(x, from)].map((at) => plot.time(at));
			const band = String(plot.bandAt(y));
			if (type !== "pointerup")
				return;
			if (Math.abs(x - from) >= MIN_DRAG && start < end)
				this.#show(start, end - start, true);
			else if (canvas === this.#bands && from < GUTTER)
				state.set({ band: state.get("band") === band ? "" : band });
			else if (canvas === this.#bands)
				state.set({ bar: plot.barAt(from, y)?.join("-") ?? "" });
		};
	}

	update() {
		const { state } = this.#app, picture = this.#lives.picture(this.#menu.update());
		const [start, end] = state.get("span").split("-").map(Number);
		const isZoomed = start >= picture.start && start < end && end <= picture.end;
		const chosen = state.get("bar").split("-").map(Number);
		const bar = picture.bands[chosen[0]]?.shown[chosen[1]]?.[chosen[2]];
		this.#plot = new Plot(picture, {
			start: isZoomed ? start : picture.start,
			end: isZoomed ? end : picture.end,
			width: Math.max(this.#scroller.clientWidth, GUTTER + MIN_PLOT_WIDTH),
			open: Number(state.get("band") || -1),
		});
		this.#plot.paintBands(this.#bands, this.#timeline.colours, chosen);
		this.#plot.paintCurve(this.#curve);
		fill(this.#aside, bar ? describeBar(this.#lives, picture, bar) :
			describePicture(this.#timeline, picture));
	}
}

panels.push({
	id: "lifetimes",
	title: "Lifetimes",
	place: "main",
	order: 50,
	applies: ({ memory }) => memory !== undefined,
	create(app) {
		const timeline = app.profile.memory?.timeline;
		return timeline?.pictures.length ? new LifetimesView(app, timeline) : {
			element: hint("To see when each block lived, record with opmem --timeline."),
			update() {},
		};
	},
});
