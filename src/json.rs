//! The messages as proto JSON: what grpcurl takes, and what `report.json` holds.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor, SerializeOptions, Value};

/// The text is not this message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

fn invalid(error: impl ToString) -> JsonError {
    JsonError(error.to_string())
}

fn descriptor<M: Name>() -> Result<MessageDescriptor, JsonError> {
    static POOL: LazyLock<Option<DescriptorPool>> = LazyLock::new(|| DescriptorPool::decode(crate::DESCRIPTORS).ok());
    POOL.as_ref()
        .and_then(|pool| pool.get_message_by_name(&M::full_name()))
        .ok_or_else(|| invalid("not a message of the API"))
}

fn write<M: Name>(message: &M, options: &SerializeOptions) -> Result<String, JsonError> {
    let dynamic = DynamicMessage::decode(descriptor::<M>()?, &message.encode_to_vec()[..]).map_err(invalid)?;
    let mut text = serde_json::Serializer::pretty(Vec::new());
    dynamic.serialize_with_options(&mut text, options).map_err(invalid)?;
    String::from_utf8(text.into_inner()).map_err(invalid)
}

/// Only the fields that are set.
pub fn to_json<M: Name>(message: &M) -> Result<String, JsonError> {
    write(message, &SerializeOptions::new())
}

/// With zeros and empty lists too, so that a reader never meets a missing key.
pub fn to_full_json<M: Name>(message: &M) -> Result<String, JsonError> {
    write(message, &SerializeOptions::new().skip_default_fields(false))
}

fn read<M: Name + Default>(text: &str, options: &DeserializeOptions) -> Result<M, JsonError> {
    let mut json = serde_json::Deserializer::from_str(text);
    let dynamic = DynamicMessage::deserialize_with_options(descriptor::<M>()?, &mut json, options).map_err(invalid)?;
    json.end().map_err(invalid)?;
    dynamic.transcode_to().map_err(invalid)
}

/// Refuses unknown fields, as a spec must: a misspelt one would silently change the job.
pub fn from_json<M: Name + Default>(text: &str) -> Result<M, JsonError> {
    read(text, &DeserializeOptions::new())
}

/// Passes over unknown fields, as in a report from a later version.
pub fn from_stored_json<M: Name + Default>(text: &str) -> Result<M, JsonError> {
    read(text, &DeserializeOptions::new().deny_unknown_fields(false))
}

/// The path of a field in an encoded message that this version does not know, and would silently drop.
pub(crate) fn unknown_field<M: Name>(encoded: &[u8]) -> Option<String> {
    fn search(message: &DynamicMessage) -> Option<String> {
        let own = message.unknown_fields().next().map(|field| field.number().to_string());
        own.or_else(|| {
            message.fields().find_map(|(field, value)| {
                let values = value.as_list().unwrap_or(std::slice::from_ref(value));
                Some(format!("{}.{}", field.name(), values.iter().filter_map(Value::as_message).find_map(search)?))
            })
        })
    }
    search(&DynamicMessage::decode(descriptor::<M>().ok()?, encoded).ok()?)
}
