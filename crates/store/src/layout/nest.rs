//! Values inside Arrow's nested columns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, NullArray, StructArray, UInt64Array, cast::AsArray};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use arrow_select::take::take;

use crate::{Error, Result, path, quoted, raw};

fn absent(step: &str) -> Error {
    Error::input(format!("a nested column has no {}", quoted(step)))
}

fn position(fields: &Fields, step: &str) -> Result<usize> {
    path::position(fields.iter().map(|field| field.name().as_str()), step).ok_or_else(|| absent(step))
}

/// One member of each struct, entry of each map or item of each list. It is null where there is none.
pub fn child(column: &ArrayRef, step: &str) -> Result<(Field, ArrayRef)> {
    let picked = |values: &ArrayRef, pick: &dyn Fn(usize) -> Option<usize>| {
        let indices: UInt64Array =
            (0..column.len()).map(|row| Some(pick(row).filter(|_| column.is_valid(row))? as u64)).collect();
        take(values, &indices, None)
    };
    if let Some(members) = column.as_struct_opt() {
        let member = position(members.fields(), step)?;
        let values = members.column(member);
        let values = if members.null_count() == 0 { values.clone() } else { picked(values, &Some)? };
        return Ok((members.fields()[member].as_ref().clone(), values));
    }
    let values = if let Some(map) = column.as_map_opt() {
        let keys = raw::as_written(&Field::new(step, map.key_type().clone(), false), map.keys())?;
        let entries = |row: usize| map.offsets()[row] as usize..map.offsets()[row + 1] as usize;
        picked(map.values(), &|row| entries(row).find(|&entry| keys.value(entry) == step))?
    } else {
        let item = super::list_item(column.data_type()).ok_or_else(|| absent(step))?;
        let lists = arrow_cast::cast(column, &DataType::LargeList(item.clone()))?;
        let lists = lists.as_list::<i64>();
        let wanted: usize = step.parse().map_err(|_| absent(step))?;
        picked(lists.values(), &|row| (lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize).nth(wanted))?
    };
    Ok((Field::new(step, values.data_type().clone(), true), values))
}

/// The values at the end of some steps.
pub fn reach(column: &ArrayRef, steps: &[String]) -> Result<ArrayRef> {
    steps.iter().try_fold(column.clone(), |outer, step| Ok(child(&outer, step)?.1))
}

/// A field of nested structs, with `inner` in place of the member at the end of some steps.
pub fn with_member(field: &Field, steps: &[String], inner: &Field) -> Field {
    match (steps.split_first(), field.data_type()) {
        (None, _) => inner.clone().with_name(field.name()),
        (Some((step, rest)), DataType::Struct(members)) => {
            let replace =
                |member: &Field| if member.name() == step { with_member(member, rest, inner) } else { member.clone() };
            field.clone().with_data_type(DataType::Struct(members.iter().map(|member| replace(member)).collect()))
        }
        // JSON is text with any value in it.
        _ => field.clone(),
    }
}

/// The field of a column whose vector has been taken out.
pub fn blanked(field: &Field, steps: &[String]) -> Field {
    with_member(field, steps, &Field::new("", DataType::Null, true))
}

/// A column of nested structs as `field`, with `values` at the end of some steps. Without them, with nulls.
pub fn with_values(column: &ArrayRef, field: &Field, steps: &[String], values: Option<&ArrayRef>) -> Result<ArrayRef> {
    let (Some((step, rest)), Some(members), DataType::Struct(fields)) =
        (steps.split_first(), column.as_struct_opt(), field.data_type())
    else {
        return Ok(values.cloned().unwrap_or_else(|| Arc::new(NullArray::new(column.len()))));
    };
    let member = position(fields, step)?;
    let mut columns = members.columns().to_vec();
    columns[member] = with_values(&columns[member], &fields[member], rest, values)?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, members.nulls().cloned())?))
}

/// The first row of a Spark `VectorUDT`, or its like, whose values are only those at some indices.
pub fn first_sparse(column: &ArrayRef, steps: &[String]) -> Option<usize> {
    let holder = reach(column, steps.split_last()?.1).ok()?;
    let indices = holder.as_struct_opt()?.column_by_name("indices")?;
    (0..indices.len()).find(|&row| indices.is_valid(row) && !indices.data_type().is_null())
}

/// A field with each leaf changed, in the order of Parquet's columns.
pub fn with_leaves(field: &FieldRef, change: &mut impl FnMut(&DataType) -> DataType) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|member| with_leaves(member, change)).collect())
        }
        DataType::List(item) => DataType::List(with_leaves(item, change)),
        DataType::LargeList(item) => DataType::LargeList(with_leaves(item, change)),
        DataType::ListView(item) => DataType::ListView(with_leaves(item, change)),
        DataType::LargeListView(item) => DataType::LargeListView(with_leaves(item, change)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(with_leaves(item, change), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(with_leaves(entries, change), *is_sorted),
        leaf => change(leaf),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
