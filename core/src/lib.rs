//! Erases a protected attribute from embeddings, and measures what that did and what it left.
//!
//! ```
//! use unskew_core::metrics::leakage::STRONGEST;
//! use unskew_core::{Attributes, Column, Method, Rows, measure};
//!
//! // 2,000 rows of 8 values. The first value gives the label away.
//! let labels: Vec<&str> = (0..2000).map(|row| ["female", "male"][row % 2]).collect();
//! let mut noise = unskew_math::Rng::new(0, "example");
//! let values: Vec<f32> = (0..2000 * 8).map(|at| noise.normal() as f32 + if at % 16 == 0 { 6.0 } else { 0.0 }).collect();
//!
//! let rows = Rows::new(&values, 8)?;
//! let attributes = Attributes::new(Column::of("gender", labels));
//! let eraser = Method::Leace.fit(&rows, &attributes)?;
//! let erased = eraser.apply(&values)?;
//! assert_eq!(erased.len(), values.len());
//!
//! let findings = measure(&rows, &attributes, &[eraser])?;
//! assert!(findings.spaces[0].value(&STRONGEST) > Some(0.95));
//! assert!(findings.spaces[1].value(&STRONGEST) < Some(0.6));
//! # Ok::<(), unskew_core::Error>(())
//! ```
//!
//! # Finding your way
//!
//! - [`Method::fit`] and [`measure`] use every core and the seed 0. A [`Session`] sets those, reports progress and can
//!   be cancelled.
//! - An [`Eraser`] is a [`Space`], which is a list of [`Transform`]s. [`Eraser::to_bytes`] gives its stored form.
//! - [`Findings`] are plain values, with one [`findings::SpaceFindings`] for the original rows and one for each eraser.
//! - Every computation over rows is a pass over shards, merged in their order, so no result depends on the number of
//!   threads. To keep rows elsewhere than in memory, implement the two traits of [`exec`].

#![warn(missing_docs)]

pub mod advice;
mod eraser;
mod error;
pub mod exec;
pub mod findings;
pub mod labels;
mod linear;
mod memory;
pub mod message;
pub mod methods;
pub mod metrics;
pub mod passes;
pub mod privacy;
pub mod registry;
mod shard;
mod space;
mod transform;
pub mod words;

pub use eraser::{Depth, Eraser, FitSummary, Origin, Round};
pub use error::{Error, Result};
pub use findings::Findings;
pub use memory::{Attributes, Column, Progress, Rows, Session, Study, measure};
pub use methods::Method;
pub use shard::{LabelColumns, Precision, Row, RowKind, RowNames, RowNumbers, Shard};
pub use space::Space;
pub use transform::Transform;
