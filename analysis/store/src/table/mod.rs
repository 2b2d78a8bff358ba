//! Parquet tables. One [`table!`] declaration gives a row type, its schema, and the code that writes and reads it.

mod column;
mod guard;
mod reader;
mod writer;

pub use column::{Cell, Column, Seed, Value};
pub use reader::{read, scan};
pub use writer::Writer;

use std::path::{Path, PathBuf};

/// A row of one table. `run_id`, the first column of every file, is not part of it.
pub trait Table: Sized {
    const NAME: &str;

    fn columns() -> Vec<Column>;
    fn put(&self, columns: &mut [Column]);
    fn take(columns: &mut [Column]) -> Self;
}

/// A table, for code that treats them all alike.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    pub name: &'static str,
    pub columns: fn() -> Vec<Column>,
}

impl Schema {
    pub const fn of<T: Table>() -> Self {
        Self { name: T::NAME, columns: T::columns }
    }

    pub fn path(self, dir: &Path) -> PathBuf {
        dir.join(format!("{}.parquet", self.name))
    }
}

macro_rules! table {
    ($(#[$doc:meta])* $name:literal => $row:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $row {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::table::Table for $row {
            const NAME: &str = $name;

            fn columns() -> Vec<$crate::table::Column> {
                vec![$($crate::table::Column::of::<$type>(stringify!($field))),*]
            }

            #[inline]
            fn put(&self, columns: &mut [$crate::table::Column]) {
                let [$($field),*] = columns else { unreachable!("columns of another table") };
                $($crate::table::Cell::put(&self.$field, $field);)*
            }

            #[inline]
            fn take(columns: &mut [$crate::table::Column]) -> Self {
                let [$($field),*] = columns else { unreachable!("columns of another table") };
                Self { $($field: $crate::table::Cell::take($field),)* }
            }
        }
    };
}

pub(crate) use table;
