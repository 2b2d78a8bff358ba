//! Moves an agent into namespaces of its own. They have no name, so they go when its last process does.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use downbeat_core::lab::SUBNET;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid, sethostname};

use super::interface::hand_over;
use crate::emulation::HOSTS_FILE;

const INTERFACE: &str = "lab0";
const NO_NAMESPACES: &str = "run it as root, or allow unprivileged user namespaces: sysctl user.max_user_namespaces \
    must be above 0 and, where they exist, kernel.unprivileged_userns_clone must be 1 and \
    kernel.apparmor_restrict_unprivileged_userns 0; a container must also allow unshare and mount";

/// Call it while the process has one thread. `component` is `NAME=ADDRESS`. It tells the conductor what came of
/// it, and says whether it worked.
pub fn enter_namespace(component: &str, folder: &Path) -> bool {
    let made = make(component, folder);
    hand_over(&made).is_ok() && made.is_ok()
}

fn make(component: &str, folder: &Path) -> Result<OwnedFd, String> {
    let (name, address) = component.rsplit_once('=').ok_or("it was given no address")?;
    let refused =
        |what: &'static str| move |why: io::Error| format!("the system refuses {what} ({why}); {NO_NAMESPACES}");
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let own = CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWUTS;
    let is_privileged = unshare(own).is_ok();
    if !is_privileged {
        become_user(own, (0, user), (0, group)).map_err(refused("a user namespace"))?;
    }
    replace_hosts(&folder.join(HOSTS_FILE)).map_err(refused("it an /etc/hosts of its own"))?;
    // Neither is needed by most programs: a name may be too long, and /proc/sys may be read-only.
    let _ = sethostname(name);
    let _ = fs::write("/proc/sys/net/ipv4/ping_group_range", if is_privileged { "0 2147483647" } else { "0 0" });
    let interface = open_tun().map_err(|why| {
        let remedy = match why.kind() {
            io::ErrorKind::PermissionDenied => {
                "this user may not use that device: run it as root, or give the device its \
                usual mode with `chmod 666 /dev/net/tun`, and let any container use it"
            }
            _ => "load the `tun` module, or give the container that device",
        };
        format!("cannot make an interface with /dev/net/tun ({why}); {remedy}")
    })?;
    configure(address)?;
    if !is_privileged {
        // Programs should find themselves run by the same user as outside, not by a pretended root.
        become_user(CloneFlags::empty(), (user, 0), (group, 0)).map_err(refused("a nested user namespace"))?;
    }
    Ok(interface)
}

/// Each pair is the id inside the new user namespace and outside it. See user_namespaces(7).
fn become_user(others: CloneFlags, user: (u32, u32), group: (u32, u32)) -> io::Result<()> {
    unshare(others | CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{} {} 1", user.0, user.1))?;
    fs::write("/proc/self/gid_map", format!("{} {} 1", group.0, group.1))
}

fn replace_hosts(file: &Path) -> io::Result<()> {
    const NOTHING: Option<&str> = None;
    // From here on, no mount of ours reaches the host.
    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_SLAVE, NOTHING)?;
    Ok(mount(Some(file), "/etc/hosts", NOTHING, MsFlags::MS_BIND, NOTHING)?)
}

/// See the kernel's Documentation/networking/tuntap.rst.
#[allow(unsafe_code, reason = "one ioctl, for which the safe wrappers bring in dozens of crates")]
fn open_tun() -> io::Result<OwnedFd> {
    let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
    // SAFETY: `ifreq` is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(INTERFACE.bytes()).for_each(|(place, byte)| *place = byte as _);
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as _;
    // SAFETY: the file is open, and TUNSETIFF reads and writes one `ifreq`, which outlives the call.
    nix::Error::result(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &raw mut request) })?;
    Ok(file.into())
}

/// There is no default route, so a program that looks for the Internet hears at once that there is none.
fn configure(address: &str) -> Result<(), String> {
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap_or_default());
    for step in [
        "link set lo up".to_owned(),
        format!("address add {address}/{} dev {INTERFACE}", SUBNET.1),
        format!("link set {INTERFACE} up txqueuelen 1000"),
        // Multicast, and above it the broadcast address.
        format!("route add 224.0.0.0/3 dev {INTERFACE}"),
    ] {
        let done = Command::new("ip").args(step.split(' ')).env("PATH", &path).stdin(Stdio::null()).output();
        let done = done.map_err(|why| format!("cannot run `ip` ({why}); install iproute2"))?;
        if !done.status.success() {
            return Err(format!("`ip {step}` failed: {}", String::from_utf8_lossy(&done.stderr).trim()));
        }
    }
    Ok(())
}
