//! Fitting, measuring and erasing on NumPy arrays, which are read where they lie.

use numpy::{Element, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use prost::Message;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use unskew::v1::SourceSummary;
use unskew_core::labels::Split;
use unskew_core::methods::Fit;
use unskew_core::metrics::Evaluation;
use unskew_core::{Eraser, Row, Rows, Session};
use unskew_math::vector::{Real, is_zero};
use unskew_pipeline::reporting;

use crate::arguments::{FitArguments, LabelArguments, evaluation};
use crate::errors::{raised, wording};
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
    Watch { py, on_progress, progress: &|| session.progress(), cancel: &|| session.cancel() }.run(work)?.map_err(raised)
}

/// An encoded eraser, and warnings.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, f32>,
    labels: LabelArguments<'py>,
    method: String,
    settings: FitArguments,
    on_progress: Option<Bound<'py, PyAny>>,
) -> PyResult<(Vec<u8>, Vec<String>)> {
    let (values, dim) = values(&rows)?;
    let attributes = labels.parse(&settings).for_fitting();
    let methods = settings.methods(&[method])?;
    let session = settings.session()?;
    watched(py, &session, on_progress, || {
        let study = session.study(&Rows::new(values, dim)?, &attributes)?;
        let Fit { eraser, summary } = study.fit_with_summary(&methods[0])?;
        let mut notes = study.warnings(&[Split::Train]);
        notes.extend(summary.notes);
        Ok((eraser.to_bytes()?, notes.warnings.iter().map(|warning| warning.worded(wording)).collect()))
    })
}

/// An encoded report, and each method's eraser.
#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "they are the Python function's")]
pub fn measure<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, f32>,
    labels: LabelArguments<'py>,
    methods: Vec<String>,
    settings: FitArguments,
    metrics: Vec<String>,
    on_progress: Option<Bound<'py, PyAny>>,
    queries: Option<PyReadonlyArray2<'py, f32>>,
    erasers: Vec<Vec<u8>>,
) -> PyResult<(Vec<u8>, Vec<Vec<u8>>)> {
    let (values, dim) = values(&rows)?;
    let attributes = labels.parse(&settings);
    let methods = settings.methods(&methods)?;
    let mut evaluation = evaluation(&metrics)?;
    evaluation.queries = queries.as_ref().map(query_rows).transpose()?.unwrap_or_default();
    let session = settings.session()?;
    watched(py, &session, on_progress, || {
        let rows = Rows::new(values, dim)?;
        let mut study = session.study(&rows, &attributes)?;
        for content in &erasers {
            let eraser = Eraser::from_bytes(content)?;
            eraser.check_dim(dim).and_then(|()| eraser.check_rows(values))?;
            study.saved.push(eraser);
        }
        let results = study.run(&methods, &evaluation, settings.refit)?;
        let mut report = reporting::empty_report();
        report.source = Some(SourceSummary {
            format: "array".to_owned(),
            rows: rows.count() as u64,
            dimensions: dim as u32,
            number_type: "f32".to_owned(),
            ..SourceSummary::default()
        });
        reporting::add_results(&mut report, &study, &results, wording);
        report.provenance.get_or_insert_default().end_time = Some(std::time::SystemTime::now().into());
        report.verdict = unskew_report::screen::verdict(&report);
        Ok((report.encode_to_vec(), results.erasers().map(Eraser::to_bytes).collect::<Result<_, _>>()?))
    })
}

/// Each query under its position, without those that are zero.
fn query_rows(queries: &PyReadonlyArray2<f32>) -> PyResult<Vec<Row>> {
    let (values, dim) = values(queries)?;
    let rows = Rows::new(values, dim)
        .map_err(|error| PyValueError::new_err(format!("queries=: {}", error.worded(wording))))?;
    Evaluation::check_query_count(rows.count() as u64).map_err(raised)?;
    let nonzero = values.chunks(dim).enumerate().filter(|(_, vector)| !is_zero(vector));
    Ok(nonzero.map(|(index, vector)| Row::outside(index.to_string(), vector.to_vec())).collect())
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
    let eraser = Eraser::from_bytes(eraser).map_err(raised)?;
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
    eraser.check_dim(dim).map_err(raised)?;
    let erased = PyArray2::<T>::zeros(py, [rows.shape()[0], dim], false);
    let mut writable = erased.readwrite();
    let target = writable.as_slice_mut()?;
    if values.len() <= FEW_VALUES {
        target.copy_from_slice(&eraser.apply(values).map_err(raised)?);
    } else {
        let session = Session::new(threads).map_err(raised)?;
        watched(py, &session, None, || session.apply(eraser, values, target))?;
    }
    Ok(erased.into_any())
}
