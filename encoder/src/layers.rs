//! The parts that networks are made of, on candle's tensors.
//!
//! candle's own element-wise operations start a pool of threads, so ours are kernels of `unskew_math`, run in place.
//! No loop over values is candle's, so a release build need not optimise it.

use candle_core::{CpuStorage, Device, InplaceOp1, Layout, Storage, Tensor};
use unskew_math::transformer::{Activation, Attention, LayerNorm};
use unskew_math::vector::{add_scaled, simd};
use unskew_store::{Error, Result};

use crate::weights::Weights;

struct InPlace<F>(F);

impl<F: Fn(&mut [f32])> InplaceOp1 for InPlace<F> {
    fn name(&self) -> &'static str {
        "kernel"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
        let CpuStorage::F32(values) = storage else { candle_core::bail!("a tensor is not of f32") };
        self.0(values);
        Ok(())
    }
}

/// A row for each token. It is always the whole of its storage.
pub struct Hidden(Tensor);

impl Hidden {
    pub fn new(values: Vec<f32>, width: usize) -> Result<Self> {
        let shape = (values.len() / width, width);
        Tensor::from_vec(values, shape, &Device::Cpu).map(Self).map_err(Error::system)
    }

    pub fn read<T>(&self, read: impl FnOnce(&[f32]) -> T) -> Result<T> {
        let (storage, _) = self.0.storage_and_layout();
        let Storage::Cpu(values) = &*storage else { return Err(Error::system("a tensor is not in memory")) };
        values.as_slice().map(read).map_err(Error::system)
    }

    pub fn changed(self, change: impl Fn(&mut [f32])) -> Result<Self> {
        self.0.inplace_op1(&InPlace(change)).map_err(Error::system)?;
        Ok(self)
    }

    pub fn plus(self, other: &Self) -> Result<Self> {
        other.read(|term| {
            self.changed(|total| {
                simd(
                    #[inline(always)]
                    || add_scaled(total, 1.0, term),
                )
            })
        })?
    }

    pub fn normed(self, norm: &LayerNorm) -> Result<Self> {
        self.changed(|rows| norm.apply(rows))
    }

    /// A normalised copy.
    pub fn to_normed(&self, norm: &LayerNorm) -> Result<Self> {
        Self::new(self.read(<[f32]>::to_vec)?, norm.scale.len())?.normed(norm)
    }

    /// From queries, keys and values side by side. Each text, of these `lengths`, attends to itself alone.
    pub fn attended(&self, attention: Attention, lengths: &[usize]) -> Result<Self> {
        let width = attention.heads * attention.head_width;
        let mut out = vec![0.0; lengths.iter().sum::<usize>() * width];
        self.read(|packed| {
            let mut start = 0;
            for length in lengths {
                let end = start + length * width;
                attention.apply(&packed[3 * start..3 * end], &mut out[start..end]);
                start = end;
            }
        })?;
        Self::new(out, width)
    }
}

pub struct Linear {
    /// A column for each output.
    weight: Tensor,
    bias: Vec<f32>,
    activation: Activation,
}

impl Linear {
    /// Some layers that have the same input and number of outputs, as one.
    pub fn load(
        weights: &Weights,
        names: &[String],
        inputs: usize,
        outputs: usize,
        activation: Activation,
    ) -> Result<Self> {
        // candle would share each product among all cores, and a task has one.
        gemm::set_threading_threshold(usize::MAX);
        let mut rows = Vec::new();
        let mut bias = Vec::new();
        for name in names {
            rows.extend(weights.values(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(weights.bias(name, outputs)?);
        }
        let mut columns = Vec::with_capacity(rows.len());
        for input in 0..inputs {
            columns.extend(rows.iter().skip(input).step_by(inputs));
        }
        Ok(Self { weight: Hidden::new(columns, bias.len())?.0, bias, activation })
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    pub fn apply(&self, input: &Hidden) -> Result<Hidden> {
        let product = input.0.matmul(&self.weight).map_err(Error::system)?;
        Hidden(product).changed(|rows| self.activation.apply(rows, &self.bias))
    }
}

pub fn layer_norm(weights: &Weights, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
    Ok(LayerNorm {
        scale: weights.values(&format!("{name}.weight"), &[width])?,
        shift: weights.bias(name, width)?,
        epsilon,
    })
}

/// Appends the row of a table for each token.
pub fn look_up(table: &[f32], width: usize, tokens: &[u32], rows: &mut Vec<f32>) -> Result<()> {
    for &token in tokens {
        let row = table.chunks_exact(width).nth(token as usize);
        rows.extend(
            row.ok_or_else(|| Error::input(format!("the tokenizer has a token {token}, which the model lacks")))?,
        );
    }
    Ok(())
}
