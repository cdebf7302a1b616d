//! Dot products of bytes, in the instructions that a CPU has for them.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

pub const TILE_QUERIES: usize = 64;
pub const TILE_ROWS: usize = 6;

/// Four dimensions of each query of a tile, as unsigned bytes.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Stripe(pub [[u8; 4]; TILE_QUERIES]);

/// The same four dimensions of each row of a tile, as signed bytes.
pub type Quads = [i32; TILE_ROWS];
pub type Sums = [[i32; TILE_QUERIES]; TILE_ROWS];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Instructions {
    Vnni,
    Avx2,
}

/// Instructions that this CPU has.
#[derive(Debug, Clone, Copy)]
pub struct Kernel(Instructions);

impl Kernel {
    /// The fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let has = [is_x86_feature_detected!("avx512vnni"), is_x86_feature_detected!("avx2")];
        #[cfg(not(target_arch = "x86_64"))]
        let has = [false; 2];
        [Instructions::Vnni, Instructions::Avx2].into_iter().zip(has).filter_map(|(own, has)| has.then_some(Self(own)))
    }

    pub fn best() -> Option<Self> {
        Self::available().next()
    }

    /// The byte that stands for 0 in a query. AVX2 adds two products in 16 bits, which leaves a query seven.
    pub fn query_zero(self) -> u8 {
        if self.0 == Instructions::Vnni { 128 } else { 64 }
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn multiply(self, queries: &[Stripe], rows: &[Quads], sums: &mut Sums) {
        // SAFETY: only `available` makes a kernel, of instructions that it has found.
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        unsafe {
            match self.0 {
                Instructions::Vnni => with_vnni(queries, rows, sums),
                Instructions::Avx2 => with_avx2(queries, rows, sums),
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vnni")]
fn with_vnni(queries: &[Stripe], rows: &[Quads], sums: &mut Sums) {
    let mut totals = [[_mm512_setzero_si512(); 4]; TILE_ROWS];
    for (stripe, quads) in queries.iter().zip(rows) {
        let stripe: [__m512i; 4] = bytemuck::cast(stripe.0);
        for row in 0..TILE_ROWS {
            let quad = _mm512_set1_epi32(quads[row]);
            for part in 0..4 {
                totals[row][part] = _mm512_dpbusd_epi32(totals[row][part], stripe[part], quad);
            }
        }
    }
    *sums = bytemuck::cast(totals);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(queries: &[Stripe], rows: &[Quads], sums: &mut Sums) {
    const LANES: usize = 8;
    let ones = _mm256_set1_epi16(1);
    for part in 0..TILE_QUERIES / LANES {
        let mut totals = [_mm256_setzero_si256(); TILE_ROWS];
        for (stripe, quads) in queries.iter().zip(rows) {
            let bytes: __m256i = bytemuck::cast(stripe.0.as_chunks::<LANES>().0[part]);
            for row in 0..TILE_ROWS {
                let pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi32(quads[row]));
                totals[row] = _mm256_add_epi32(totals[row], _mm256_madd_epi16(pairs, ones));
            }
        }
        for row in 0..TILE_ROWS {
            sums[row].as_chunks_mut::<LANES>().0[part] = bytemuck::cast(totals[row]);
        }
    }
}
