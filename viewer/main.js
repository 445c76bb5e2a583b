// SPDX-License-Identifier: GPL-2.0-or-later
import { App } from "./app.js";
import { loadProfile } from "./data.js";
import { element, fill } from "./dom.js";
import { createHeader, createWarnings } from "./header.js";
import { createPlace } from "./tabs.js";

// By the time the profile is unpacked, every module has run and every panel has added itself.
loadProfile().then((profile) => {
	const app = new App(profile);
	fill(document.body, [
		createHeader(app),
		element("main", {}, createWarnings(app),
			createPlace(app, "strip"), createPlace(app, "main"),
			element("div", { class: profile.isDifferential ? "below differential" : "below" },
				createPlace(app, "list"), createPlace(app, "detail"))),
	]);
}).catch((error) => {
	fill(document.body, [element("p", { id: "waiting", role: "alert" },
		`This profile cannot be opened (${error}). Its file may be damaged, or this browser too `,
		"old: it takes Chrome 99, Firefox 113 or Safari 16.4.")]);
});
