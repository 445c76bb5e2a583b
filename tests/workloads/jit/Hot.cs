// SPDX-License-Identifier: GPL-2.0-or-later
// Spends three parts of its time in Heavy() and one in Light(). Argument: the number of rounds.
class Hot {
	static int Heavy(int value) {
		for (int i = 0; i < 300000; i++)
			value = (value ^ value >> 7) * 1664525 + i;
		return value;
	}

	static int Light(int value) {
		for (int i = 0; i < 100000; i++)
			value = (value ^ value >> 7) * 1664525 + i;
		return value;
	}

	static void Main(string[] words) {
		int value = 1;
		for (int round = int.Parse(words[0]); round > 0; round--)
			value = Light(Heavy(value));
	}
}
