//! The library as a Rust user calls it, on rows in memory.

use unskew_core::advice::advise;
use unskew_core::metrics::Evaluation;
use unskew_core::{Attributes, Column, Eraser, ErrorKind, Method, Rows, Session};
use unskew_math::vector::squared_distance;
use unskew_math::{Matrix, Rng};

const DIM: usize = 12;
const ROWS: usize = 5000;

fn class(row: usize) -> usize {
    row % 3
}

fn values() -> Vec<f32> {
    let mut rng = Rng::new(0, "rows");
    let value =
        |at: usize| rng.normal() as f32 * (1 + at % DIM) as f32 + if at % DIM == class(at / DIM) { 4.0 } else { 0.0 };
    (0..ROWS * DIM).map(value).collect()
}

fn attributes() -> Attributes {
    let labels = Column::of("colour", (0..ROWS).map(|row| ["red", "green", "blue"][class(row)]));
    Attributes::new(labels).task(Column::of("job", (0..ROWS).map(|row| (row % 5).to_string())))
}

fn class_mean(values: &[f32], wanted: usize) -> Vec<f64> {
    let rows = values.chunks(DIM).enumerate().filter(|&(row, _)| class(row) == wanted);
    Matrix::from_values(DIM, &rows.flat_map(|(_, row)| row).copied().collect::<Vec<f32>>()).mean_row()
}

#[test]
fn class_means_become_equal_and_a_stored_eraser_does_the_same() {
    let values = values();
    let rows = Rows::new(&values, DIM).unwrap();
    assert!(squared_distance(&class_mean(&values, 0), &class_mean(&values, 2)) > 10.0);
    for method in [Method::Mp, Method::Leace, Method::Splince] {
        let eraser = method.fit(&rows, &attributes().overall()).unwrap();
        let erased = eraser.apply(&values).unwrap();
        assert!(squared_distance(&class_mean(&erased, 0), &class_mean(&erased, 2)) < 1e-9, "{method:?}");
        let stored = Eraser::from_bytes(&eraser.to_bytes().unwrap()).unwrap();
        assert!(stored.apply(&values).unwrap() == erased);
    }
}

#[test]
fn threads_change_no_byte_and_no_figure() {
    let values = values();
    let rows = Rows::new(&values, DIM).unwrap();
    let [one, many] = [1, 3].map(|threads| {
        let session = Session::new(Some(threads)).unwrap();
        let study = session.study(&rows, &attributes()).unwrap();
        let eraser = study.fit(&Method::Inlp { rounds: Some(2) }).unwrap();
        let bytes = eraser.to_bytes().unwrap();
        let findings = study.measure(&[eraser], &Evaluation::default()).unwrap();
        (bytes, findings.spaces[1].figures.clone())
    });
    assert!(one.1.len() > 10);
    assert!(one == many);
}

#[test]
fn bad_input_is_an_error_that_names_no_flag() {
    let values = values();
    let rows = Rows::new(&values, DIM).unwrap();
    let untasked = Attributes::new(Column::of("", (0..ROWS).map(|row| class(row).to_string())));
    for (error, phrase) in [
        (Rows::new(&values, 7).unwrap_err(), "not whole vectors"),
        (Rows::new(&[], 3).unwrap_err(), "no vectors"),
        (Rows::new(&[0.0, 1.0, f32::NAN, 1.0], 2).unwrap_err(), "index 1"),
        (Method::Mp.fit(&rows, &Attributes::new(Column::of("", ["a", "b"]))).unwrap_err(), "2 labels for 5000 rows"),
        (Method::Mp.fit(&rows, &Attributes::new(Column::of("", ["a"; ROWS]))).unwrap_err(), "one class only"),
        (Method::Splince.fit(&rows, &untasked).unwrap_err(), "give a task"),
        (Method::Random { rank: Some(DIM) }.fit(&rows, &untasked).unwrap_err(), "12 directions of 12"),
    ] {
        let message = error.to_string();
        assert!(error.kind == ErrorKind::Input && message.contains(phrase) && !message.contains("--"), "{message}");
    }
}

#[test]
fn a_cancelled_session_stops() {
    let values = values();
    let session = Session::new(None).unwrap();
    let study = session.study(&Rows::new(&values, DIM).unwrap(), &attributes()).unwrap();
    session.cancel();
    assert_eq!(study.fit(&Method::Tmp).unwrap_err().kind, ErrorKind::Cancelled);
}

#[test]
fn every_eraser_is_the_same_value_and_gets_the_same_advice_once_saved_and_loaded() {
    let values = values();
    let session = Session::new(None).unwrap();
    let study = session.study(&Rows::new(&values, DIM).unwrap(), &attributes()).unwrap();
    let methods = ["mp", "inlp", "leace", "spread", "transport", "random"];
    let results =
        study.run(&Method::chosen(&methods, &Default::default()).unwrap(), &Evaluation::default(), false).unwrap();
    let loaded: Vec<Eraser> =
        results.erasers().map(|eraser| Eraser::from_bytes(&eraser.to_bytes().unwrap()).unwrap()).collect();
    assert!(results.erasers().eq(&loaded) && loaded[5].origin().properties.is_control);
    let advice = advise(&results.findings, &loaded, &study.censuses());
    assert!(
        !advice.is_empty() && advice.iter().map(|each| &each.text).eq(results.advice.iter().map(|each| &each.text))
    );
}

#[test]
fn measuring_an_eraser_that_has_seen_the_test_rows_is_warned_of() {
    let values = values();
    let rows = Rows::new(&values, DIM).unwrap();
    let session = Session::new(None).unwrap();
    let study = session.study(&rows, &attributes()).unwrap();
    let is_warned = |eraser: Eraser| {
        let findings = study.measure(&[eraser], &Evaluation { families: Vec::new(), ..Evaluation::default() }).unwrap();
        findings.notes.warnings.iter().any(|warning| warning.to_string().contains("not fitted on these train rows"))
    };
    assert!(is_warned(Method::Mp.fit(&rows, &attributes()).unwrap()) && !is_warned(study.fit(&Method::Mp).unwrap()));
}
