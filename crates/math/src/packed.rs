//! Long lists of numbers as their plain bytes, for `#[serde(with)]`. One at a time, they take many times as long.

use bytemuck::Pod;
use serde::de::{Error, Visitor};
use serde::{Deserializer, Serializer};

pub fn serialize<T: Pod, S: Serializer>(values: &[T], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(source: D) -> Result<Vec<T>, D::Error> {
    struct Values<T>(std::marker::PhantomData<T>);

    impl<T: Pod> Visitor<'_> for Values<T> {
        type Value = Vec<T>;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("the bytes of some numbers")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            Ok(bytemuck::pod_collect_to_vec(bytes))
        }
    }

    source.deserialize_bytes(Values(std::marker::PhantomData))
}
