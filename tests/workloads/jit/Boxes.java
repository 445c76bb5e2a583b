// SPDX-License-Identifier: GPL-2.0-or-later
// Spends its time in the casts of a method reference's generated class, which has no lines.
import java.util.function.BinaryOperator;

public class Boxes {
	static final BinaryOperator<Object> ADD = erase(Integer::sum);
	static Object sink;

	@SuppressWarnings("unchecked")
	static BinaryOperator<Object> erase(BinaryOperator<Integer> operator) {
		return (BinaryOperator<Object>) (BinaryOperator<?>) operator;
	}

	static void sum(Object[] values) {
		for (int i = 1; i < values.length; i++)
			sink = ADD.apply(values[i - 1], values[i]);
	}

	public static void main(String[] words) {
		Object[] values = new Object[1000];
		for (int i = 0; i < values.length; i++)
			values[i] = i % 50;
		for (int i = 0; i < 150000; i++)
			sum(values);
	}
}
