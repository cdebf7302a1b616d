//! Fitting, measuring and erasing on NumPy arrays, which are read where they lie.

use numpy::{Element, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use prost::Message;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use unskew::v1::SourceSummary;
use unskew_core::labels::Split;
use unskew_core::{Eraser, Rows, Session};
use unskew_math::vector::Real;
use unskew_pipeline::reporting;

use crate::arguments::{Labels, Settings, evaluation};
use crate::errors::{from_core, wording};
use crate::watch::Watch;

/// An array's values row by row, and the length of a row.
fn values<'a, T: Element>(rows: &'a PyReadonlyArray2<T>) -> PyResult<(&'a [T], usize)> {
    if !rows.is_c_contiguous() {
        return Err(PyValueError::new_err("the array is not in C order"));
    }
    Ok((rows.as_slice()?, rows.shape()[1]))
}

fn watched<'py, T: Send>(
    py: Python<'py>,
    session: &Session,
    on_progress: Option<Bound<'py, PyAny>>,
    work: impl FnOnce() -> unskew_core::Result<T> + Send,
) -> PyResult<T> {
    Watch { py, on_progress, progress: &|| session.progress(), cancel: &|| session.cancel() }
        .run(work)?
        .map_err(from_core)
}

/// An encoded eraser, and warnings.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, f32>,
    labels: Labels<'py>,
    method: String,
    settings: Settings,
    on_progress: Option<Bound<'py, PyAny>>,
) -> PyResult<(Vec<u8>, Vec<String>)> {
    let (values, dim) = values(&rows)?;
    let attributes = if labels.has_split() { labels.parse()? } else { labels.parse()?.all_train() };
    let methods = settings.methods(&[method])?;
    let session = settings.session()?;
    watched(py, &session, on_progress, || {
        let study = session.study(&Rows::new(values, dim)?, &attributes)?;
        let eraser = study.fit(&methods[0])?;
        let mut notes = study.warnings(&[Split::Train]);
        notes.extend(eraser.summary.notes.clone());
        Ok((eraser.to_bytes()?, notes.warnings.iter().map(|warning| warning.worded(wording)).collect()))
    })
}

/// An encoded report, and each method's eraser.
#[pyfunction]
pub fn measure<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, f32>,
    labels: Labels<'py>,
    methods: Vec<String>,
    settings: Settings,
    metrics: Vec<String>,
    on_progress: Option<Bound<'py, PyAny>>,
) -> PyResult<(Vec<u8>, Vec<Vec<u8>>)> {
    let (values, dim) = values(&rows)?;
    let attributes = labels.parse()?;
    let methods = settings.methods(&methods)?;
    let evaluation = evaluation(&metrics)?;
    let mut session = settings.session()?;
    session.with_diagnostics = true;
    watched(py, &session, on_progress, || {
        let rows = Rows::new(values, dim)?;
        let study = session.study(&rows, &attributes)?;
        let erasers = methods.iter().map(|method| study.fit(method)).collect::<Result<Vec<_>, _>>()?;
        let mut report = reporting::empty_report();
        report.source = Some(SourceSummary {
            format: "array".to_owned(),
            rows: rows.count() as u64,
            dimensions: dim as u32,
            number_type: "f32".to_owned(),
            ..SourceSummary::default()
        });
        report.labels = Some(reporting::label_summary(study.census()));
        reporting::add_findings(&mut report, &study.measure(&erasers, &evaluation)?, &erasers, wording);
        Ok((report.encode_to_vec(), erasers.iter().map(Eraser::to_bytes).collect::<Result<_, _>>()?))
    })
}

#[derive(FromPyObject)]
pub enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// A new array of the same type.
#[pyfunction]
pub fn apply<'py>(
    py: Python<'py>,
    eraser: &[u8],
    rows: Floats<'py>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let eraser = Eraser::from_bytes(eraser).map_err(from_core)?;
    match rows {
        Floats::Single(rows) => erase(py, &eraser, &rows, threads),
        Floats::Double(rows) => erase(py, &eraser, &rows, threads),
    }
}

fn erase<'py, T: Element + Real + Send + Sync>(
    py: Python<'py>,
    eraser: &Eraser,
    rows: &PyReadonlyArray2<'py, T>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    /// A few queries are erased in less time than threads take to start.
    const FEW_VALUES: usize = 1 << 16;
    let (values, dim) = values(rows)?;
    eraser.check_dim(dim).map_err(from_core)?;
    let erased = PyArray2::<T>::zeros(py, [rows.shape()[0], dim], false);
    let mut writable = erased.readwrite();
    let target = writable.as_slice_mut()?;
    if values.len() <= FEW_VALUES {
        target.copy_from_slice(&eraser.apply(values).map_err(from_core)?);
    } else {
        let session = Session::new(threads).map_err(from_core)?;
        watched(py, &session, None, || session.apply(eraser, values, target))?;
    }
    Ok(erased.into_any())
}
