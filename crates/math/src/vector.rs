//! Loops over one or two vectors.
//!
//! The `#[inline(always)]` ones take the instruction set of their caller, so a hot loop goes inside [`simd!`].

use std::borrow::Cow;
use std::ops::{Add, Mul};

/// Independent partial sums: enough to hide the latency of an addition.
const LANES: usize = 16;

/// f32 or f64.
pub trait Real: Copy + Default + Add<Output = Self> + Mul<Output = Self> + Into<f64> + faer::traits::RealField {
    fn nearest(value: f64) -> Self;

    /// The same values, with no copy if they are of this type.
    fn from_singles(values: &[f32]) -> Cow<'_, [Self]> {
        cast(values).into()
    }
}

impl Real for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn from_singles(values: &[f32]) -> Cow<'_, [Self]> {
        values.into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512dq,bmi1")]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Runs `work` compiled for the widest vector instructions that this CPU has.
#[inline(always)]
pub fn simd<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("bmi1") {
        // SAFETY: the CPU has these two, and avx512dq implies avx512f.
        #[allow(unsafe_code)]
        return unsafe { with_avx512(work) };
    }
    pulp::Arch::new().dispatch(work)
}

/// Evaluates an expression in [`simd()`], as a closure that is always inlined. One that is not would silently be
/// compiled without the wide instructions.
#[macro_export]
macro_rules! inlined_simd {
    ($work:expr) => {
        $crate::vector::simd(
            #[inline(always)]
            || $work,
        )
    };
}
pub use inlined_simd as simd;

/// Σ term(aᵢ, bᵢ), in an order that depends only on the length.
#[inline(always)]
fn sum_pairs<A: Copy, B: Copy, T: Real>(a: &[A], b: &[B], term: impl Fn(A, B) -> T) -> T {
    let (a_blocks, a_rest) = a.as_chunks::<LANES>();
    let (b_blocks, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [T::default(); LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).fold(T::default(), |sum, (&a, &b)| sum + term(a, b));
    // Without the barrier, the compiler shapes the loop above after this reduction and uses half-width vectors.
    let sums = std::hint::black_box(sums);
    let quarter = |lane: usize| (sums[lane] + sums[lane + 8]) + (sums[lane + 4] + sums[lane + 12]);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3)) + rest
}

#[inline(always)]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, |a, b| a * b)
}

/// The dot product, summed in f64 whatever the inputs' width.
#[inline(always)]
pub fn wide_dot<A: Real, B: Real>(a: &[A], b: &[B]) -> f64 {
    sum_pairs(a, b, |a, b| a.into() * b.into())
}

#[inline(always)]
pub fn squared_distance<A: Real, B: Real>(a: &[A], b: &[B]) -> f64 {
    sum_pairs(a, b, |a, b| (a.into() - b.into()) * (a.into() - b.into()))
}

#[inline(always)]
pub fn norm<T: Real>(a: &[T]) -> f64 {
    wide_dot(a, a).sqrt()
}

/// `total += factor · term`
#[inline(always)]
pub fn add_scaled<T: Real>(total: &mut [T], factor: T, term: &[T]) {
    for (total, &term) in total.iter_mut().zip(term) {
        *total += factor * term;
    }
}

/// `total += factor · term`, in f64.
#[inline(always)]
pub fn wide_add_scaled<T: Real>(total: &mut [f64], factor: f64, term: &[T]) {
    for (total, &term) in total.iter_mut().zip(term) {
        *total += factor * term.into();
    }
}

/// Scales a vector to `length`; a zero vector stays zero.
#[inline(always)]
pub fn set_length<T: Real>(a: &mut [T], length: f64) {
    let current = norm(a);
    if current > 0.0 {
        let factor = length / current;
        for value in a {
            *value = T::nearest((*value).into() * factor);
        }
    }
}

/// Whether a vector has length 1, as nearly as bf16 or three decimals can hold it.
pub fn has_unit_length<T: Real>(a: &[T]) -> bool {
    (norm(a) - 1.0).abs() <= 0.01
}

/// Scales each row to unit length.
pub fn normalize_rows<T: Real>(rows: &mut [T], dim: usize) {
    simd!({
        for row in rows.chunks_exact_mut(dim) {
            set_length(row, 1.0);
        }
    });
}

pub fn cast<A: Real, B: Real>(a: &[A]) -> Vec<B> {
    a.iter().map(|&value| B::nearest(value.into())).collect()
}

/// The vector at unit length, in f64.
pub fn unit<T: Real>(a: &[T]) -> Vec<f64> {
    let mut wide = cast(a);
    set_length(&mut wide, 1.0);
    wide
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// Zero when either vector is zero.
#[inline(always)]
pub fn cosine<A: Real, B: Real>(a: &[A], b: &[B]) -> f64 {
    let lengths = norm(a) * norm(b);
    if lengths > 0.0 { wide_dot(a, b) / lengths } else { 0.0 }
}

pub fn is_zero(a: &[f32]) -> bool {
    a.iter().all(|&value| value == 0.0)
}

/// The first position of the largest value.
pub fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// e⁻ˣ for x ≥ 0, within about 1e-5, in a form that vectorises.
#[inline(always)]
pub(crate) fn decay(x: f32) -> f32 {
    // The cap keeps the result, and products of it, far from the slow subnormal range.
    let small = x.clamp(0.0, 20.0) / 32.0;
    let mut value = 1.0;
    for order in [8.0f32, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        value = 1.0 - value * small * order.recip();
    }
    for _ in 0..5 {
        value *= value;
    }
    value
}

/// The largest of `start` and `size` of each value.
#[inline(always)]
pub(crate) fn largest(values: &[f32], start: f32, size: impl Fn(f32) -> f32) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for block in blocks {
        for lane in 0..LANES {
            lanes[lane] = larger(lanes[lane], size(block[lane]));
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| size(value))).fold(start, larger)
}

/// Turns scores into chances, and gives the logarithm of the sum of their exponentials.
#[inline(always)]
pub(crate) fn quick_softmax(scores: &mut [f32]) -> f32 {
    let top = largest(scores, f32::MIN, |score| score);
    for score in scores.iter_mut() {
        *score = decay(top - *score);
    }
    let total: f32 = sum_pairs(scores, scores, |share, _| share);
    for score in scores.iter_mut() {
        *score *= total.recip();
    }
    total.ln() + top
}
