//! What each document did to a test: the extremes for the report, and all of them in a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use unskew::v1::{Document, TestInfluence};
use unskew_core::words::Weat;
use unskew_glove::Correction;
use unskew_store::Result;
use unskew_store::output::{Output, write_table};

pub const FILE: &str = "documents.parquet";
const LISTED_DOCUMENTS: usize = 10;
const HISTOGRAM_BINS: usize = 41;

/// `column` is the test's position among those that were fitted.
pub fn influence(test: &Weat, correction: &Correction, column: usize) -> TestInfluence {
    let biases: Vec<f64> = correction.biases.rows().map(|row| row[column]).collect();
    let mut order: Vec<usize> = (0..biases.len()).filter(|&document| biases[document] != 0.0).collect();
    order.sort_by(|&a, &b| biases[b].total_cmp(&biases[a]));
    let describe = |&document: &usize| Document {
        number: document as u64,
        differential_bias: biases[document],
        weight: correction.weights[document],
        ..Document::default()
    };
    let widest = biases.iter().fold(f64::MIN_POSITIVE, |widest, bias| bias.abs().max(widest));
    let mut histogram = vec![0; HISTOGRAM_BINS];
    for &document in &order {
        let share = (biases[document] / widest + 1.0) / 2.0;
        histogram[((share * HISTOGRAM_BINS as f64) as usize).min(HISTOGRAM_BINS - 1)] += 1;
    }
    let biasing = order.iter().take(LISTED_DOCUMENTS).filter(|&&document| biases[document] > 0.0);
    let debiasing = order.iter().rev().take(LISTED_DOCUMENTS).filter(|&&document| biases[document] < 0.0);
    TestInfluence {
        id: test.id.clone(),
        scale: correction.scales[column],
        most_biasing: biasing.map(describe).collect(),
        most_debiasing: debiasing.map(describe).collect(),
        histogram,
        histogram_limit: widest,
    }
}

pub fn write(output: &Output, tests: &[Weat], correction: &Correction) -> Result<()> {
    let biases = correction.biases.transposed();
    let mut floats = vec![("differential_bias".to_owned(), biases.row(0)), ("weight".to_owned(), &correction.weights)];
    if tests.len() > 1 {
        floats.extend(tests.iter().map(|test| format!("differential_bias_{}", test.id)).zip(biases.rows()));
    }
    let mut fields = vec![Field::new("document", DataType::UInt64, false)];
    let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from_iter_values(0..biases.width() as u64))];
    for (name, values) in floats {
        fields.push(Field::new(name, DataType::Float64, false));
        columns.push(Arc::new(Float64Array::from(values.to_vec())));
    }
    output.stream(FILE, |out| write_table(out, Arc::new(Schema::new(fields)), |append| append(columns)))
}
