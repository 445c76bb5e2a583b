// SPDX-License-Identifier: GPL-2.0-or-later
//! Spends its time under a realigned frame, under a deep recursion, and in a thread.
use std::ptr::{read_volatile, write_volatile};

#[repr(align(64))]
struct Block([u8; 64]);

static mut SINK: u32 = 1;

fn touch(by: u32) {
    unsafe {
        let sink = std::ptr::addr_of_mut!(SINK);
        write_volatile(sink, read_volatile(sink).wrapping_mul(1664525) ^ by);
    }
}

#[no_mangle]
#[inline(never)]
pub fn burn() {
    for i in 0..60_000_000 {
        touch(i);
    }
}

#[no_mangle]
#[inline(never)]
pub fn realigned() {
    let mut block = Block([0; 64]);
    unsafe { write_volatile(&mut block, Block([1; 64])) };
    burn();
    touch(unsafe { read_volatile(&block) }.0[0].into());
}

#[no_mangle]
#[inline(never)]
pub fn recurse(depth: u32) {
    if depth > 1 {
        recurse(depth - 1);
    } else {
        burn();
    }
    touch(depth);
}

#[no_mangle]
#[inline(never)]
pub fn thread_main() {
    burn();
    touch(2);
}

fn main() {
    realigned();
    recurse(5000);
    std::thread::spawn(thread_main).join().unwrap();
}
