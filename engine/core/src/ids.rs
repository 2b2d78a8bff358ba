//! The numbers by which a run tells its tests and its operations apart.

use serde::{Deserialize, Serialize};

/// Unique in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OpId(pub u64);

/// Unique in a run. Test 0 holds the statements outside any test, and lasts the whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId(pub u32);
