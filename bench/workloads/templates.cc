// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a C++ compiler busy for a few seconds.
#include <map>
#include <regex>
#include <sstream>
#include <string>

std::string count_words(const std::string &text)
{
	const std::regex word("[a-z]+");
	std::map<std::string, int> counts;
	std::ostringstream out;

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		counts[at->str()]++;
	for (const auto &count : counts)
		out << count.first << ' ' << count.second << '\n';
	return out.str();
}
