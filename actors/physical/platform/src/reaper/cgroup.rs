//! Cgroups, which hold a tree even when its reaper is killed. See the kernel's admin-guide/cgroup-v2.rst.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A cgroup can be removed only once its killed processes have gone, so that is tried this often.
const TRIES: usize = 400;
const PAUSE: Duration = Duration::from_millis(5);

/// The folder of this process's cgroup, on a system that has cgroup v2.
pub fn own_cgroup() -> Option<PathBuf> {
    let read = |name| fs::read_to_string(Path::new("/proc/self").join(name)).ok();
    let (groups, mounts) = (read("cgroup")?, read("mountinfo")?);
    let own = Path::new(groups.lines().find_map(|line| line.strip_prefix("0::"))?);
    // See proc_pid_mountinfo(5). A later mount may hide an earlier one.
    mounts.lines().filter(|line| line.contains(" - cgroup2 ")).find_map(|line| {
        let mut fields = line.split(' ').skip(3);
        let (root, mount_point) = (fields.next()?, fields.next()?);
        Some(Path::new(mount_point).join(own.strip_prefix(root).ok()?)).filter(|folder| folder.is_dir())
    })
}

/// Moves a process into a new cgroup under `parent`, if this user may.
pub async fn enclose(parent: &Path, pid: u32) -> Option<PathBuf> {
    let cgroup = parent.join(pid.to_string());
    fs::create_dir_all(&cgroup).ok()?;
    // The kernel may take some milliseconds over this.
    let _ = tokio::fs::write(cgroup.join("cgroup.procs"), pid.to_string()).await;
    Some(cgroup)
}

/// Moves this process out of the cgroup that [`enclose`] made for it, if any, and removes that.
pub fn leave() -> Option<()> {
    let own = own_cgroup().filter(|own| own.ends_with(std::process::id().to_string()))?;
    let parent = own.parent()?;
    fs::write(parent.with_file_name("cgroup.procs"), "0").ok()?;
    fs::remove_dir(&own).and_then(|()| fs::remove_dir(parent)).ok()
}

/// Kills every process in a cgroup or below it, and removes it.
pub async fn clear_cgroup(cgroup: &Path) {
    fn remove(cgroup: &Path) -> std::io::Result<()> {
        let entries = fs::read_dir(cgroup)?.flatten();
        entries.filter(|entry| entry.path().is_dir()).for_each(|inner| drop(remove(&inner.path())));
        fs::remove_dir(cgroup)
    }
    // Linux has this file from 5.14.
    let _ = fs::write(cgroup.join("cgroup.kill"), "1");
    for _ in 0..TRIES {
        if !remove(cgroup).is_err_and(|why| why.kind() == ErrorKind::ResourceBusy) {
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
}
