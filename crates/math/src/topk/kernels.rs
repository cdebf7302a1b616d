//! Bounds from dot products of bytes, in the instructions that a CPU has for them.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

pub const TILE_QUERIES: usize = 64;
pub const TILE_ROWS: usize = 6;
/// AVX2 sums so many dimensions in two lanes of 16 bits, each of which takes two of every four.
pub const RUN_DIMENSIONS: usize = 128;
/// In steps. Rounding adds at most 4 to it, and the product of two lanes of 180 fits 16 bits.
pub const LONGEST_LANE: f32 = 176.0;

/// Four dimensions of each query of a tile, as unsigned bytes.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Stripe(pub [[u8; 4]; TILE_QUERIES]);

/// The same four dimensions of each row of a tile, as signed bytes.
pub type Quads = [i32; TILE_ROWS];
pub type Lanes = [f32; TILE_QUERIES];
type Passing = [u64; TILE_ROWS];

/// What a vector's bytes leave out.
#[derive(Clone, Copy, Default)]
pub struct Rounding {
    pub step: f32,
    /// Upper bounds of its length, rounded or not, and of that of its error.
    pub length: f32,
    pub error: f32,
    /// Its product with a query of zeros.
    pub offset: i32,
    /// What the mean adds to each of its scores.
    pub shift: f32,
}

/// Some rows side by side, with their roundings.
pub struct PackedRows<'a> {
    pub quads: &'a [Quads],
    /// For each run, what cancels its two lanes' products with a query of zeros.
    pub starts: &'a [Quads],
    pub roundings: &'a [Rounding; TILE_ROWS],
}

/// Some queries side by side, with their roundings.
pub struct Tile {
    pub stripes: Vec<Stripe>,
    pub steps: Lanes,
    pub lengths: Lanes,
    pub errors: Lanes,
    pub shifts: Lanes,
}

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
        let has = [
            is_x86_feature_detected!("avx512vnni"),
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let has = [false; 2];
        [Instructions::Vnni, Instructions::Avx2].into_iter().zip(has).filter_map(|(own, has)| has.then_some(Self(own)))
    }

    /// The byte that stands for 0 in a query. AVX2 adds two products in 16 bits, which leaves a query seven.
    pub fn query_zero(self) -> u8 {
        if self.0 == Instructions::Vnni { 128 } else { 64 }
    }

    /// Whether it sums in runs, and so needs short lanes and their starts.
    pub fn has_runs(self) -> bool {
        self.0 == Instructions::Avx2
    }

    /// For each row, a bit for each query whose threshold the row's bound is over.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn passing(self, queries: &Tile, thresholds: &Lanes, rows: &PackedRows) -> Passing {
        // SAFETY: only `available` makes a kernel, of instructions that it has found.
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        return unsafe {
            match self.0 {
                Instructions::Vnni => with_vnni(queries, thresholds, rows.quads, rows.roundings),
                Instructions::Avx2 => with_avx2(queries, thresholds, rows),
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        [u64::MAX; TILE_ROWS]
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vnni")]
fn with_vnni(queries: &Tile, thresholds: &Lanes, rows: &[Quads], roundings: &[Rounding; TILE_ROWS]) -> Passing {
    const LANES: usize = 16;
    const PARTS: usize = TILE_QUERIES / LANES;
    let mut sums = [[_mm512_setzero_si512(); PARTS]; TILE_ROWS];
    for (stripe, quads) in queries.stripes.iter().zip(rows) {
        let stripe: [__m512i; PARTS] = bytemuck::cast(stripe.0);
        for row in 0..TILE_ROWS {
            let quad = _mm512_set1_epi32(quads[row]);
            for part in 0..PARTS {
                sums[row][part] = _mm512_dpbusd_epi32(sums[row][part], stripe[part], quad);
            }
        }
    }
    let mut passing = Passing::default();
    #[expect(clippy::needless_range_loop, reason = "it indexes each row's sums, and not the rows")]
    for part in 0..PARTS {
        let load = |lanes: &Lanes| bytemuck::cast::<_, __m512>(lanes.as_chunks::<LANES>().0[part]);
        for (row, own) in roundings.iter().enumerate() {
            let sum = _mm512_cvtepi32_ps(_mm512_sub_epi32(sums[row][part], _mm512_set1_epi32(own.offset)));
            let bound = _mm512_add_ps(load(&queries.shifts), _mm512_set1_ps(own.shift));
            let bound = _mm512_fmadd_ps(_mm512_mul_ps(sum, load(&queries.steps)), _mm512_set1_ps(own.step), bound);
            let bound = _mm512_fmadd_ps(load(&queries.lengths), _mm512_set1_ps(own.error), bound);
            let bound = _mm512_fmadd_ps(load(&queries.errors), _mm512_set1_ps(own.length), bound);
            passing[row] |= u64::from(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(bound, load(thresholds))) << (part * LANES);
        }
    }
    passing
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2(queries: &Tile, thresholds: &Lanes, rows: &PackedRows) -> Passing {
    const LANES: usize = 8;
    const PARTS: usize = 2;
    const RUN: usize = RUN_DIMENSIONS / 4;
    let mut passing = Passing::default();
    for pair in 0..TILE_QUERIES / LANES / PARTS {
        let mut sums = [[_mm256_setzero_si256(); PARTS]; TILE_ROWS];
        for ((stripes, run), starts) in queries.stripes.chunks(RUN).zip(rows.quads.chunks(RUN)).zip(rows.starts) {
            // These may wrap on the way, but they end in range. That saves widening each product.
            let mut narrow = [[_mm256_setzero_si256(); PARTS]; TILE_ROWS];
            for (narrow, &start) in narrow.iter_mut().zip(starts) {
                *narrow = [_mm256_set1_epi32(start); PARTS];
            }
            for (stripe, quads) in stripes.iter().zip(run) {
                let bytes: [__m256i; PARTS] = bytemuck::cast(stripe.0.as_chunks::<{ LANES * PARTS }>().0[pair]);
                for row in 0..TILE_ROWS {
                    let quad = _mm256_set1_epi32(quads[row]);
                    for part in 0..PARTS {
                        narrow[row][part] =
                            _mm256_add_epi16(narrow[row][part], _mm256_maddubs_epi16(bytes[part], quad));
                    }
                }
            }
            for (sum, &narrow) in sums.as_flattened_mut().iter_mut().zip(narrow.as_flattened()) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(narrow, _mm256_set1_epi16(1)));
            }
        }
        for (row, own) in rows.roundings.iter().enumerate() {
            for (part, sum) in (pair * PARTS..).zip(sums[row]) {
                let load = |lanes: &Lanes| bytemuck::cast::<_, __m256>(lanes.as_chunks::<LANES>().0[part]);
                let sum = _mm256_cvtepi32_ps(sum);
                let bound = _mm256_add_ps(load(&queries.shifts), _mm256_set1_ps(own.shift));
                let bound = _mm256_fmadd_ps(_mm256_mul_ps(sum, load(&queries.steps)), _mm256_set1_ps(own.step), bound);
                let bound = _mm256_fmadd_ps(load(&queries.lengths), _mm256_set1_ps(own.error), bound);
                let bound = _mm256_fmadd_ps(load(&queries.errors), _mm256_set1_ps(own.length), bound);
                let over = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(bound, load(thresholds)));
                passing[row] |= (over as u64) << (part * LANES);
            }
        }
    }
    passing
}
