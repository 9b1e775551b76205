//! Turn middleware: [`llm::Adapter`]s that wrap another adapter, and depend on no upstream or client API.

mod validation;

pub use validation::ValidatingAdapter;
