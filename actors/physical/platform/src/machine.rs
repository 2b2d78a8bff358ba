//! What the machine is, and how it restarts.

use sysinfo::System;

/// Whether `tc`, nftables and nl80211 exist for this system.
pub const IS_LINUX: bool = cfg!(target_os = "linux");

/// A script for [`shell`](crate::shell).
pub const REBOOT: &str = if cfg!(windows) { "shutdown.exe /r /f /t 0" } else { "shutdown -r now" };

/// Differs after each boot.
pub fn boot_id() -> String {
    if IS_LINUX {
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
    } else {
        System::boot_time().unwrap_or_default().to_string()
    }
}

/// Who runs this process, and where.
pub fn user_at_host() -> String {
    format!("{}@{}", crate::os::user_name().as_deref().unwrap_or("someone"), System::host_name().unwrap_or_default())
}
