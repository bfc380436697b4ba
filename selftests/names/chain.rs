// SPDX-License-Identifier: GPL-2.0-only
use std::time::{Duration, Instant};

#[inline(never)]
fn inner() {
    let mut count = 0u64;
    while count < 200_000 {
        unsafe { std::arch::asm!("/* {0} */", inout(reg) count) };
        count += 1;
    }
}

#[inline(never)]
fn middle(ms: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(ms) {
        inner();
    }
}

#[inline(never)]
fn outer(ms: u64) {
    middle(ms);
    unsafe { std::arch::asm!("") };
}

fn main() {
    outer(std::env::args().last().unwrap().parse().unwrap());
    unsafe { std::arch::asm!("") };
}
