// SPDX-License-Identifier: GPL-2.0-or-later
// All that the user has chosen, kept in the URL's fragment. Any panel may add keys of its own.

export class State {
	#values = new URLSearchParams(location.hash.slice(1));
	#onChange;

	/** @param {(keys: Set<string>) => void} onChange */
	constructor(onChange) {
		this.#onChange = onChange;
		addEventListener("hashchange", () => {
			const keys = this.#take(new URLSearchParams(location.hash.slice(1)));
			this.#onChange(keys);
		});
	}

	/**
	 * "" if it is not set.
	 * @param {string} key
	 */
	get(key) {
		return this.#values.get(key) ?? "";
	}

	/**
	 * @param {Record<string, string>} changes "" unsets a key.
	 * @param {{isStep?: boolean}} [options] The browser's Back button undoes a step.
	 */
	set(changes, { isStep = false } = {}) {
		const values = new URLSearchParams(this.#values);
		for (const [key, value] of Object.entries(changes))
			if (value)
				values.set(key, value);
			else
				values.delete(key);
		const keys = this.#take(values);
		if (!keys.size)
			return;
		try {
			history[isStep ? "pushState" : "replaceState"](null, "", `#${values}`);
		} catch {
			// A mail client's sandbox has no history, and the view works without one.
		}
		this.#onChange(keys);
	}

	/**
	 * Returns the keys that changed.
	 * @param {URLSearchParams} values
	 */
	#take(values) {
		const before = this.#values;
		this.#values = values;
		return new Set([...before.keys(), ...values.keys()]
			.filter((key) => before.get(key) !== values.get(key)));
	}
}
