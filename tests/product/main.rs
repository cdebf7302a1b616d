//! The whole product, through real processes. One binary, since each would have to be linked.

mod api;
mod attributes;
mod cases;
mod cluster;
mod data;
mod debias;
mod defaults;
mod evaluation;
mod glove;
mod guards;
mod harness;
mod hub;
mod inputs;
mod interruptions;
mod limits;
mod methods;
mod models;
mod privacy;
mod publishing;
mod samples;
mod sentences;
mod servers;
mod splits;
mod tables;
mod telemetry;
mod verdict;
