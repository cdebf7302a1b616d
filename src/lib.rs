//! The messages of unskew's API, and a client for its coordinator.
//!
//! ```no_run
//! # async fn example() -> Result<(), unskew::Error> {
//! use unskew::v1::{Debias, Labels};
//!
//! let spec = Debias::new("s3://vectors/shards/", "s3://vectors/erased").labels(Labels::column("gender")).method("leace");
//! let client = unskew::Client::builder("http://127.0.0.1:50051").connect()?;
//! let job = client.submit(spec.into(), None).await?;
//! let report = client.wait(&job.id, |job| println!("{:?}", job.progress)).await?;
//! println!("{:?}", report.metric("leace", "linear_probe/fresh_accuracy"));
//! # Ok(())
//! # }
//! ```

mod builders;
mod client;
mod codec;
mod flags;
pub mod json;
mod messages;

pub use client::{Client, ClientBuilder, Error};
#[doc(hidden)]
pub use flags::flag;

/// The package `unskew.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("unskew.v1");
}

/// The API's `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The most that a spec may take, encoded.
pub const LARGEST_SPEC_BYTES: usize = 16 << 20;
