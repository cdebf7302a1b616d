//! A schema on the wire, in Arrow's own encoding.

use std::sync::Arc;

use arrow_ipc::{convert::IpcSchemaEncoder, writer::DictionaryTracker};
use arrow_schema::SchemaRef;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WireSchema(#[serde(with = "self")] pub SchemaRef);

pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
    let mut dictionaries = DictionaryTracker::new(false);
    let encoded = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries).schema_to_fb(schema);
    serializer.serialize_bytes(encoded.finished_data())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
    let bytes = bytes::Bytes::deserialize(deserializer)?;
    let schema = arrow_ipc::root_as_schema(&bytes).map_err(serde::de::Error::custom)?;
    Ok(Arc::new(arrow_ipc::convert::fb_to_schema(schema)))
}
