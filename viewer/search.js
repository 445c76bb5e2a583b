// SPDX-License-Identifier: GPL-2.0-or-later

/**
 * Which names a query finds, in any letter case. It is plain text, so that `operator[]` needs no
 * escapes, unless that finds nothing and it is a regular expression.
 * @param {string} query
 * @param {string[]} names
 */
export function findNames(query, names) {
	const text = query.toLowerCase();
	const found = names.map((name) => name.toLowerCase().includes(text));
	if (found.includes(true))
		return found;
	try {
		const pattern = new RegExp(query, "i");
		return names.map((name) => pattern.test(name));
	} catch {
		return found;
	}
}
