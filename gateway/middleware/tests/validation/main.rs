//! `ValidatingAdapter` around an adapter that plays scripted attempts.

mod answers;
mod fixture;
mod schemas;
