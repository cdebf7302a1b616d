//! GloVe, and SC-GloVe (McGovern 2021), which corrects a model by reweighting the documents that taught it a bias.

pub mod corpus;
pub mod counts;
pub mod influence;
pub mod model;
pub mod search;
pub mod train;
