//! The tensors of an eraser file, which docs/formats.md describes.

use std::collections::BTreeMap;

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use unskew_math::transport::{Route, Transport};
use unskew_math::{Matrix, Projection};

use super::not_an_eraser;
use crate::{Error, Result};

type Replaced = BTreeMap<u64, Option<Vec<f64>>>;

pub(super) struct Tensor {
    name: &'static str,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    fn wide<'a>(name: &'static str, shape: &[usize], values: impl IntoIterator<Item = &'a f64>) -> Self {
        let bytes = values.into_iter().flat_map(|value| value.to_le_bytes()).collect();
        Self { name, dtype: Dtype::F64, shape: shape.to_vec(), bytes }
    }

    fn keys<'a>(name: &'static str, keys: impl Iterator<Item = &'a u64>) -> Self {
        let bytes: Vec<u8> = keys.flat_map(|key| key.to_le_bytes()).collect();
        Self { name, dtype: Dtype::U64, shape: vec![bytes.len() / 8], bytes }
    }

    pub fn view(&self) -> Result<(&'static str, TensorView<'_>)> {
        Ok((self.name, TensorView::new(self.dtype, self.shape.clone(), &self.bytes).map_err(Error::system)?))
    }
}

/// The zeroed columns become directions too, so that the plain formula gives the whole result.
pub(super) fn of_affine(eraser: &Projection, zeroed: &[usize]) -> [Tensor; 3] {
    let eraser = eraser.clone().zeroing(zeroed);
    let shape = [eraser.dim(), eraser.rank()];
    [
        Tensor::wide("center", &shape[..1], &eraser.center),
        Tensor::wide("left", &shape, eraser.left.transposed().values()),
        Tensor::wide("right", &shape, eraser.right.transposed().values()),
    ]
}

pub(super) fn of_transport(transport: &Transport) -> [Tensor; 4] {
    let routes = || transport.routes.iter();
    let shape = [routes().len(), transport.dim(), transport.dim()];
    let moves = routes().flat_map(|route| route.moves.iter()).flat_map(|value| value.to_le_bytes());
    [
        Tensor::wide("router", &shape[..2], routes().flat_map(|route| &route.weights)),
        Tensor::wide("router_bias", &shape[..1], routes().map(|route| &route.bias)),
        Tensor::wide("origins", &shape[..2], routes().flat_map(|route| &route.origin)),
        Tensor { name: "moves", dtype: Dtype::F32, shape: shape.to_vec(), bytes: moves.collect() },
    ]
}

pub(super) fn of_replaced(vectors: &Replaced, dim: usize) -> [Tensor; 3] {
    let keys = |is_kept: bool| vectors.iter().filter(move |(_, own)| own.is_none() == is_kept).map(|(key, _)| key);
    [
        Tensor::keys("kept", keys(true)),
        Tensor::keys("equalized", keys(false)),
        Tensor::wide("equalized_vectors", &[keys(false).count(), dim], vectors.values().flatten().flatten()),
    ]
}

fn find<'a>(file: &'a SafeTensors, name: &str, dtype: Dtype) -> Result<TensorView<'a>> {
    let view = file.tensor(name).ok().filter(|view| view.dtype() == dtype);
    view.ok_or_else(|| not_an_eraser(format!("it has no {} tensor {name}", dtype.to_string().to_lowercase())))
}

fn shapes_disagree() -> Error {
    not_an_eraser("its tensors' shapes do not agree")
}

fn not_finite() -> Error {
    not_an_eraser("a value is not finite")
}

fn bytes<'a>(file: &'a SafeTensors, name: &str, dtype: Dtype, shape: &[usize]) -> Result<&'a [u8]> {
    let view = find(file, name, dtype)?;
    if view.shape() == shape && !shape.contains(&0) { Ok(view.data()) } else { Err(shapes_disagree()) }
}

fn wide(file: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
    let chunks = bytes(file, name, Dtype::F64, shape)?.as_chunks().0;
    let values: Vec<f64> = chunks.iter().map(|&value| f64::from_le_bytes(value)).collect();
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(not_finite()) }
}

pub(super) fn read_affine(file: &SafeTensors, zeroed: &[usize]) -> Result<Projection> {
    let &[dim, stored] = find(file, "left", Dtype::F64)?.shape() else { return Err(shapes_disagree()) };
    if zeroed.len() >= stored || zeroed.iter().any(|&column| column >= dim) {
        return Err(shapes_disagree());
    }
    let factor = |name| -> Result<Matrix> {
        let all = Matrix::from_values(stored, &wide(file, name, &[dim, stored])?).transposed();
        Ok(Matrix::from_rows(dim, all.rows().take(stored - zeroed.len())))
    };
    Ok(Projection { left: factor("left")?, right: factor("right")?, center: wide(file, "center", &[dim])? })
}

pub(super) fn read_replaced(file: &SafeTensors, dim: usize) -> Result<Replaced> {
    let keys = |name| -> Result<Vec<u64>> {
        Ok(find(file, name, Dtype::U64)?.data().as_chunks().0.iter().map(|&key| u64::from_le_bytes(key)).collect())
    };
    let mut replaced: Replaced = keys("kept")?.into_iter().map(|key| (key, None)).collect();
    let equalized = keys("equalized")?;
    if !equalized.is_empty() {
        let vectors = wide(file, "equalized_vectors", &[equalized.len(), dim])?;
        replaced.extend(equalized.into_iter().zip(vectors.chunks(dim).map(|vector| Some(vector.to_vec()))));
    }
    Ok(replaced)
}

pub(super) fn read_transport(file: &SafeTensors, dim: usize) -> Result<Transport> {
    let &[count] = find(file, "router_bias", Dtype::F64)?.shape() else { return Err(shapes_disagree()) };
    let biases = wide(file, "router_bias", &[count])?;
    let weights = wide(file, "router", &[count, dim])?;
    let origins = wide(file, "origins", &[count, dim])?;
    let moves = bytes(file, "moves", Dtype::F32, &[count, dim, dim])?.as_chunks().0;
    let route = |index: usize| Route {
        weights: weights[index * dim..][..dim].to_vec(),
        bias: biases[index],
        origin: origins[index * dim..][..dim].to_vec(),
        moves: moves[index * dim * dim..][..dim * dim].iter().map(|&value| f32::from_le_bytes(value)).collect(),
    };
    Some(Transport { routes: (0..count).map(route).collect() }).filter(Transport::is_finite).ok_or_else(not_finite)
}
