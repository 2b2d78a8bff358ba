//! The signals that ask a command to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use downbeat_core::ExitCode;
use downbeat_platform::StopSignals;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag::{register, register_conditional_shutdown};

static CAME: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Ctrl-C, SIGTERM and SIGHUP, for simulations and between runs, where no stage reports them. A second Ctrl-C or
/// SIGTERM ends the process. A second SIGHUP does not, since one lost terminal can send two.
#[derive(Clone, Copy)]
pub struct Interrupts(&'static AtomicBool);

impl Interrupts {
    pub fn listen() -> Self {
        let catch = |came: &Arc<AtomicBool>| {
            for signal in [SIGINT, SIGTERM] {
                register_conditional_shutdown(signal, ExitCode::Interrupted.number().into(), came.clone())?;
            }
            let mut all = [SIGINT, SIGTERM].into_iter().chain(StopSignals::hangup());
            all.try_for_each(|signal| register(signal, came.clone()).map(drop))
        };
        Self(CAME.get_or_init(|| {
            let came = Arc::default();
            catch(&came).expect("these signals can be caught");
            came
        }))
    }

    /// One that has come already, if anything was listening.
    pub(crate) fn pending() -> Option<Self> {
        CAME.get().map(|came| Self(came)).filter(|interrupts| interrupts.came())
    }

    pub fn came(self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
