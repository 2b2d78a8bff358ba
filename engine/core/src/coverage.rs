//! How many of a figure's samples were measured.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub measured: u64,
    pub total: u64,
}

impl Coverage {
    #[inline]
    pub fn add(&mut self, is_measured: bool) {
        self.measured += u64::from(is_measured);
        self.total += 1;
    }

    /// Such as `only 3 of 120 samples measured`, for a figure that rests on fewer than half of them.
    pub fn caveat(self, samples: &str) -> Option<String> {
        let Self { measured, total } = self;
        (measured > 0 && measured * 2 < total).then(|| format!("only {measured} of {total} {samples} measured"))
    }
}

impl std::iter::Sum for Coverage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add =
            |all: Self, part: Self| Self { measured: all.measured + part.measured, total: all.total + part.total };
        parts.fold(Self::default(), add)
    }
}
