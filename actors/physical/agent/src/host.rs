//! What an agent says of its machine.

use std::sync::LazyLock;

use downbeat_core::record::Host;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram())).ok();
    Host {
        hostname: System::host_name().ok(),
        os: System::long_os_version().ok(),
        kernel: System::kernel_version().ok(),
        arch: Some(System::cpu_arch()),
        cpu: system.as_ref().and_then(|system| system.cpus().first()).map(|cpu| cpu.brand().to_owned()),
        cores: system.as_ref().map(|system| system.cpus().len() as u32),
        memory_bytes: system.as_ref().map(System::total_memory),
        agent_version: Some(downbeat_protocol::VERSION.to_owned()),
        ..Host::default()
    }
});

pub fn describe() -> Host {
    HOST.clone()
}
