//! Analogies, a : b :: c : d. Each distinct word is scored once, and a question adds three of those scores.

use serde::{Deserialize, Serialize};

use crate::matrix::{product, view};
use crate::vector::{simd, wide_dot};

const BLOCK_ROWS: usize = 3 * crate::topk::BLOCK_ROWS;

/// Questions over a shared list of words.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Questions {
    pub dim: usize,
    /// The words' unit vectors, end to end.
    pub words: Vec<f32>,
    /// The words' row numbers.
    pub rows: Vec<u64>,
    /// a, b, c and d, as positions in `words`.
    pub questions: Vec<[u32; 4]>,
}

impl Questions {
    /// For each question, whether one of these unit rows answers it better than d does.
    pub fn beaten(&self, rows: &[f32], numbers: &[u64]) -> Vec<bool> {
        let word = |index: u32| &self.words[index as usize * self.dim..][..self.dim];
        let expected = |&[a, b, c, d]: &[u32; 4]| {
            (wide_dot(word(b), word(d)) - wide_dot(word(a), word(d)) + wide_dot(word(c), word(d))) as f32
        };
        let expected: Vec<f32> = self.questions.iter().map(expected).collect();
        // The three given words are left out of the search, so none of them can be the answer.
        let mut beaten: Vec<bool> =
            self.questions.iter().map(|question| question[..3].contains(&question[3])).collect();
        let mut order: Vec<usize> = (0..self.questions.len()).collect();
        order.sort_by_key(|&index| self.questions[index]);
        let mut scores = vec![0.0; self.rows.len() * BLOCK_ROWS];
        let mut offset = vec![0.0; BLOCK_ROWS];
        for (rows, numbers) in rows.chunks(BLOCK_ROWS * self.dim).zip(numbers.chunks(BLOCK_ROWS)) {
            let count = numbers.len();
            let scores = &mut scores[..self.rows.len() * count];
            product(scores, view(&self.words, self.dim), view(rows, self.dim).transpose());
            let scores_of = |index: u32| &scores[index as usize * count..][..count];
            let offset = &mut offset[..count];
            simd!({
                let mut peaks = Vec::with_capacity(self.rows.len());
                for scores in scores.chunks_exact(count) {
                    peaks.push(peak(scores));
                }
                let mut pair = None;
                let mut offset_peak = 0.0;
                for &index in &order {
                    let question @ [a, b, c, _] = self.questions[index];
                    if pair != Some((a, b)) {
                        for ((offset, b), a) in offset.iter_mut().zip(scores_of(b)).zip(scores_of(a)) {
                            *offset = b - a;
                        }
                        pair = Some((a, b));
                        offset_peak = peak(offset);
                    }
                    // In most blocks even the two peaks together fall short.
                    if beaten[index] || offset_peak + peaks[c as usize] <= expected[index] {
                        continue;
                    }
                    let above = offset.iter().zip(scores_of(c)).map(|(offset, c)| offset + c > expected[index]);
                    // Unlike `any`, a fold does not stop early, so it vectorises.
                    let is_any_above = above.clone().fold(false, |any, above| any | above);
                    if is_any_above {
                        let own = question.map(|word| self.rows[word as usize]);
                        beaten[index] = above.zip(numbers).any(|(above, row)| above && !own.contains(row));
                    }
                }
            });
        }
        beaten
    }
}

/// The largest value, or zero. Non-negative floats order as integers do, and integer maxima vectorise.
#[inline(always)]
fn peak(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.to_bits() as i32)) as u32)
}
