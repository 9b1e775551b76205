//! Prints descriptors as `.proto` source that compiles back to the same descriptors.

mod comments;
mod declarations;
mod fields;
mod header;
mod literals;
mod names;
mod options;
mod printer;

use self::printer::Printer;
use crate::model::FileProto;
use crate::{DescriptorFile, SymbolIndex};

/// The source of one file of the set that `index` was built from.
pub fn print_source(index: &SymbolIndex<'_>, file: &DescriptorFile) -> String {
    let mut printer = Printer::new(index, file.proto());
    if let Some(reconstruction) = file.reconstruction() {
        printer.comments.add_reconstruction_comments(file.proto(), reconstruction);
    }
    printer.print_file()
}

pub(crate) fn print_file(index: &SymbolIndex<'_>, file: &FileProto) -> String {
    Printer::new(index, file).print_file()
}

impl Printer<'_> {
    fn print_file(mut self) -> String {
        self.print_header();
        self.print_declarations();
        self.output
    }
}

/// A file's declarations without its syntax, package, imports and options.
pub(crate) fn print_declarations(index: &SymbolIndex<'_>, file: &FileProto) -> String {
    let mut printer = Printer::new(index, file);
    printer.print_declarations();
    printer.output
}
