//! From an extent to its rows.

use arrow_array::cast::AsArray;

use super::{Extent, text};
use crate::{DecodedRows, Error, Layout, Object, Result, Store, error::reading, rows::RowOrigin, scratch};

impl Extent {
    /// The file that it lies in.
    pub fn object(&self) -> &Object {
        match self {
            Self::Text(lines) => &lines.object,
            Self::Arrow(slices) => &slices.object,
            Self::Parquet(groups) => &groups.object,
            Self::Dense(slab) => &slab.matrix.object,
            Self::Spilled { object, .. } => object,
        }
    }

    pub fn cache_key(&self, layout: &Layout) -> Result<u128> {
        let roles = (&layout.vector, &layout.nest, layout.token, &layout.token_path);
        let identity = postcard::to_stdvec(&(self, roles)).map_err(Error::system)?;
        Ok(xxhash_rust::xxh3::xxh3_128(&identity))
    }

    pub fn origin(&self) -> Option<RowOrigin> {
        match self {
            Self::Parquet(groups) => Some(groups.origin()),
            Self::Spilled { origin, .. } => origin.clone(),
            _ => None,
        }
    }

    /// 0 for an extent that is still in its file.
    pub fn spilled_rows(&self) -> u64 {
        if let Self::Spilled { rows, .. } = self { *rows } else { 0 }
    }

    pub fn decode(&self, store: &Store, layout: &Layout) -> Result<DecodedRows> {
        let decoded = reading(|| match self {
            Self::Text(lines) => layout.with_tokens(text::decode(lines, store, layout.dim)?),
            Self::Arrow(slices) => slices.decode(store, layout),
            Self::Parquet(groups) => groups.decode(store, layout),
            Self::Dense(slab) => slab.decode(store, layout),
            Self::Spilled { object, .. } => {
                let mut others = scratch::read_batch(store, object)?.columns().to_vec();
                let vectors = others.pop().ok_or_else(|| Error::corrupt("no columns"))?;
                layout.with_tokens(DecodedRows::from_floats(layout.dim, vectors.as_fixed_size_list().values(), others))
            }
        });
        decoded.map_err(|error| error.about(self.object().name()))
    }
}
