//! What the user should know of a change of format: each column that does not come out as it went in.

use arrow_schema::Field;

use super::encode::{Content, RowEncoder};
use crate::Number;
use crate::format::{Format, json_lines, parquet};
use crate::layout::is_text;
use crate::names::some_of;
use crate::raw::{self, Values};
use crate::source::Source;

fn is_only_text(field: &Field) -> bool {
    Values::marked_on(field).map_or(is_text(field.data_type()) && !raw::is_json(field), |values| values == Values::Text)
}

pub fn of(source: &Source, encoder: &RowEncoder) -> Vec<String> {
    let Content::Rows(format) = &encoder.content else { return Vec::new() };
    let own = &source.content;
    let layout = &own.dataset.layout;
    let fields = layout.other_fields();
    let named = |is_lost: &dyn Fn(usize) -> bool| {
        let names =
            some_of((0..fields.len()).filter(|&other| is_lost(other)).map(|other| fields[other].name().as_str()));
        Some(names).filter(|names| !names.is_empty())
    };
    let is_inexact =
        |other: usize| own.parquet.as_ref().is_some_and(|types| types.inexact.contains(fields[other].name()));
    let name = format.name();
    let mut warnings = Vec::new();
    warnings.extend(match format {
        Format::Csv(_) => named(&|other| !is_only_text(fields[other]))
            .map(|names| format!("{name} has no types, so the column(s) {names} are written as text")),
        Format::JsonLines => named(&|other| is_inexact(other) || !json_lines::holds(fields[other]))
            .map(|names| format!("JSON has no type for the column(s) {names}, so they are written as text")),
        Format::Arrow { .. } | Format::Parquet(_) => {
            let written = encoder.layout.other_fields();
            let parts: Vec<_> = own.dataset.shards.iter().filter_map(|shard| shard.schema.as_ref()).collect();
            let is_changed = |other: usize| {
                let field = fields[other];
                let in_parts = parts.iter().filter_map(|schema| schema.0.field_with_name(field.name()).ok());
                let differs = |own: &Field| !own.data_type().is_null() && raw::typed_field(own).data_type() != written[other].data_type();
                let is_altered = matches!(format, Format::Parquet(_)) && parquet::alters(&field.clone().into());
                is_inexact(other) || is_altered || differs(field) || in_parts.into_iter().any(differs)
            };
            named(&is_changed).map(|names| {
                format!("the column(s) {names} cannot keep their types in this output; they do in the source's own format and files")
            })
        }
        _ => named(&|other| layout.token != Some(other))
            .map(|names| format!("{name} has no place for the column(s) {names}, so they are left out")),
    });
    if *format == Format::Word2vecBinary && layout.number == Number::F64 {
        warnings.push("word2vec binary holds f32, so the f64 values are rounded".to_owned());
    }
    warnings
}
