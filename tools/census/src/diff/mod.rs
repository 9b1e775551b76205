//! Lists the changes between two schemas, and classifies them by compatibility.
//!
//! Each side becomes an `Outline`. A `DeclarationMapping` pairs their declarations, `compare` lists the changes in each
//! pair by field number, and `report` prints them.

mod accept;
mod change;
mod change_builder;
mod command;
mod compare;
mod declaration_pair;
mod files;
mod locations;
mod losses;
mod names;
mod oneofs;
mod outline;
mod outline_builder;
mod pairs;
mod report;
mod rules;
mod side;
mod usage;

pub use command::{DiffArgs, run_diff};
