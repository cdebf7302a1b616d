//! The schema of an Arrow file. Arrow's own conversion panics on a damaged one, so it is checked first.

use arrow_ipc::{DateUnit, IntervalUnit, Precision, TimeUnit, Type};
use arrow_schema::Schema;

use crate::{Error, Result, quoted};

fn is_integer(integer: arrow_ipc::Int) -> bool {
    matches!(integer.bitWidth(), 8 | 16 | 32 | 64)
}

fn is_unit(unit: TimeUnit) -> bool {
    TimeUnit::ENUM_VALUES.contains(&unit)
}

/// Whether a field's own type is a valid one. `None` is not.
fn is_valid(field: &arrow_ipc::Field) -> Option<bool> {
    let children = field.children().map_or(0, |children| children.len());
    Some(match field.type_type() {
        Type::Null | Type::Bool | Type::Struct_ => true,
        Type::Binary | Type::LargeBinary | Type::BinaryView | Type::Utf8 | Type::LargeUtf8 | Type::Utf8View => true,
        Type::Int => is_integer(field.type_as_int()?),
        Type::FloatingPoint => Precision::ENUM_VALUES.contains(&field.type_as_floating_point()?.precision()),
        Type::FixedSizeBinary => field.type_as_fixed_size_binary()?.byteWidth() > 0,
        Type::Date => DateUnit::ENUM_VALUES.contains(&field.type_as_date()?.unit()),
        Type::Time => {
            let time = field.type_as_time()?;
            let is_coarse = [TimeUnit::SECOND, TimeUnit::MILLISECOND].contains(&time.unit());
            is_unit(time.unit()) && time.bitWidth() == if is_coarse { 32 } else { 64 }
        }
        Type::Timestamp => is_unit(field.type_as_timestamp()?.unit()),
        Type::Duration => is_unit(field.type_as_duration()?.unit()),
        Type::Interval => IntervalUnit::ENUM_VALUES.contains(&field.type_as_interval()?.unit()),
        Type::List | Type::LargeList => children == 1,
        Type::FixedSizeList => children == 1 && field.type_as_fixed_size_list()?.listSize() > 0,
        Type::Map => {
            let entries = field.children()?.iter().next()?;
            let is_pair = entries.type_type() == Type::Struct_ && entries.children()?.len() == 2;
            field.type_as_map().is_some() && children == 1 && is_pair && entries.dictionary().is_none()
        }
        Type::Decimal => {
            let decimal = field.type_as_decimal()?;
            let fits = u8::try_from(decimal.precision()).is_ok() && i8::try_from(decimal.scale()).is_ok();
            fits && matches!(decimal.bitWidth(), 32 | 64 | 128 | 256)
        }
        _ => false,
    })
}

/// Adds the ids of a field's dictionaries, depth first.
fn check(field: arrow_ipc::Field, column: &str, mut ids: Option<&mut Vec<i64>>) -> Result<()> {
    let unread = |what: &str| {
        Error::input(format!("the column {} holds Arrow's {what}, which is not read", quoted(column)))
            .fix("drop or cast it")
    };
    if matches!(field.type_type(), Type::Union | Type::RunEndEncoded | Type::ListView | Type::LargeListView) {
        return Err(unread(&format!("{:?}", field.type_type())));
    } else if is_valid(&field) != Some(true)
        || field.dictionary().is_some_and(|keys| !keys.indexType().is_some_and(is_integer))
    {
        return Err(Error::corrupt(format!("the column {} has no valid type", quoted(column))));
    }
    if let Some(dictionary) = field.dictionary() {
        ids.take().ok_or_else(|| unread("dictionary of dictionaries"))?.push(dictionary.id());
    }
    let is_nested =
        matches!(field.type_type(), Type::Struct_ | Type::List | Type::LargeList | Type::FixedSizeList | Type::Map);
    let mut children = field.children().filter(|_| is_nested).into_iter().flatten();
    children.try_for_each(|child| check(child, column, ids.as_deref_mut()))
}

/// The schema, and the ids of its dictionaries, depth first.
pub fn read(schema: Option<arrow_ipc::Schema>) -> Result<(Schema, Vec<i64>)> {
    let (schema, fields) =
        schema.and_then(|schema| Some((schema, schema.fields()?))).ok_or_else(|| Error::corrupt("no schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(Error::input("the file was written with another byte order"));
    }
    let mut ids = Vec::new();
    for field in fields {
        check(field, field.name().unwrap_or_default(), Some(&mut ids))?;
    }
    Ok((arrow_ipc::convert::fb_to_schema(schema), ids))
}
