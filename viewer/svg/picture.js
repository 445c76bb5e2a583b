// SPDX-License-Identifier: GPL-2.0-or-later
// Zoom and search for the picture that libpp/svg.c draws.
import { findNames } from "../search.js";

/** As in libpp/svg.c. */
const MIN_NAMED_WIDTH = 20;
const CONTROLS_HEIGHT = 30;

const picture = document.documentElement;
const sheet = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
/** Row by row. Their places are in percent of the root. */
const frames = [...sheet.querySelectorAll("svg")].map((element) => {
	const [x, y, width] = ["x", "y", "width"].map((name) =>
		parseFloat(element.getAttribute(name) ?? ""));
	return { element, x, y, width, name: element.querySelector("text")?.textContent ?? "" };
});
let zoomed = frames[0];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} properties
 */
function control(tag, properties) {
	const made = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	Object.assign(made, properties);
	return /** @type {HTMLElementTagNameMap[Tag]} */ (made);
}

const input = control("input", { id: "search", type: "search", placeholder: "Search functions" });
const result = control("output", { id: "matched" });
const reset = control("button", { id: "reset", textContent: "Reset zoom" });

/**
 * @param {typeof zoomed} outer
 * @param {typeof zoomed} inner
 */
function holds(outer, inner) {
	const middle = inner.x + inner.width / 2;
	return outer.y <= inner.y && outer.x < middle && middle < outer.x + outer.width;
}

/** @param {typeof zoomed} target */
function zoom(target) {
	const width = picture.getBoundingClientRect().width - 2 * sheet.x.baseVal.value;
	zoomed = target;
	reset.disabled = target === frames[0];
	sheet.setAttribute("width", String(width));
	for (const frame of frames) {
		const { element } = frame, isAbove = frame !== target && holds(frame, target);
		const share = isAbove ? 1 : frame.width / target.width;
		element.classList.toggle("above", isAbove);
		if (element.classList.toggle("outside", !isAbove && !holds(target, frame)))
			continue;
		element.classList.toggle("narrow", share * width < MIN_NAMED_WIDTH);
		element.setAttribute("x", `${isAbove ? 0 : 100 * (frame.x - target.x) / target.width}%`);
		element.setAttribute("width", `${100 * share}%`);
	}
}

function search() {
	const query = input.value.trim(), names = frames.slice(1).map(({ name }) => name);
	const found = query ? [false, ...findNames(query, names)] : [];
	const matches = frames.filter(({ element }, index) =>
		element.classList.toggle("match", Boolean(found[index])));
	let share = 0, end = 0;
	for (const { x, width } of matches.sort((a, b) => a.x - b.x)) {
		share += Math.max(0, x + width - Math.max(x, end));
		end = Math.max(end, x + width);
	}
	result.value = query && (share ? `${share.toFixed(2)}% of the width` : "No match");
}

function addControls() {
	const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
	const controls = control("div", { id: "controls" });
	holder.setAttribute("y", String(sheet.y.baseVal.value - CONTROLS_HEIGHT - 4));
	holder.setAttribute("width", "100%");
	holder.setAttribute("height", String(CONTROLS_HEIGHT));
	controls.append(result, input, reset);
	holder.append(controls);
	picture.append(holder);
}

// Alone in a window, it takes all of that.
picture.setAttribute("width", "100%");
picture.style.minHeight = "100vh";
addControls();
zoom(zoomed);
input.addEventListener("input", search);
reset.addEventListener("click", () => zoom(frames[0]));
for (const frame of frames)
	frame.element.addEventListener("click", () => zoom(frame));
addEventListener("resize", () => zoom(zoomed));
addEventListener("keydown", (event) => {
	if (event.key === "Escape" && !input.value) {
		zoom(frames[0]);
	} else if (event.key === "/" && event.target !== input) {
		event.preventDefault();
		input.select();
	}
});
