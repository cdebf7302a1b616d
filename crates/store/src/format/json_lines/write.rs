//! Rows as JSON Lines.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field};

use crate::{DecodedRows, Error, Layout, Result, json, numbers, quoted, raw};

/// One cell as JSON. Dates, decimals and bytes become strings.
fn cell(column: &ArrayRef, index: usize) -> Result<String> {
    let join = |items: Result<Vec<String>>| items.map(|items| items.join(","));
    let shown = || ArrayFormatter::try_new(column, &FormatOptions::default())?.value(index).try_to_string();
    let list = |items: ArrayRef| Ok(format!("[{}]", join((0..items.len()).map(|item| cell(&items, item)).collect())?));
    match column.data_type() {
        data_type if data_type.is_null() || column.is_null(index) => Ok("null".to_owned()),
        DataType::List(_) => list(column.as_list::<i32>().value(index)),
        DataType::LargeList(_) => list(column.as_list::<i64>().value(index)),
        DataType::FixedSizeList(..) => list(column.as_fixed_size_list().value(index)),
        DataType::Dictionary(_, values) => cell(&arrow_cast::cast(&column.slice(index, 1), values)?, 0),
        DataType::Struct(fields) => {
            let member = |(field, values): (&Arc<Field>, _)| {
                Ok(format!("{}:{}", json::string(field.name()), cell(values, index)?))
            };
            Ok(format!("{{{}}}", join(fields.iter().zip(column.as_struct().columns()).map(member).collect())?))
        }
        data_type if data_type.is_integer() || *data_type == DataType::Boolean => Ok(shown()?),
        data_type if data_type.is_floating() => Ok(Some(shown()?)
            .filter(|text| text.parse().is_ok_and(f64::is_finite))
            .unwrap_or_else(|| "null".to_owned())),
        _ => Ok(json::string(&shown()?)),
    }
}

/// A column as JSON values, with `None` for a key that a row does not have.
fn values(field: &Field, column: &ArrayRef) -> Result<Vec<Option<String>>> {
    if raw::is_json(field) {
        return Ok(raw::as_written(field, column)?.iter().map(|json| Some(json?.replace('\n', " "))).collect());
    }
    let is_spelled = raw::is_uuid(field) || raw::escape(field).is_some();
    let column: ArrayRef = if is_spelled { Arc::new(raw::text(field, column)?) } else { column.clone() };
    let value = |index| cell(&column, index).map(Some).map_err(|error| error.about(quoted(field.name())));
    (0..column.len()).map(value).collect()
}

/// `others` are the fields of the rows' other columns.
pub fn encode(rows: &DecodedRows, others: &[&Field], layout: &Layout, out: &mut Vec<u8>) -> Result<()> {
    let keys: Vec<String> = layout.stored_schema().fields().iter().map(|field| json::string(field.name())).collect();
    let columns = others.iter().zip(&rows.others).map(|(field, column)| values(field, column));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let dimensions = layout.dimensions();
    let quote = if layout.is_vector_text() { &b"\""[..] } else { b"" };
    let write_vector = |out: &mut Vec<u8>, index| {
        out.extend([quote, b"["].concat());
        numbers::write_vector(out, rows, index, b",");
        out.extend([b"]", quote].concat());
    };
    for index in 0..rows.len() {
        let mut others = columns.iter().map(|column| column[index].as_deref());
        let mut opening = b'{';
        for (position, (key, dimension)) in keys.iter().zip(&dimensions).enumerate() {
            let value = if dimension.is_some() { Some("") } else { others.next().flatten() };
            let Some(value) = value else { continue };
            let place = match &layout.nest {
                Some(nest) if nest.position == position => Some(
                    json::find(value, &nest.path.0)
                        .ok_or_else(|| Error::system("a row has no place for its vector"))?,
                ),
                _ => dimension.map(|_| 0..0),
            };
            out.push(std::mem::replace(&mut opening, b','));
            out.extend(key.as_bytes());
            out.push(b':');
            match place {
                Some(place) => {
                    out.extend(&value.as_bytes()[..place.start]);
                    write_vector(out, index);
                    out.extend(&value.as_bytes()[place.end..]);
                }
                None => out.extend(value.as_bytes()),
            }
        }
        out.extend(b"}\n");
    }
    Ok(())
}
