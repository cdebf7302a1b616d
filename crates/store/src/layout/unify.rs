//! One layout for the parts of a folder, whose writers may have chosen different types for the same values.

use std::{cmp::max_by_key, sync::Arc};

use arrow_schema::{DataType, Field, Fields, Schema};

use super::{Layout, list_item};
use crate::quoted;
use crate::raw::{self, Values};

fn is_bytes(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// A type that holds the values of both.
fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let both = |test: fn(&DataType) -> bool| test(a) && test(b);
    let number_kinds = [DataType::is_signed_integer, DataType::is_unsigned_integer, DataType::is_floating];
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Null, only) | (only, DataType::Null) => Some(only.clone()),
        (DataType::Dictionary(_, values), other) | (other, DataType::Dictionary(_, values)) => {
            common_type(values, other)
        }
        _ if both(DataType::is_string) => Some(DataType::Utf8),
        _ if both(is_bytes) => Some(DataType::Binary),
        _ if number_kinds.into_iter().any(both) => Some(max_by_key(a, b, |number| number.primitive_width()).clone()),
        (DataType::Struct(a), DataType::Struct(b)) => common_fields(a, b).ok().map(DataType::Struct),
        _ => {
            let (item, other_item) = list_item(a).zip(list_item(b))?;
            let item = Arc::new(common_field(item, other_item)?);
            Some(match (a, b) {
                (DataType::FixedSizeList(_, a), DataType::FixedSizeList(_, b)) if a == b => {
                    DataType::FixedSizeList(item, *a)
                }
                _ => DataType::List(item),
            })
        }
    }
}

fn common_field(a: &Field, b: &Field) -> Option<Field> {
    if let Some((own, other)) = Values::marked_on(a).zip(Values::marked_on(b)) {
        return Some(raw::json_field(a.name(), own.and(other)));
    }
    let data_type = common_type(a.data_type(), b.data_type())?;
    Some(a.clone().with_data_type(data_type).with_nullable(a.is_nullable() || b.is_nullable()))
}

/// The fields of both, or what differs.
fn common_fields(own: &Fields, others: &Fields) -> Result<Fields, String> {
    if own.len() != others.len() {
        return Err("number of columns".to_owned());
    }
    let common = |(own, other): (&Arc<Field>, &Arc<Field>)| match common_field(own, other) {
        Some(field) if own.name() == other.name() => Ok(field),
        _ => Err(format!("column {}", quoted(other.name()))),
    };
    own.iter().zip(others).map(common).collect()
}

impl Layout {
    /// The layout of this part and another together, or what differs between them.
    pub(crate) fn joined(&self, other: &Self) -> Result<Self, String> {
        if self.dim != other.dim {
            return Err("dimension".to_owned());
        }
        let fields = common_fields(self.schema.fields(), other.schema.fields())?;
        if (self.number, &self.vector, &self.nest) != (other.number, &other.vector, &other.nest) {
            return Err(format!("column {}", quoted(other.vector_field().name())));
        }
        Ok(self.with_schema(Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()))))
    }
}
