//! What `iw` does for any radio, and a laptop's association.

use std::time::Duration;

use downbeat_core::radio::{Settings, Standard};
use downbeat_platform::machine::IS_LINUX;
use downbeat_platform::station;

use super::iw;
use super::step::Step;
use crate::tool::{self, words};

const ASSOCIATION: Duration = Duration::from_secs(60);

async fn link(interface: &str) -> Result<String, String> {
    tool::run(&words("iw dev {} link", &[interface])).await
}

fn bssid(link: &str) -> Option<&str> {
    link.strip_prefix("Connected to ")?.split_whitespace().next()
}

/// A laptop's settings. Its standard cannot be chosen, so that is only checked.
pub(super) async fn configure(interface: &str, settings: &Settings) -> Result<Vec<Step>, String> {
    if *settings == Settings::default() {
        return Ok(Vec::new());
    }
    if !IS_LINUX || !station::is_wireless(interface) {
        return Err(format!("radio settings need a wireless interface on Linux, which `{interface}` is not"));
    }
    let link = link(interface).await?;
    let standard = iw::link_standard(&link).ok_or("it is not associated")?;
    if let Some(wanted) = settings.standard.filter(|&wanted| wanted != standard) {
        return Err(format!("it speaks 802.11{standard}, not {wanted}, and only its access point can change that"));
    }
    let five_ghz = link.lines().any(|line| line.trim_start().starts_with("freq: 5"));
    let mut steps = rates(interface, standard, five_ghz, settings);
    if let Some(rts) = settings.rts {
        let info = tool::run(&words("iw dev {} info", &[interface])).await?;
        let phy =
            info.lines().find_map(|line| line.trim().strip_prefix("wiphy ")).ok_or("iw did not name its radio")?;
        let set = |value| words("iw {} set rts {}", &[&format!("phy#{phy}"), value]);
        steps.push((set(if rts { "0" } else { "off" }), set("off")).into());
    }
    Ok(steps)
}

/// Fixes the rate or the spatial streams at which a radio sends.
pub(super) fn rates(interface: &str, standard: Standard, five_ghz: bool, settings: &Settings) -> Vec<Step> {
    let band = if five_ghz { "5" } else { "2.4" };
    let mask = match (settings.rate, standard.top_mcs()) {
        (Some(rate), _) => format!("legacy-{band} {}", rate.0 as f64 / 1e6),
        (None, Some(top)) if settings.mcs.is_some() || settings.spatial_streams.is_some() => {
            let streams = settings.spatial_streams.unwrap_or(standard.default_streams());
            let (low, high) = settings.mcs.map_or((0, top), |mcs| (mcs, mcs));
            match standard {
                // 802.11n numbers its MCS across streams (IEEE 802.11-2020, 19.5).
                Standard::N => (low..=high).fold(format!("ht-mcs-{band}"), |mask, mcs| {
                    format!("{mask} {}", streams.saturating_sub(1) * 8 + mcs)
                }),
                Standard::Ac => format!("vht-mcs-{band} {streams}:{low}-{high}"),
                _ => format!("he-mcs-{band} {streams}:{low}-{high}"),
            }
        }
        _ => return Vec::new(),
    };
    let set = |mask: &str| words(format!("iw dev {{}} set bitrates {mask}").trim_end(), &[interface]);
    vec![(set(&mask), set("")).into()]
}

pub(super) async fn roam(interface: &str, to: &str) -> Result<Vec<Step>, String> {
    if !IS_LINUX {
        return Err("only on Linux can a laptop be told which access point to join".into());
    }
    associated(interface, None).await?;
    Ok(match bssid(&link(interface).await?) {
        Some(from) if !from.eq_ignore_ascii_case(to) => {
            vec![(station::roam(interface, to), station::roam(interface, from)).into()]
        }
        _ => Vec::new(),
    })
}

/// Waits until the laptop is on that access point, or on any. Only Linux can tell.
pub(super) async fn associated(interface: &str, wanted: Option<&str>) -> Result<(), String> {
    let waiting = async {
        let arrived = |link: &str| bssid(link).is_some_and(|at| wanted.is_none_or(|to| to.eq_ignore_ascii_case(at)));
        while IS_LINUX && !arrived(&link(interface).await?) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    let late = |_| format!("it was not associated after {} seconds", ASSOCIATION.as_secs());
    tokio::time::timeout(ASSOCIATION, waiting).await.map_err(late)?
}
