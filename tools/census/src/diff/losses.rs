//! What a schema that was reconstructed from generated code cannot show.

use std::ops::BitOr;

use schema::Loss;

/// A set of [`Loss`] values. Empty for a descriptor or a source file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Losses(u32);

impl Losses {
    pub fn contains(self, loss: Loss) -> bool {
        self.0 & Self::from(loss).0 != 0
    }

    /// Whether the full name of a type may differ from its name in the original schema.
    pub fn has_inexact_type_names(self) -> bool {
        self.contains(Loss::Packages) || self.contains(Loss::TypeNames)
    }
}

impl From<Loss> for Losses {
    fn from(loss: Loss) -> Self {
        Self(1 << loss as u32)
    }
}

impl BitOr for Losses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
