//! The signals that ask a command to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use downbeat_core::ExitCode;
use signal_hook::consts::{SIGINT, SIGTERM};

/// Ctrl-C and SIGTERM, for simulations, whose stage does not report them. The second one ends the process.
#[derive(Clone, Copy)]
pub struct Interrupts(&'static AtomicBool);

impl Interrupts {
    pub fn listen() -> Self {
        static CAME: OnceLock<Arc<AtomicBool>> = OnceLock::new();
        Self(CAME.get_or_init(|| {
            let came = Arc::default();
            for signal in [SIGINT, SIGTERM] {
                let second = signal_hook::flag::register_conditional_shutdown(
                    signal,
                    ExitCode::Interrupted.number().into(),
                    Arc::clone(&came),
                );
                second
                    .and(signal_hook::flag::register(signal, Arc::clone(&came)))
                    .expect("these signals can be caught");
            }
            came
        }))
    }

    pub fn came(self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
