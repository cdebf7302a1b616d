//! The product of rows with fixed weights, which are laid out once for the CPU's registers.
//!
//! Each output is one chain of fused multiply-adds, in the order of the inputs. So it is the same on every CPU, and
//! whatever other rows are in the batch.

use crate::vector::simd;

/// A tile of outputs has so many rows. With a panel's columns, they fill three quarters of the registers.
const TILE_ROWS: usize = 6;
/// So many rows go through all the panels together, and their outputs stay in the cache for the next step.
const BLOCK_ROWS: usize = 16 * TILE_ROWS;
const LANES: usize = 16;

/// One cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

pub struct PackedWeights {
    inputs: usize,
    outputs: usize,
    /// The width of a panel, in cache lines.
    lines: usize,
    /// Each panel has the weights of some outputs: those for the first input, then those for the second, and so on.
    panels: Vec<Lanes>,
}

fn has_wide_registers() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512dq");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[inline(always)]
fn add_products<const LINES: usize>(sums: &mut [Lanes; LINES], value: f32, weights: &[Lanes; LINES]) {
    for line in 0..LINES {
        for lane in 0..LANES {
            sums[line].0[lane] = value.mul_add(weights[line].0[lane], sums[line].0[lane]);
        }
    }
}

/// The products of up to six rows with one panel. With fewer rows, the last is repeated.
///
/// The rows are written out one by one. A loop over them, or any bounds check, would push the sums out of the registers.
#[inline(always)]
fn tile<const LINES: usize>(rows: &[f32], panel: &[[Lanes; LINES]]) -> [[Lanes; LINES]; TILE_ROWS] {
    let inputs = panel.len();
    let start = |row: usize| (row * inputs).min(rows.len() - inputs);
    let (a, b, c) = (&rows[start(0)..][..inputs], &rows[start(1)..][..inputs], &rows[start(2)..][..inputs]);
    let (d, e, f) = (&rows[start(3)..][..inputs], &rows[start(4)..][..inputs], &rows[start(5)..][..inputs]);
    let mut sums = [[Lanes([0.0; LANES]); LINES]; TILE_ROWS];
    let mut input = 0;
    while input < inputs {
        let weights = panel[input];
        add_products(&mut sums[0], a[input], &weights);
        add_products(&mut sums[1], b[input], &weights);
        add_products(&mut sums[2], c[input], &weights);
        add_products(&mut sums[3], d[input], &weights);
        add_products(&mut sums[4], e[input], &weights);
        add_products(&mut sums[5], f[input], &weights);
        input += 1;
    }
    sums
}

impl PackedWeights {
    /// `weights` has a row of `inputs` values for each output.
    pub fn new(weights: &[f32], inputs: usize) -> Self {
        Self::in_panels(weights, inputs, if has_wide_registers() { 4 } else { 1 })
    }

    fn in_panels(weights: &[f32], inputs: usize, lines: usize) -> Self {
        let outputs = weights.len() / inputs;
        let mut panels = vec![Lanes([0.0; LANES]); outputs.div_ceil(lines * LANES) * inputs * lines];
        for (output, row) in weights.chunks_exact(inputs).enumerate() {
            let first = output / (lines * LANES) * inputs * lines + output / LANES % lines;
            for (line, &weight) in panels[first..].iter_mut().step_by(lines).zip(row) {
                line.0[output % LANES] = weight;
            }
        }
        Self { inputs, outputs, lines, panels }
    }

    #[inline(always)]
    fn block<const LINES: usize>(&self, rows: &[f32], out: &mut [f32]) {
        let Self { inputs, outputs, .. } = *self;
        for (index, panel) in self.panels.as_chunks::<LINES>().0.chunks_exact(inputs).enumerate() {
            let columns = index * LINES * LANES..outputs.min((index + 1) * LINES * LANES);
            for (rows, out) in rows.chunks(TILE_ROWS * inputs).zip(out.chunks_mut(TILE_ROWS * outputs)) {
                let sums = tile(rows, panel);
                for (sums, out) in sums.iter().zip(out.chunks_exact_mut(outputs)) {
                    let (whole, rest) = out[columns.clone()].as_chunks_mut::<LANES>();
                    whole.iter_mut().zip(sums).for_each(|(out, sums)| *out = sums.0);
                    if let Some(sums) = sums.get(whole.len()) {
                        rest.copy_from_slice(&sums.0[..rest.len()]);
                    }
                }
            }
        }
    }

    /// The dot product of each row with each output's weights. `finish` is given each block of results as it is made.
    pub fn apply(&self, rows: &[f32], finish: &dyn Fn(&mut [f32])) -> Vec<f32> {
        let mut out = vec![0.0; rows.len() / self.inputs * self.outputs];
        for (rows, out) in rows.chunks(BLOCK_ROWS * self.inputs).zip(out.chunks_mut(BLOCK_ROWS * self.outputs)) {
            simd!(if self.lines == 4 { self.block::<4>(rows, out) } else { self.block::<1>(rows, out) });
            finish(out);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;
    use crate::vector::cast;

    #[test]
    fn each_output_is_its_chain_of_multiply_adds_with_panels_of_either_width() {
        let mut rng = Rng::new(0, "linear");
        for (count, inputs, outputs) in [(0, 5, 3), (1, 70, 33), (9, 1, 64), (9, 70, 1), (6, 5, 16), (103, 70, 147)] {
            let rows: Vec<f32> = cast(&rng.normals(count * inputs));
            let weights: Vec<f32> = cast(&rng.normals(outputs * inputs));
            let chain = |row: &[f32], own: &[f32]| row.iter().zip(own).fold(0.0, |sum, (a, b)| a.mul_add(*b, sum));
            let expected: Vec<f32> =
                rows.chunks(inputs).flat_map(|row| weights.chunks(inputs).map(|own| -chain(row, own))).collect();
            for lines in [1, 4] {
                let negate = |block: &mut [f32]| block.iter_mut().for_each(|value| *value = -*value);
                assert_eq!(PackedWeights::in_panels(&weights, inputs, lines).apply(&rows, &negate), expected);
            }
        }
    }
}
