//! The SQL of query acceleration.

mod parser;
mod tokens;
pub(crate) mod tree;

pub(crate) use parser::parse;
