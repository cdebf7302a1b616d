//! Erases a protected attribute from embeddings, and measures what that did and what it left.
//!
//! # Fitting, measuring and saving
//!
//! ```
//! use unskew_core::metrics::Evaluation;
//! use unskew_core::metrics::leakage::STRONGEST;
//! use unskew_core::{Attributes, Column, Eraser, Method, Rows, Session};
//!
//! // 2,000 rows of 8 values. The first value gives the label away.
//! let labels: Vec<&str> = (0..2000).map(|row| ["female", "male"][row % 2]).collect();
//! let mut noise = unskew_math::Rng::new(0, "example");
//! let values: Vec<f32> = (0..2000 * 8).map(|at| noise.normal() as f32 + if at % 16 == 0 { 6.0 } else { 0.0 }).collect();
//! let rows = Rows::new(&values, 8)?;
//! let attributes = Attributes::new(Column::of("gender", labels));
//!
//! // Fit on every labelled row, and erase.
//! let eraser = Method::Leace.fit(&rows, &attributes)?;
//! assert_eq!(eraser.apply(&values)?.len(), values.len());
//!
//! // The bytes are an `eraser.safetensors`, which the command and Python also read.
//! assert_eq!(Eraser::from_bytes(&eraser.to_bytes()?)?, eraser);
//!
//! // A study fits on some rows, and attacks the others before and after.
//! let session = Session::new(None)?;
//! let results = session.study(&rows, &attributes)?.run(&[Method::Leace], &Evaluation::default(), false)?;
//! assert!(results.findings.spaces[0].value(&STRONGEST) > Some(0.95));
//! assert!(results.findings.spaces[1].value(&STRONGEST) < Some(0.6));
//! # Ok::<(), unskew_core::Error>(())
//! ```
//!
//! # Your own storage
//!
//! Implement [`Vectors`] for rows that are not one slice of `f32`. They are read a shard at a time.
//!
//! ```
//! use std::borrow::Cow;
//! use std::ops::Range;
//!
//! use unskew_core::{Attributes, Column, Method, Result, Vectors};
//!
//! /// Vectors of two values, quantised to bytes.
//! #[derive(Clone)]
//! struct Quantised<'a>(&'a [[i8; 2]]);
//!
//! impl Vectors for Quantised<'_> {
//!     fn count(&self) -> usize {
//!         self.0.len()
//!     }
//!
//!     fn dim(&self) -> usize {
//!         2
//!     }
//!
//!     fn read(&self, rows: Range<usize>) -> Result<Cow<'_, [f32]>> {
//!         Ok(self.0[rows].as_flattened().iter().map(|&byte| f32::from(byte) / 127.0).collect())
//!     }
//! }
//!
//! let stored = Quantised(&[[90, 10], [90, -10], [-90, 10], [-90, -10]]);
//! let eraser = Method::Mp.fit(&stored, &Attributes::new(Column::of("side", ["a", "a", "b", "b"])))?;
//! assert_eq!(eraser.apply(&[0.5_f32, 0.25])?, [0.0, 0.25]);
//! # Ok::<(), unskew_core::Error>(())
//! ```
//!
//! # Finding your way
//!
//! - [`Method::fit`] and [`measure`] use every core and the seed 0. A [`Session`] sets those, reports progress and can
//!   be cancelled.
//! - An [`Eraser`] has a [`Space`], which is a list of [`Transform`]s.
//! - [`Findings`] are plain values, with one [`findings::SpaceFindings`] for the original rows and one for each eraser.
//! - Every computation over rows is a pass over shards, merged in their order, so no result depends on the number of
//!   threads. To run passes on other machines, implement the traits of [`exec`].

#![warn(missing_docs)]

pub mod advice;
mod eraser;
mod error;
pub mod exec;
pub mod findings;
mod linear;
mod memory;
pub mod methods;
pub mod metrics;
mod shard;
mod space;
mod study;
mod transform;

pub use eraser::{Eraser, ModelId, Origin, Properties};
pub use error::{Error, ErrorKind, Place, Result};
pub use exec::Progress;
pub use findings::Findings;
pub use memory::{Attributes, Column, Rows, Session, Vectors, measure};
pub use methods::Method;
pub use shard::{Precision, Row};
pub use space::Space;
pub use study::{Results, Study};
pub use transform::Transform;

// The rest is for unskew's other crates, and may change in any release.
#[doc(hidden)]
pub mod labels;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod passes;
#[doc(hidden)]
pub mod privacy;
#[doc(hidden)]
pub mod words;

#[doc(hidden)]
pub use error::contain_panic;
#[doc(hidden)]
pub use shard::{LabelColumns, PendingShard, RowKind, RowNames, RowNumbers, Shard, ShardLabels};
#[doc(hidden)]
pub use study::Reembedded;
