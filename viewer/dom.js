// SPDX-License-Identifier: GPL-2.0-or-later
// Building elements. A string always becomes text, never markup.

/** @typedef {Node | string | false | undefined} Child Those that are false are left out. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} [attributes]
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
	const made = document.createElement(tag);
	for (const [name, value] of Object.entries(attributes))
		made.setAttribute(name, String(value));
	fill(made, children);
	return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children These replace what it holds.
 */
export function fill(parent, children) {
	parent.replaceChildren();
	for (const child of children)
		if (child)
			parent.append(child);
}

/**
 * @param {Child} label
 * @param {() => void} action
 * @param {Record<string, string | number | boolean>} [attributes]
 */
export function button(label, action, attributes = {}) {
	const made = element("button", { type: "button", ...attributes }, label);
	made.addEventListener("click", action);
	return made;
}

/** @param {string} colour The name of a variable in theme.css. */
export function swatch(colour) {
	return element("i", { class: "swatch", style: `background: var(--${colour})` });
}

/**
 * What stands in for a panel's content when there is none.
 * @param {string} text
 */
export function hint(text) {
	return element("p", { class: "hint" }, text);
}

/**
 * Calls the action that is named as a key is, unless the key is part of a browser's shortcut.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onKeys(target, actions) {
	target.addEventListener("keydown", (event) => {
		const isText = event.target instanceof HTMLInputElement ||
			event.target instanceof HTMLSelectElement;
		if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented ||
			!Object.hasOwn(actions, event.key) || (isText && event.key.length === 1))
			return;
		event.preventDefault();
		actions[event.key]();
	});
}
