// SPDX-License-Identifier: GPL-2.0-or-later
// Spends three parts of its CPU time in heavy() and one in light(). Arguments: the milliseconds in
// all, and optionally a file to create once both are compiled, whose removal it then waits for.
import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Hot {
	static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
	static int sink;

	static int heavy(int value, String[] unused) {
		for (int i = 0; i < 300000; i++)
			value = (value ^ value >>> 7) * 1664525 + i; // heavy's line
		return value;
	}

	static int light(int value) {
		for (int i = 0; i < 100000; i++)
			value = (value ^ value >>> 7) * 1664525 + i;
		return value;
	}

	// Its name ends in a letter outside the BMP.
	static void start\ud835\udc00() {
		sink = 1;
	}

	static void work(long ms) {
		long end = CLOCK.getCurrentThreadCpuTime() + ms * 1000000;
		while (CLOCK.getCurrentThreadCpuTime() < end)
			sink = light(heavy(sink, null));
	}

	public static void main(String[] words) throws Exception {
		start\ud835\udc00();
		if (words.length > 1) {
			File gate = new File(words[1]);
			work(300);
			gate.createNewFile();
			while (gate.exists())
				Thread.sleep(10);
		}
		work(Long.parseLong(words[0]));
	}
}
