// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of this folder, as the build embeds them. Each script is its modules, linked. */
#pragma once

extern const char viewer_head_html[]; /* Up to the title. */
extern const char viewer_body_html[]; /* From the end of the head up to the data. */
extern const char viewer_page_css[];
extern const char viewer_page_js[];
extern const char viewer_svg_css[];
extern const char viewer_svg_js[];
