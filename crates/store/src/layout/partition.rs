//! Hive partitioning: a folder named `lang=en` gives each row under it a column `lang` with the value `en`.

use std::{borrow::Cow, sync::Arc};

use arrow_array::{ArrayRef, StringArray, UInt32Array};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::Layout;
use crate::{Error, Result};

/// The value in the name of the folder whose rows have a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const MOST_COLUMNS: usize = 64;
/// The key of a Parquet file's metadata under which Spark lists the columns. It reads no others.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

/// One file's value in each partition column.
pub type PartitionValues = Vec<Option<String>>;

fn decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or(text.into())
}

/// The column and value of each folder on a file's path that is named `column=value`.
fn pairs(path: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let pairs = folders.filter_map(|folder| folder.split_once('=')).filter(|(column, _)| !column.is_empty());
    pairs.map(|(column, value)| (decoded(column), decoded(value)))
}

/// A file's value in each of these columns. It is null where no folder on its path names the column.
pub fn values(path: &str, fields: &[Field]) -> PartitionValues {
    let value = |field: &Field| {
        let (_, value) = pairs(path).filter(|(column, _)| column == field.name()).last()?;
        (value != NULL).then(|| value.into_owned())
    };
    fields.iter().map(value).collect()
}

/// The columns that these paths name. As in pyarrow, one is of 32-bit integers if all its values are, and else text.
pub fn fields<'a>(paths: impl Iterator<Item = &'a str>) -> Result<Vec<Field>> {
    let mut columns: Vec<(Cow<str>, Option<DataType>)> = Vec::new();
    for (name, value) in paths.flat_map(pairs) {
        let position = columns.iter().position(|(known, _)| *known == name).unwrap_or(columns.len());
        if position == MOST_COLUMNS {
            return Err(Error::input(format!("the subfolders name more than the limit of {MOST_COLUMNS} columns"))
                .fix("use = only in the names of partitions, such as lang=en"));
        } else if position == columns.len() {
            columns.push((name, None));
        }
        let data_type = &mut columns[position].1;
        if value.parse::<i32>().is_ok() && !value.starts_with('+') {
            data_type.get_or_insert(DataType::Int32);
        } else if value != NULL {
            *data_type = Some(DataType::Utf8);
        }
    }
    let fields = columns.into_iter().map(|(name, found)| Field::new(name, found.unwrap_or(DataType::Utf8), true));
    Ok(fields.collect())
}

/// A column with the same value in every row.
pub fn column(field: &Field, value: Option<&str>, rows: usize) -> Result<ArrayRef> {
    let value = arrow_cast::cast(&StringArray::from(vec![value]), field.data_type())?;
    Ok(arrow_select::take::take(&value, &UInt32Array::from_value(0, rows), None)?)
}

impl Layout {
    /// Where the partition columns lie in the schema: last, but before a vector that was taken out of another column.
    fn partition_range(&self) -> std::ops::Range<usize> {
        let end = self.schema.fields().len() - usize::from(self.nest.is_some());
        end - self.partition_columns..end
    }

    pub(crate) fn partition_fields(&self) -> &[FieldRef] {
        &self.schema.fields()[self.partition_range()]
    }

    /// The same, with these partition columns in place of any that it has.
    pub(crate) fn with_partition_columns(&self, columns: &[Field]) -> Self {
        let mut fields = self.schema.fields().to_vec();
        fields.splice(self.partition_range(), columns.iter().cloned().map(Arc::new));
        let vector = if self.nest.is_some() { vec![fields.len() - 1] } else { self.vector.clone() };
        let schema = Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()));
        Self { schema, vector, partition_columns: columns.len(), ..self.clone() }
    }

    /// The layout of the files themselves.
    pub(crate) fn without_partition_columns(&self) -> Cow<'_, Self> {
        if self.partition_columns == 0 { Cow::Borrowed(self) } else { Cow::Owned(self.with_partition_columns(&[])) }
    }

    /// The same, with the partition columns added to Spark's list of columns, if the metadata has one.
    pub(crate) fn with_spark_schema_extended(self) -> Self {
        let mut metadata = self.schema.metadata().clone();
        let Some(text) = metadata.get_mut(SPARK_SCHEMA).filter(|_| self.partition_columns > 0) else { return self };
        let Ok(mut spark) = serde_json::from_str::<serde_json::Value>(text) else { return self };
        let Some(listed) = spark.get_mut("fields").and_then(|fields| fields.as_array_mut()) else { return self };
        listed.extend(self.partition_fields().iter().map(|field| {
            let data_type = if field.data_type().is_integer() { "integer" } else { "string" };
            json!({"name": field.name(), "type": data_type, "nullable": true, "metadata": {}})
        }));
        *text = spark.to_string();
        self.with_schema(Arc::new(Schema::new_with_metadata(self.schema.fields().clone(), metadata)))
    }
}
