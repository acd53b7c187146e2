//! What the library's instrumentation and its allocations say of one input.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};

pub const OUT_OF_MEMORY: i32 = 77;
const SLOTS: usize = 128;

extern "C" {
    fn __llvm_profile_begin_counters() -> *mut u64;
    fn __llvm_profile_end_counters() -> *mut u64;
}

/// rustc's coverage counters.
pub fn counters() -> &'static mut [u64] {
    unsafe {
        let start = __llvm_profile_begin_counters();
        std::slice::from_raw_parts_mut(
            start,
            __llvm_profile_end_counters().offset_from(start) as usize,
        )
    }
}

/// One bit for each order of magnitude that a count can have.
pub fn bucket(count: u64) -> u8 {
    1 << [1, 2, 3, 7, 15, 63, 1023].iter().filter(|limit| count > **limit).count()
}

const EMPTY: AtomicU64 = AtomicU64::new(0);
static CONSTANTS: [AtomicU64; SLOTS] = [EMPTY; SLOTS];
static OPERANDS: [AtomicU64; SLOTS] = [EMPTY; SLOTS];

#[inline(always)]
fn compared(constant: u64, operand: u64) {
    let slot = (constant.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as usize;
    CONSTANTS[slot].store(constant, Relaxed);
    OPERANDS[slot].store(operand, Relaxed);
}

/// The constants that something was compared with, and that something.
pub fn comparisons() -> impl Iterator<Item = (u64, u64)> {
    let pairs = CONSTANTS.iter().zip(&OPERANDS);
    pairs
        .map(|(constant, operand)| (constant.load(Relaxed), operand.load(Relaxed)))
        .filter(|pair| pair.0 != 0)
}

macro_rules! on_comparison {
    ($($plain:ident $constant:ident $width:ty),*) => {$(
        #[no_mangle]
        extern "C" fn $plain(_: $width, _: $width) {}

        #[no_mangle]
        extern "C" fn $constant(constant: $width, operand: $width) {
            compared(constant.into(), operand.into());
        }
    )*};
}

on_comparison!(
    __sanitizer_cov_trace_cmp1 __sanitizer_cov_trace_const_cmp1 u8,
    __sanitizer_cov_trace_cmp2 __sanitizer_cov_trace_const_cmp2 u16,
    __sanitizer_cov_trace_cmp4 __sanitizer_cov_trace_const_cmp4 u32,
    __sanitizer_cov_trace_cmp8 __sanitizer_cov_trace_const_cmp8 u64
);

/// `cases` holds their number, their width, and then their values.
#[no_mangle]
unsafe extern "C" fn __sanitizer_cov_trace_switch(operand: u64, cases: *const u64) {
    if *cases > 0 {
        compared(*cases.add(2 + (operand % *cases) as usize), operand);
    }
}

/// LLVM traces comparisons only beside some kind of counter, and these are the cheapest.
#[no_mangle]
extern "C" fn __sanitizer_cov_8bit_counters_init(_: *mut u8, _: *mut u8) {}

static BYTES_LEFT: AtomicIsize = AtomicIsize::new(isize::MAX);

/// Readies all this for an input that may hold `bytes` of memory.
pub fn reset(bytes: u64) {
    BYTES_LEFT.store(bytes as isize, Relaxed);
    CONSTANTS.iter().for_each(|constant| constant.store(0, Relaxed));
}

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

fn take(bytes: isize) {
    if BYTES_LEFT.fetch_sub(bytes, Relaxed) < bytes {
        unsafe { crate::_exit(OUT_OF_MEMORY) }
    }
}

unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size() as isize);
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES_LEFT.fetch_add(layout.size() as isize, Relaxed);
        System.dealloc(pointer, layout)
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        take(size as isize - layout.size() as isize);
        System.realloc(pointer, layout, size)
    }
}
