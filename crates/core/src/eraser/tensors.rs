//! The tensors of an eraser file, which docs/formats.md describes.

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use unskew_math::transport::{Route, Transport};
use unskew_math::{Matrix, Projection};

use super::not_an_eraser;
use crate::{Error, Result};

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

    pub fn view(&self) -> Result<(&'static str, TensorView<'_>)> {
        Ok((self.name, TensorView::new(self.dtype, self.shape.clone(), &self.bytes).map_err(Error::system)?))
    }
}

pub(super) fn of_affine(eraser: &Projection) -> [Tensor; 3] {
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

pub(super) fn read_affine(file: &SafeTensors) -> Result<Projection> {
    let &[dim, rank] = find(file, "left", Dtype::F64)?.shape() else { return Err(shapes_disagree()) };
    let factor = |name| wide(file, name, &[dim, rank]).map(|values| Matrix::from_values(rank, &values).transposed());
    Ok(Projection { left: factor("left")?, right: factor("right")?, center: wide(file, "center", &[dim])? }
        .without_noise())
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
