// SPDX-License-Identifier: GPL-2.0-or-later
//! The same in Rust. The argument is in rounds of about a millisecond.
use std::hint::black_box;

struct Grinder(u32);

#[inline(always)]
fn scramble(mut value: u32) -> u32 {
    for _ in 0..1000 {
        value = black_box(value.wrapping_mul(1664525).wrapping_add(1013904223));
    }
    value
}

impl Grinder {
    #[inline(never)]
    fn hot(&mut self, rounds: u32) {
        for i in 0..rounds {
            self.0 ^= scramble(self.0 ^ i);
        }
    }
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(100, |text| text.parse().unwrap());
    let mut grinder = Grinder(1);

    for _ in 0..rounds {
        grinder.hot(black_box(500));
    }
    black_box(grinder.0);
}
