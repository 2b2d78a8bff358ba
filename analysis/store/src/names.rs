//! Text that many rows repeat, held once.

use downbeat_core::Name;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// An index into a run's [`Names`]. The components come first, in the lab's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sym(pub u32);

impl Sym {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    texts: Vec<Name>,
    syms: FxHashMap<Name, Sym>,
}

impl Names {
    #[inline]
    pub fn intern(&mut self, text: &str) -> Sym {
        self.syms.get(text).copied().unwrap_or_else(|| {
            let (text, sym) = (Name::from(text), Sym(self.texts.len() as u32));
            self.texts.push(text.clone());
            self.syms.insert(text, sym);
            sym
        })
    }

    pub fn all(&self) -> &[Name] {
        &self.texts
    }
}

impl std::ops::Index<Sym> for Names {
    type Output = str;
    fn index(&self, sym: Sym) -> &str {
        &self.texts[sym.index()]
    }
}
