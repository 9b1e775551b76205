//! Validates an answer against the tool choice, the excluded tools and the schemas of its request.

mod adapter;
mod complexity;
mod constraints;
mod gate;
mod turn;
mod validator;
mod violation;

pub use adapter::ValidatingAdapter;
