//! Either kind of radio, as a journal holds it.

use downbeat_operations::Conditions;
use serde::{Deserialize, Serialize};

use super::access_point::AccessPoint;
use super::station::Station;

#[derive(Clone, Serialize, Deserialize)]
pub enum Radio {
    AccessPoint(Box<AccessPoint>),
    Station(Box<Station>),
}

impl Radio {
    /// `note` gets it as it would have to be undone, before anything is done.
    pub async fn bring(
        &mut self,
        wanted: &Conditions,
        note: impl Fn(Self) -> Result<(), String>,
    ) -> Result<(), String> {
        match self {
            Self::AccessPoint(access_point) => {
                let plan = access_point.plan(wanted).await?;
                note(Self::AccessPoint(access_point.clone()))?;
                access_point.carry_out(plan).await
            }
            Self::Station(station) => {
                let plan = station.plan(wanted).await?;
                note(Self::Station(station.clone()))?;
                station.carry_out(plan).await
            }
        }
    }

    /// All of the way back to how it was found.
    pub async fn restore(mut self) -> Result<(), String> {
        self.bring(&Conditions::default(), |_| Ok(())).await?;
        match self {
            Self::AccessPoint(_) => Ok(()),
            Self::Station(station) => station.go_home().await,
        }
    }
}
