//! The types that a vector's values are stored in.

use arrow_schema::DataType;
use half::{bf16, f16};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};

/// The type of a vector's values in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Number {
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Float16 => Some(Self::F16),
            DataType::Float32 => Some(Self::F32),
            DataType::Float64 => Some(Self::F64),
            _ => None,
        }
    }

    pub fn of_tensor(dtype: Dtype) -> Option<Self> {
        match dtype {
            Dtype::F16 => Some(Self::F16),
            Dtype::BF16 => Some(Self::Bf16),
            Dtype::F32 => Some(Self::F32),
            Dtype::F64 => Some(Self::F64),
            _ => None,
        }
    }

    /// Little-endian values of this type, as f32.
    pub fn singles(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::F16 => values(bytes, |value| f16::from_le_bytes(value).to_f32()),
            Self::Bf16 => values(bytes, |value| bf16::from_le_bytes(value).to_f32()),
            Self::F32 => values(bytes, f32::from_le_bytes),
            Self::F64 => values(bytes, |value| f64::from_le_bytes(value) as f32),
        }
    }

    /// The nearest values of this type, in little-endian bytes. `None` if one is too large for it.
    pub fn bytes(self, values: &[f64]) -> Option<Vec<u8>> {
        let values = values.iter().copied();
        let bytes: Vec<u8> = match self {
            Self::F16 => values.flat_map(|value| f16::from_f64(value).to_le_bytes()).collect(),
            Self::Bf16 => values.flat_map(|value| bf16::from_f64(value).to_le_bytes()).collect(),
            Self::F32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
            Self::F64 => values.flat_map(f64::to_le_bytes).collect(),
        };
        self.singles(&bytes).iter().all(|value| value.is_finite()).then_some(bytes)
    }

    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::F16 => DataType::Float16,
            Self::Bf16 | Self::F32 => DataType::Float32,
            Self::F64 => DataType::Float64,
        }
    }
}

pub(crate) fn values<const N: usize, T>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&value| read(value)).collect()
}
