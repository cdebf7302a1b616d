//! Where Parquet's types and Arrow's differ.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use serde::{Deserialize, Serialize};

use crate::{Error, layout::with_leaves, quoted, raw};

/// What decides whether a file's columns can be copied, and what is lost if they are not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Types {
    /// A hash of the schema. `None` for several files whose schemas differ.
    pub schema: Option<u64>,
    /// The columns with a type that Arrow lacks.
    pub inexact: Vec<String>,
}

fn has_arrow_type(column: &Type) -> bool {
    let info = column.get_basic_info();
    let is_known = match info.logical_type_ref() {
        Some(LogicalType::Time(time)) => !time.is_adjusted_to_u_t_c,
        Some(LogicalType::String | LogicalType::Integer(_) | LogicalType::Decimal(_) | LogicalType::Float16) => true,
        Some(
            LogicalType::Date | LogicalType::Timestamp(_) | LogicalType::Unknown | LogicalType::List | LogicalType::Map,
        ) => true,
        Some(_) => false,
        None => !matches!(info.converted_type(), ConvertedType::INTERVAL | ConvertedType::JSON | ConvertedType::BSON),
    };
    match column {
        Type::PrimitiveType { physical_type, .. } => is_known && *physical_type != Physical::INT96,
        Type::GroupType { fields, .. } => is_known && fields.iter().all(|field| has_arrow_type(field)),
    }
}

impl Types {
    pub fn of(metadata: &ParquetMetaData) -> Self {
        let columns = metadata.file_metadata().schema().get_fields();
        let inexact = columns.iter().filter(|column| !has_arrow_type(column)).map(|column| column.name().to_owned());
        Self { schema: Some(xxhash_rust::xxh3::xxh3_64(format!("{columns:?}").as_bytes())), inexact: inexact.collect() }
    }

    /// Adds another part's.
    pub fn extend(&mut self, other: Self) {
        self.schema = self.schema.filter(|&own| other.schema == Some(own));
        for name in other.inexact {
            if !self.inexact.contains(&name) {
                self.inexact.push(name);
            }
        }
    }
}

/// Why a file's Arrow schema cannot be read, if it has what polars stores its 128-bit integers as.
pub fn wide_integers(metadata: &ParquetMetaData) -> Option<Error> {
    let is_wide = |column: &&ColumnDescPtr| column.type_length() == 16 && column.logical_type_ref().is_none();
    let column = metadata.file_metadata().schema_descr().columns().iter().find(is_wide)?;
    let problem =
        format!("the column {} seems to hold 128-bit integers, which are not read", quoted(&column.path().string()));
    Some(Error::input(problem).fix("cast it to a string, or drop it"))
}

/// A schema that holds every value of the file, if the usual one may not: nanoseconds reach only the year 2262, and a
/// shard of several row groups has the values of all their dictionaries.
pub fn roomier(schema: &SchemaRef, stored: &SchemaDescriptor) -> Option<SchemaRef> {
    let mut leaves = stored.columns().iter().map(|column| column.physical_type());
    let mut widen = |data_type: &DataType| match (leaves.next(), data_type) {
        (Some(Physical::INT96), DataType::Timestamp(_, zone)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (_, DataType::Dictionary(key, values)) if key.primitive_width() < Some(4) => {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        _ => data_type.clone(),
    };
    let fields: Vec<FieldRef> = schema.fields().iter().map(|field| with_leaves(field, &mut widen)).collect();
    (fields[..] != schema.fields()[..]).then(|| Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// The schema, with the columns of UUIDs and of JSON marked as such.
pub fn marked(schema: &SchemaRef, stored: &SchemaDescriptor) -> SchemaRef {
    let mark = |(field, column): (&FieldRef, &Arc<Type>)| match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Uuid) => raw::as_uuid(field.as_ref().clone()),
        Some(LogicalType::Json) if field.data_type().is_string() => raw::as_json(field.as_ref().clone()),
        _ => field.as_ref().clone(),
    };
    let fields: Vec<Field> = schema.fields().iter().zip(stored.root_schema().get_fields()).map(mark).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Whether other libraries read a column of this field back from our Parquet as something else.
pub fn alters(field: &FieldRef) -> bool {
    let mut is_altered = field.dict_is_ordered() == Some(true);
    with_leaves(field, &mut |leaf| {
        let in_seconds = matches!(leaf, DataType::Timestamp(TimeUnit::Second, _) | DataType::Time32(TimeUnit::Second));
        is_altered |= in_seconds || matches!(leaf, DataType::Date64 | DataType::Interval(_));
        leaf.clone()
    });
    is_altered
}
