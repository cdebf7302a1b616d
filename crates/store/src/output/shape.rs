//! The columns and types that a source's rows take in an output's format.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};

use super::compression::Compression;
use super::encode::{Content, RowEncoder};
use crate::format::Format;
use crate::layout::{embedding_field, with_leaves};
use crate::source::{Arrangement, Source};
use crate::{Layout, Number, raw};

/// How an output's files stand to the source's.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// One for each part of its folder.
    ByPart,
    ByShard,
    Whole,
}

pub fn encoder(source: &Source, format: &Format, compression: Compression, division: Division) -> RowEncoder {
    let own = &source.content;
    let has_one_schema = own.parquet.as_ref().is_some_and(|types| types.schema.is_some());
    let is_partitioned = own.dataset.layout.partition_columns > 0;
    let content = match (format, division) {
        (Format::Parquet(codec), Division::ByPart) => Content::Pages(*codec),
        (Format::Parquet(codec), Division::Whole) if has_one_schema && !is_partitioned => Content::Pages(*codec),
        _ => Content::Rows(format.clone()),
    };
    let mut layout = Layout::clone(&own.dataset.layout);
    if division == Division::ByPart {
        // Each part is written under its own name, where the partition columns are already.
        layout = layout.without_partition_columns().into_owned();
    } else if !matches!(content, Content::Pages(_)) {
        layout = reshaped(layout.with_spark_schema_extended(), &own.format, format);
        // An Arrow file has one dictionary for a column, and other sources have one for each shard.
        let is_one_file_again = own.format == *format && !matches!(source.arrangement, Arrangement::Folder { .. });
        let is_arrow_file = *format == Format::Arrow { stream: false };
        if is_arrow_file && !is_one_file_again && (division == Division::Whole || own.format != *format) {
            layout = with_dictionaries(&layout, |_, values| values.clone());
        }
    }
    layout.number = match (format, layout.number) {
        (Format::Safetensors, number) => number,
        (Format::Word2vecBinary, _) | (_, Number::Bf16) => Number::F32,
        (Format::Text { .. } | Format::Csv(_) | Format::JsonLines, Number::F16) => Number::F32,
        (_, number) => number,
    };
    RowEncoder {
        content,
        source: Layout::clone(&own.dataset.layout),
        layout,
        keeps_parts: division == Division::ByPart,
        compression,
        allow_blanks: matches!(own.format, Format::Text { .. }),
    }
}

fn reshaped(layout: Layout, own: &Format, format: &Format) -> Layout {
    let is_csv = |format: &Format| matches!(format, Format::Csv(_));
    let layout = match format {
        _ if own.name() == format.name() => layout,
        Format::Csv(_) if !is_csv(own) && layout.other_fields().len() <= 1 && layout.words && layout.nest.is_none() => {
            let column = |dimension| Field::new(format!("d{dimension}"), DataType::Float32, true);
            rearranged(&layout, (0..layout.dim).map(column).collect())
        }
        Format::Csv(_) => unnested(layout),
        _ if layout.is_spread() || is_csv(own) => rearranged(&layout, vec![embedding_field(layout.dim, layout.number)]),
        // JSON's nesting is only text to a format with types.
        _ if format.is_typed() && !own.is_typed() => unnested(layout),
        _ => layout,
    };
    match format {
        // The Parquet writer cannot take polars's dictionaries of views.
        Format::Parquet(_) => with_dictionaries(&layout.with_fields(raw::typed_field), |key, values| {
            let values = if *values == DataType::Utf8View { DataType::Utf8 } else { values.clone() };
            DataType::Dictionary(key.clone().into(), values.into())
        }),
        Format::Arrow { .. } => layout.with_fields(raw::typed_field),
        _ => layout,
    }
}

/// The vector as a column of lists, if it is text or inside another column.
fn unnested(mut layout: Layout) -> Layout {
    if layout.nest.is_none() && !layout.is_vector_text() {
        return layout;
    }
    let own = layout.vector_field().clone();
    let mut list = embedding_field(layout.dim, layout.number);
    if layout.nest.take().is_none() || layout.other(list.name()).is_ok() {
        list.set_name(own.name());
    }
    layout.with_fields(|field| if *field == own { list.clone() } else { field.clone() })
}

/// The other columns, then the vector in these new ones.
fn rearranged(layout: &Layout, vector: Vec<Field>) -> Layout {
    let mut fields: Vec<Field> = layout.other_fields().into_iter().cloned().collect();
    if let Some(token) = layout.token.filter(|_| layout.words && layout.token_path.is_empty()) {
        fields[token].set_name("token");
    }
    let positions = (fields.len()..fields.len() + vector.len()).collect();
    fields.extend(vector);
    Layout::new(Arc::new(Schema::new(fields)), positions, layout.token, layout.dim, layout.number)
}

/// The layout with a new type for each dictionary, from those of its keys and values.
fn with_dictionaries(layout: &Layout, new_type: impl Fn(&DataType, &DataType) -> DataType) -> Layout {
    let change = |leaf: &DataType| match leaf {
        DataType::Dictionary(key, values) => new_type(key, values),
        other => other.clone(),
    };
    layout.with_fields(|field| Arc::unwrap_or_clone(with_leaves(&field.clone().into(), &mut &change)))
}
